"""The flake8 entry point: options in, findings out."""

from __future__ import annotations

import ast
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from flake8_mlbugs.cache.entry import Entry
from flake8_mlbugs.cache.location import folder_for
from flake8_mlbugs.cache.workspace import CachedWorkspace, workspace_for_run
from flake8_mlbugs.config.finder import ConfigFinder, Overrides
from flake8_mlbugs.config.model import Config
from flake8_mlbugs.config.selection import NOT_ANALYSED, PREFIX, UNUSED_SUPPRESSION, Layer
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.findings import Level
from flake8_mlbugs.lint.filtering import reportable
from flake8_mlbugs.session import Checked, Session
from flake8_mlbugs.settings import ADVICE_PREFIX, Settings
from flake8_mlbugs.source.workspace import Workspace

if TYPE_CHECKING:
    from flake8_mlbugs.lint.baseline import Baseline, Baselines

_CODE_LENGTH = len("MLB001")
_NOT_CHECKED = ("E9", *NOT_ANALYSED)
"""The codes for a file that was not analysed. flake8 gives E902 or E999 without calling any plugin."""


class Plugin:
    """Checks one file for flake8, which then applies its own `select`, `ignore` and `noqa`."""

    _configs: ClassVar[ConfigFinder]
    _workspace: ClassVar[Workspace]
    _baselines: ClassVar[Baselines | None] = None
    _ignore_noqa: ClassVar[bool] = False

    def __init__(self, tree: ast.Module, lines: list[str], filename: str) -> None:
        self._tree = tree
        self._lines = lines
        self._filename = filename

    @classmethod
    def add_options(cls, parser: Any) -> None:
        parser.add_option(
            "--mlb-all", action="store_true", parse_from_config=True, help="Also run the opt-in MLB rules."
        )
        parser.add_option(
            "--mlb-preview",
            action="store_true",
            parse_from_config=True,
            help="Also show the MLB rules and findings that are in preview.",
        )
        parser.add_option(
            "--mlb-check-tests",
            action="store_true",
            parse_from_config=True,
            help="Also check test functions and classes for ML bugs.",
        )
        parser.add_option(
            "--mlb-baseline",
            metavar="FILE",
            parse_from_config=True,
            normalize_paths=True,
            help="Report only the MLB findings that are not in FILE, from `mlbugs check --write-baseline`.",
        )
        parser.add_option(
            "--mlb-no-cache",
            action="store_true",
            parse_from_config=True,
            help="Neither read nor write the cache of MLB results.",
        )
        # Never from a configuration file: a checked project could point at results of its own making.
        parser.add_option(
            "--mlb-cache-dir",
            metavar="DIR",
            help="Keep MLB results in DIR. (Default: $XDG_CACHE_HOME/flake8-mlbugs)",
        )

    @classmethod
    def parse_options(cls, manager: Any, options: Namespace, paths: Sequence[str]) -> None:
        chosen = (*(options.select or ()), *(options.extend_select or ()))
        overrides = Overrides(
            layer=Layer(extend_select=tuple(filter(_names_rules, chosen))),
            all_rules=options.mlb_all or None,
            preview=options.mlb_preview or None,
            check_tests=options.mlb_check_tests or None,
            baseline=options.mlb_baseline,
            # flake8 takes this flag off the command line before it builds `options`.
            isolated=options.isolated or "--isolated" in sys.argv,
        )
        cls._configs = ConfigFinder(overrides, ruff_excludes=False)
        targets = [options.stdin_display_name if path == "-" else path for path in paths or ["."]]
        # `-v` is not among the options either. Only the analysis itself writes the log.
        uncached = options.mlb_no_cache or logging.getLogger("flake8").level
        cls._workspace = workspace_for_run(None if uncached else folder_for(targets, options.mlb_cache_dir))
        cls._baselines = None
        cls._ignore_noqa = options.disable_noqa
        _select_unchecked_files(options, chosen)
        try:
            for path in map(os.path.abspath, targets):
                config = cls._configs.for_folder(path) if os.path.isdir(path) else cls._configs.for_file(path)
                cls._baseline_of(config)
        except UsageError as error:
            manager.parser.exit(2, f"flake8-mlbugs: error: {error}\n")

    def run(self) -> Iterator[tuple[int, int, str, type[Plugin]]]:
        path = os.path.abspath(self._filename)
        try:
            config = self._configs.for_file(path)
            baseline = self._baseline_of(config)
        except UsageError as error:  # raising here would lose the findings of every other file
            yield 1, 0, f"MLB902 file was not checked: {error}", type(self)
            return
        source = "".join(self._lines)
        checked = self._check(source, path, config.settings)
        # Only a file with something to report is worth the search for its earlier name.
        may_report = checked.findings or config.reports(UNUSED_SUPPRESSION, Level.OPT_IN, path)
        known = baseline.accepted_in(path) if baseline and may_report else ()
        for finding in reportable(
            checked, source, self._tree, path, config, known=known, ignore_noqa=self._ignore_noqa
        ):
            where = finding.location
            yield where.row, where.column - 1, f"{finding.code} {finding.message}", type(self)

    def _check(self, source: str, path: str, settings: Settings) -> Checked:
        check = partial(
            Session(self._workspace, settings=settings).check_source, tree=self._tree, keep_tree=False
        )
        if not isinstance(self._workspace, CachedWorkspace):
            with _logging_where_flake8_does():
                return check(source, self._filename)
        entry = Entry(self._workspace, path, settings)
        checked = entry.checked(source, partial(check, source, path))
        entry.save()
        return checked

    @classmethod
    def _baseline_of(cls, config: Config) -> Baseline | None:
        if config.baseline is None:
            return None
        from flake8_mlbugs.lint.baseline import Baselines

        cls._baselines = cls._baselines or Baselines()
        return cls._baselines.load(config.baseline)


def _names_rules(selector: str) -> bool:
    """Whether a flake8 selector overrules `[tool.mlbugs]`. `--select MLB` only picks this plugin."""
    return selector.startswith(ADVICE_PREFIX) or (
        selector.startswith(PREFIX) and len(selector) == _CODE_LENGTH
    )


def _select_unchecked_files(options: Namespace, chosen: Sequence[str]) -> None:
    """No `--select` of our rules may make a file that was not analysed look clean."""
    if options.select is None or not any(one.startswith(PREFIX) or PREFIX.startswith(one) for one in chosen):
        return
    # flake8 lets the longer of a selected and an ignored prefix win, so a shorter ignore is settled here.
    ignored = (*(options.ignore or ()), *(options.extend_ignore or ()))
    options.select = [*options.select, *(one for one in _NOT_CHECKED if not one.startswith(ignored))]


@contextmanager
def _logging_where_flake8_does() -> Iterator[None]:
    """`flake8 -v` configures only flake8's own logger."""
    theirs, ours = logging.getLogger("flake8"), logging.getLogger("flake8_mlbugs")
    if not theirs.level:
        yield
        return
    level, handlers = ours.level, ours.handlers
    ours.setLevel(theirs.level)
    ours.handlers = list(theirs.handlers)
    try:
        yield
    finally:
        ours.setLevel(level)
        ours.handlers = handlers
