"""The settings that change what the analysis does."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from flake8_mlbugs.model_rows import Row

ADVICE_PREFIX = "MLB8"


class Settings(NamedTuple):
    """Shared by the plugin, the command and the Python API. Callers filter findings by code themselves."""

    selected: tuple[str, ...] = ()
    """Codes and prefixes that the user selected; they decide which opt-in rules run."""
    all_rules: bool = False
    check_tests: bool = False
    """Also check test functions and classes."""
    import_roots: tuple[str, ...] = ()
    """Absolute folders to search for the project's modules, after the usual ones."""
    preview: bool = False
    """Also run the rules, and show the findings, that are in preview."""
    is_exercise: bool = False
    """It is short and plain, so all its functions and modules count as a script's own run does."""
    raise_errors: bool = False
    """Let internal errors propagate instead of becoming MLB900."""
    tells_guesses: bool = True
    """Run again to learn which findings rest on a name. Off only where no finding will be shown."""
    rows: tuple[Row, ...] = ()
    """What the user says of code that the shipped models do not know."""

    @property
    def wants_advice(self) -> bool:
        return self.all_rules or any(chosen.startswith(ADVICE_PREFIX) for chosen in self.selected)

    def previews(self, code: str) -> bool:
        """Whether what the rule `code` has in preview is on."""
        return self.preview or code in self.selected

    def opts_into(self, code: str) -> bool:
        """Whether the opt-in rule `code` runs."""
        return self.all_rules or any(
            chosen == code or (chosen.startswith(ADVICE_PREFIX) and code.startswith(chosen))
            for chosen in self.selected
        )
