"""An open file as it is analysed. A script or a cell that is half typed counts as it last parsed."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cached_property

from lsprotocol import types

from flake8_mlbugs.files.document import Document, Span
from flake8_mlbugs.files.reading import is_notebook
from flake8_mlbugs.server.open_files import OpenFile, Part
from flake8_mlbugs.server.texts import Text
from flake8_mlbugs.session import Session


class Sheet:
    """One part: the text that is analysed, and the way from it to what the editor shows."""

    def __init__(self, part: Part, analysed: str, encoding: str) -> None:
        self.part = part
        self.is_behind = analysed != part.text
        self.shown = Text(part.text, encoding)
        self.analysed = Text(analysed, encoding) if self.is_behind else self.shown

    @cached_property
    def _rows(self) -> dict[int, int]:
        return self.analysed.rows_in(self.shown)

    def range(self, span: Span) -> types.Range | None:
        """None if its first line has been deleted."""
        if not self.is_behind:
            return self.shown.range(*span[2:])
        if (row := self._rows.get(span.row)) is None:
            return None
        start, end = (row, span.column), (self._rows.get(span.end_row, row), span.end_column)
        return self.shown.range(*start, *max(start, end))

    def is_intact(self, row: int) -> bool:
        """Whether the editor still shows this row of the analysed text."""
        if not self.is_behind:
            return True
        return row in self._rows and self.analysed.line(row) == self.shown.line(self._rows[row])

    def place(self, position: types.Position) -> tuple[int, int] | None:
        """In the analysed text; None on a line that was typed since."""
        row, column = self.shown.place(position)
        if not self.is_behind:
            return row, column
        return next(
            ((old, column) for old, new in self._rows.items() if new == row and self.is_intact(old)), None
        )


class Draft:
    """`document` is made from `content`, the last good texts. `typed` is the file as it stands."""

    def __init__(self, file: OpenFile, last: Draft | None, session: Session, encoding: str) -> None:
        def load(content: str) -> Document:
            return last.document if last and last.content == content else session.load(file.path, content)

        self.file = file
        self.typed = load(typed := _content(file, {}))
        broken = {problem.span.cell for problem in self.typed.problems}
        earlier = {}
        if last:  # a cell that was added since began empty
            known = {part.uri for part in last.file.parts}
            earlier = {part.uri: "" for part in file.parts if part.uri not in known} | last._good
        self._good: dict[str, str] = {
            part.uri: earlier[part.uri] if part.cell in broken else part.text
            for part in file.parts
            if part.cell not in broken or part.uri in earlier
        }
        self.content: str = _content(file, self._good)
        self.document: Document = self.typed if self.content == typed else load(self.content)
        self.sheets = {
            part.cell: Sheet(part, self._good.get(part.uri, part.text), encoding) for part in file.parts
        }

    def sheet_of(self, span: Span) -> Sheet | None:
        """What is said of a whole notebook goes to its first cell of code."""
        code = (each for each in self.sheets.values() if each.part.language)
        return self.sheets.get(span.cell) or next(code, None)


def _content(file: OpenFile, texts: Mapping[str, str]) -> str:
    """The file with `texts` in place of its own: for a notebook, as JSON."""
    if not is_notebook(file.path):
        return texts.get(file.uri, file.parts[0].text)
    cells: list[object] = []
    for part in file.parts:
        cells += [{"cell_type": "markdown"}] * ((part.cell or 0) - len(cells))
        if part.language:
            text = texts.get(part.uri, part.text)
            cells[-1] = {"cell_type": "code", "language": part.language, "source": text}
    return json.dumps({"cells": cells})
