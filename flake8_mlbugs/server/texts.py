"""Between the editor's positions and ours, which count rows and characters from 1.

pygls has helpers for this, but they also end a line at a form feed or U+2028, as no editor does.
"""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate

from lsprotocol import types

from flake8_mlbugs.files.lexing import split_lines

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
"""For each position encoding, its codec and the bytes in one unit."""
_BOM = "\ufeff"


class Text:
    """A script or a cell. A byte-order mark counts in the editor's positions, and not in ours."""

    def __init__(self, text: str, encoding: str) -> None:
        self._mark = _BOM * text.startswith(_BOM)
        self._text = text.removeprefix(_BOM)
        self._codec, self._unit = _CODECS[encoding]

    @cached_property
    def lines(self) -> list[str]:
        """With their ends. The last has none, and so may be empty."""
        lines = split_lines(self._text)
        return lines if lines and not lines[-1].endswith(("\n", "\r")) else [*lines, ""]

    def line(self, row: int) -> str:
        return self.lines[row - 1].rstrip("\r\n")

    def position(self, row: int, column: int) -> types.Position:
        """The nearest place that exists."""
        if row > len(self.lines):
            row, column = len(self.lines), len(self.lines[-1]) + 1
        row = max(row, 1)
        before = self._mark * (row == 1) + self.line(row)[: max(column, 1) - 1]
        return types.Position(row - 1, self._units(before))

    def range(self, row: int, column: int, end_row: int, end_column: int) -> types.Range:
        return types.Range(self.position(row, column), self.position(end_row, end_column))

    def place(self, position: types.Position) -> tuple[int, int]:
        """The row and column of the nearest place that exists."""
        if (row := position.line + 1) > len(self.lines):
            return len(self.lines), len(self.lines[-1]) + 1
        wanted = position.character - self._units(self._mark * (row == 1))
        return row, 1 + sum(end <= wanted for end in accumulate(map(self._units, self.line(row))))

    def changed(self, span: types.Range, content: str) -> str:
        whole = self._mark + self._text

        def offset(position: types.Position) -> int:
            if (position.line, position.character) == (0, 0):
                return 0
            row, column = self.place(position)
            return len(self._mark) + sum(map(len, self.lines[: row - 1])) + column - 1

        return whole[: offset(span.start)] + content + whole[offset(span.end) :]

    def edits_to(self, other: Text) -> list[types.TextEdit]:
        """Only the lines that differ, so that the cursor and the marks elsewhere stay."""
        return [
            types.TextEdit(
                self.range(old.start + 1, 1, old.stop + 1, 1), "".join(other.lines[new.start : new.stop])
            )
            for same, old, new in _stretches(self.lines, other.lines)
            if not same
        ]

    def rows_in(self, other: Text) -> dict[int, int]:
        """Where each row has gone. One that was deleted is missing."""
        return {
            row + 1: new[min(index, len(new) - 1)] + 1
            for _, old, new in _stretches(self.lines, other.lines)
            if new
            for index, row in enumerate(old)
        }

    def _units(self, text: str) -> int:
        return len(text.encode(self._codec, "surrogatepass")) // self._unit


def _stretches(old: list[str], new: list[str]) -> Iterator[tuple[bool, range, range]]:
    """Pairs of runs of lines, and whether they are equal. The slow matcher gets the middle alone."""
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[-1 - n] != new[-1 - n]), shortest - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    yield True, range(head), range(head)
    for tag, a, b, c, d in SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes():
        yield tag == "equal", range(head + a, head + b), range(head + c, head + d)
    yield True, range(old_end, len(old)), range(new_end, len(new))
