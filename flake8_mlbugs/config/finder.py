"""Finds the settings of each file: the nearest `[tool.mlbugs]` above it, then the caller's overrides."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from flake8_mlbugs.config.model import Config, FileIgnore
from flake8_mlbugs.config.patterns import compile_patterns, steps_up
from flake8_mlbugs.config.ruff import RuffFile, ruff_file_in, with_ruff_settings
from flake8_mlbugs.config.selection import Layer
from flake8_mlbugs.config.table import Table, build_config, read_table


class GivenTable(NamedTuple):
    """A value of `--config`: the keys that it sets, and the settings that they make."""

    keys: frozenset[str]
    config: Config

    def laid_over(self, base: Config) -> Config:
        """A key replaces its value, unless it extends. Rows of `models` replace their namesakes."""
        own = self.config
        replaced = self.keys - {"select", "extend-select", "ignore", "extend-exclude", "models"}
        return base._replace(
            layers=(*(base.layers or [Layer()]), *own.layers),
            extend_exclude=base.extend_exclude + own.extend_exclude,
            rows=tuple({row.name: row for row in base.rows + own.rows}.values()),
            **{name: getattr(own, name) for name in (key.replace("-", "_") for key in replaced)},
        )


class Overrides(NamedTuple):
    """Options that overrule the table; None leaves its value. Paths start at the working directory."""

    layer: Layer = Layer()
    exclude: tuple[str, ...] | None = None
    extend_exclude: tuple[str, ...] = ()
    force_exclude: bool | None = None
    respect_gitignore: bool | None = None
    all_rules: bool | None = None
    preview: bool | None = None
    check_tests: bool | None = None
    baseline: str | None = None
    """The empty string switches the table's baseline off."""
    unsafe_fixes: bool | None = None
    fail_on: str | None = None
    isolated: bool = False
    table: GivenTable | None = None
    """Stands in for the table of every file."""
    pairs: tuple[GivenTable, ...] = ()
    """They overrule the table, and the other options overrule them."""
    per_file_ignores: tuple[FileIgnore, ...] | None = None
    extend_per_file_ignores: tuple[FileIgnore, ...] = ()


_PLAIN_VALUES = (
    "force_exclude",
    "respect_gitignore",
    "all_rules",
    "preview",
    "check_tests",
    "unsafe_fixes",
    "fail_on",
)


class ConfigFinder:
    """Remembers what it has read, so make one for each run. Its methods raise UsageError."""

    def __init__(self, overrides: Overrides | None = None, *, ruff_excludes: bool = True) -> None:
        self._overrides = overrides or Overrides()
        self._ruff_excludes = ruff_excludes
        self._cwd = os.getcwd()
        self._tables: dict[str, Table | None] = {}
        self._ruff_files: dict[str, RuffFile | None] = {}
        self._by_folder: dict[str, Config] = {}
        self._by_origin: dict[tuple[str | None, str | None], Config] = {}

    def for_file(self, path: str) -> Config:
        return self.for_folder(os.path.dirname(os.path.abspath(path)))

    def for_folder(self, folder: str) -> Config:
        """The settings of the files in the absolute `folder`."""
        if folder not in self._by_folder:
            given = self._overrides.table
            ours = None if given else self._nearest_table(folder)
            table = (self._tables[ours] if ours else None) or {}
            keys = given.keys if given else frozenset(table)
            follows_ruff = self._ruff_excludes and not {"exclude", "extend-exclude"} & keys
            ruffs = self._nearest_ruff_file(folder) if follows_ruff else None
            origin = ours, ruffs.path if ruffs else None
            if origin not in self._by_origin:
                self._by_origin[origin] = self._override(self._load(ours, table, keys, ruffs))
            self._by_folder[folder] = self._by_origin[origin]
        return self._by_folder[folder]

    def _searched(self, folder: str) -> Iterable[str]:
        return () if self._overrides.isolated else steps_up(folder)

    def _nearest_table(self, folder: str) -> str | None:
        for step in self._searched(folder):
            path = os.path.join(step, "pyproject.toml")
            if path not in self._tables:
                self._tables[path] = read_table(path, "mlbugs")
            if self._tables[path] is not None:
                return path
        return None

    def _nearest_ruff_file(self, folder: str) -> RuffFile | None:
        for step in self._searched(folder):
            if step not in self._ruff_files:
                self._ruff_files[step] = ruff_file_in(step)
            if found := self._ruff_files[step]:
                return found
        return None

    def _load(self, ours: str | None, table: Table, keys: frozenset[str], ruffs: RuffFile | None) -> Config:
        if given := self._overrides.table:
            config = given.config
        elif ours:
            config = build_config(table, os.path.dirname(ours), f"{ours}: [tool.mlbugs]")
        else:
            config = Config(root=ruffs.folder if ruffs else self._cwd)
        return with_ruff_settings(config, ruffs, overruled=keys) if ruffs else config

    def _override(self, config: Config) -> Config:
        given = self._overrides
        for pair in given.pairs:
            config = pair.laid_over(config)
        ignores = config.per_file_ignores if given.per_file_ignores is None else given.per_file_ignores
        config = config._replace(
            layers=(*config.layers, given.layer),
            per_file_ignores=ignores + given.extend_per_file_ignores,
            extend_exclude=config.extend_exclude + compile_patterns(given.extend_exclude, self._cwd),
            **{name: value for name in _PLAIN_VALUES if (value := getattr(given, name)) is not None},
        )
        if given.exclude is not None:
            config = config._replace(exclude=compile_patterns(given.exclude, self._cwd))
        if given.baseline is not None:
            config = config._replace(baseline=os.path.abspath(given.baseline) if given.baseline else None)
        return config
