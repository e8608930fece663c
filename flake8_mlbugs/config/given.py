"""Settings that are given on the command line: `--config` and `--per-file-ignores`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from flake8_mlbugs.config.finder import GivenTable
from flake8_mlbugs.config.model import FileIgnore
from flake8_mlbugs.config.table import Table, build_config, dig, file_ignore
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.toml_text import parse_toml


def read_config_options(values: Sequence[str]) -> tuple[GivenTable | None, tuple[GivenTable, ...]]:
    """The file among the values of `--config`, and the `key = value` pairs. Raises UsageError."""
    files = [each for each in values if os.path.isfile(each) or "=" not in each]
    if len(files) > 1:
        raise UsageError(f"--config takes one file, not both {files[0]} and {files[1]}")
    pairs = tuple(_given(_pair(each), "--config") for each in values if each not in files)
    return _file(files[0]) if files else None, pairs


def read_file_ignores(pieces: Iterable[str], option: str) -> tuple[FileIgnore, ...]:
    """Each piece is `PATTERN:RULE`, or one more rule for the pattern before it. Raises UsageError."""
    pattern, found = "", []
    for piece in pieces:
        before, colon, rule = piece.rpartition(":")
        pattern = before.strip() if colon else pattern
        if not pattern or not rule:
            raise UsageError(f"{option}: expected PATTERN:RULE, as in 'old/*:MLB001', not {piece!r}")
        found.append(file_ignore(pattern, [rule.strip()], os.getcwd(), option))
    return tuple(found)


def _given(table: Table, where: str) -> GivenTable:
    return GivenTable(frozenset(table), build_config(table, os.getcwd(), where))


def _pair(text: str) -> Table:
    try:
        return parse_toml(os.fsencode(text))
    except ValueError as error:
        example = """--config 'ignore = ["MLB042"]'"""
        raise UsageError(f"--config: {text!r} is no file, and is {error}; write it as in {example}") from None


def _file(path: str) -> GivenTable:
    """It holds `[tool.mlbugs]`, or only the keys of that table."""
    try:
        with open(path, "rb") as file:
            content = parse_toml(file.read())
    except OSError as error:
        raise UsageError(
            f"--config: {path} cannot be read: {error.strerror}; give a TOML file, or 'key = value'"
        ) from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    if "tool" not in content and os.path.basename(path) != "pyproject.toml":
        return _given(content, path)
    if not isinstance(table := dig(content, "tool", "mlbugs"), dict):
        raise UsageError(f"--config: {path} has no [tool.mlbugs] table")
    return _given(table, f"{path}: [tool.mlbugs]")
