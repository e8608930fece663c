"""The settings of Ruff that choose files. A malformed one is for Ruff to reject, and skips nothing."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from flake8_mlbugs.config.model import Config
from flake8_mlbugs.config.patterns import Pattern, compile_pattern
from flake8_mlbugs.config.table import Table, dig, read_table
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.toml_text import parse_toml

_FILE_NAMES = (".ruff.toml", "ruff.toml", "pyproject.toml")  # in Ruff's order of preference
_SWITCHES = ("force-exclude", "respect-gitignore")


class RuffFile(NamedTuple):
    path: str
    table: Table

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)


def ruff_file_in(folder: str) -> RuffFile | None:
    return next(filter(None, (_read(os.path.join(folder, name)) for name in _FILE_NAMES)), None)


def with_ruff_settings(config: Config, nearest: RuffFile, *, overruled: Collection[str]) -> Config:
    """`config` with the settings of `nearest` and the files it extends, but for the keys `overruled`."""
    files = _with_extended(nearest)
    for key in _SWITCHES:
        value = next((file.table[key] for file in files if key in file.table), None)
        if isinstance(value, bool) and key not in overruled:
            config = config._replace(**{key.replace("-", "_"): value})  # type: ignore[arg-type]
    return config._replace(
        exclude=_first_patterns(files, "exclude"),
        extend_exclude=tuple(pattern for file in files for pattern in _patterns(file, "extend-exclude")),
        exclude_files=_first_patterns(files, "lint", "exclude"),
    )


def _read(path: str) -> RuffFile | None:
    if not os.path.isfile(path):
        return None
    with suppress(UsageError, OSError, ValueError):
        if os.path.basename(path) == "pyproject.toml":
            table = read_table(path, "ruff")
            return None if table is None else RuffFile(path, table)
        with open(path, "rb") as file:
            return RuffFile(path, parse_toml(file.read()))
    return None


def _with_extended(file: RuffFile) -> list[RuffFile]:
    files = {os.path.realpath(file.path): file}
    while isinstance(name := file.table.get("extend"), str) and "\0" not in name:
        path = os.path.normpath(os.path.join(file.folder, os.path.expanduser(os.path.expandvars(name))))
        if os.path.realpath(path) in files or not (extended := _read(path)):
            break
        files[os.path.realpath(path)] = file = extended
    return list(files.values())


def _first_patterns(files: Sequence[RuffFile], *keys: str) -> tuple[Pattern, ...]:
    return next((_patterns(file, *keys) for file in files if dig(file.table, *keys) is not None), ())


def _patterns(file: RuffFile, *keys: str) -> tuple[Pattern, ...]:
    texts = dig(file.table, *keys)
    patterns = []
    for text in texts if isinstance(texts, list) else ():
        if isinstance(text, str):
            with suppress(UsageError):
                patterns.append(compile_pattern(text, file.folder))
    return tuple(patterns)
