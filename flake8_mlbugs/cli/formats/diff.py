"""`--diff`: the fixes as a unified diff."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import unified_diff
from typing import TextIO

from flake8_mlbugs.cli.formats.outcome import Outcome, shown_path
from flake8_mlbugs.cli.terminal import write_lines
from flake8_mlbugs.escaping import printable
from flake8_mlbugs.files.lexing import split_lines
from flake8_mlbugs.files.script import decode
from flake8_mlbugs.lint.job import Change, Result

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def write(outcome: Outcome, stream: TextIO) -> None:
    """A terminal gets text that is safe to show; a pipe gets the script's own bytes, for `patch`."""
    for result in outcome.results:
        if result.change is None:
            continue
        lines = list(_lines(result, result.change))
        if stream.isatty():
            write_lines(([(line.rstrip("\r\n"), _STYLES.get(line[0], ""))] for line in lines), stream)
            continue
        encoding = decode(result.change.data)[1] if None in result.change.old_texts else "utf-8"
        for line in lines:
            stream.buffer.write(line.encode(encoding.removesuffix("-sig"), "backslashreplace"))


def _lines(result: Result, change: Change) -> Iterator[str]:
    mark = "\ufeff" if change.data.startswith("\ufeff".encode()) and None in change.old_texts else ""
    for cell, old in change.old_texts.items():
        new = (result.texts or {}).get(cell, "")
        name = printable(shown_path(result.path))
        if cell is not None:
            name, old, new = f"{name}:cell {cell}", old + "\n", new + "\n"
        name += "\t" * (" " in name and cell is None)  # tells `patch` where the name ends
        for line in unified_diff(split_lines(mark + old), split_lines(mark + new), name, name):
            if line.endswith(("\n", "\r")):
                yield line
            else:
                yield from (line + "\n", "\\ No newline at end of file\n")
