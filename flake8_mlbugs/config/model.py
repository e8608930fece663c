"""The settings in force for one file."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.config.patterns import Pattern
from flake8_mlbugs.config.selection import ALL, NOT_ANALYSED, Layer, best_match, is_enabled
from flake8_mlbugs.findings import Level
from flake8_mlbugs.settings import Settings

if TYPE_CHECKING:
    from flake8_mlbugs.model_rows import Row

FAIL_ON = ("any", "warning", "error")
"""The least grave finding that makes the exit status 1."""


class FileIgnore(NamedTuple):
    """Rules that are off in the files a pattern covers or, if negated, in all the others."""

    pattern: Pattern
    negated: bool
    selectors: tuple[str, ...]


class Config(NamedTuple):
    """`[tool.mlbugs]` with the caller's overrides laid over it. Paths are absolute."""

    root: str
    layers: tuple[Layer, ...] = ()
    per_file_ignores: tuple[FileIgnore, ...] = ()
    exclude: tuple[Pattern, ...] = ()
    extend_exclude: tuple[Pattern, ...] = ()
    exclude_files: tuple[Pattern, ...] = ()
    """Ruff's `lint.exclude`, which is never matched against a folder."""
    force_exclude: bool = False
    respect_gitignore: bool = True
    all_rules: bool = False
    preview: bool = False
    check_tests: bool = False
    import_roots: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()
    baseline: str | None = None
    unsafe_fixes: bool = False
    fail_on: str = FAIL_ON[0]
    reports_all_gaps: bool = False
    """Whether code that was not analysed is reported even where the user ignores that."""

    @property
    def settings(self) -> Settings:
        """What the checker needs to know."""
        chosen: tuple[str, ...] = ()
        for layer in self.layers:
            chosen = layer.chosen if layer.select is not None else chosen + layer.chosen
        return Settings(
            selected=chosen,
            all_rules=self.all_rules or ALL in chosen,
            preview=self.preview,
            check_tests=self.check_tests,
            import_roots=self.import_roots,
            rows=self.rows,
        )

    def reports(self, code: str, level: Level, path: str) -> bool:
        """Whether the rule `code` is on for the file at `path`."""
        if self.reports_all_gaps and code in NOT_ANALYSED:
            return True
        return is_enabled(self.layers, code, level, self.all_rules) and not any(
            best_match(entry.selectors, code) and entry.pattern.covers(path, self.root) != entry.negated
            for entry in self.per_file_ignores
        )

    def fails_on(self, code: str, severity: str) -> bool:
        """Whether a reported finding fails the run. Code that was not analysed may hide an error."""
        return self.fail_on in ("any", severity) or severity == "error" or code in NOT_ANALYSED

    def excludes(self, path: str, *, is_folder: bool = False) -> bool:
        patterns = self.exclude + self.extend_exclude + (() if is_folder else self.exclude_files)
        return any(pattern.matches(path) for pattern in patterns)
