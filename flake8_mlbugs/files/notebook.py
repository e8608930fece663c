"""A notebook, checked as its Python cells joined from top to bottom."""

from __future__ import annotations

import ast
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from flake8_mlbugs.files.document import Document, Problem, Span, apply_edits, parse, syntax_problem
from flake8_mlbugs.files.ipython import translate
from flake8_mlbugs.files.lexing import with_plain_newlines, without_comments
from flake8_mlbugs.files.magics import Body
from flake8_mlbugs.files.notebook_json import code_cells, replace_cells
from flake8_mlbugs.findings import Edit, Location
from flake8_mlbugs.source.written_files import CLOSING_MARK, opening_mark, without_marks

# "net.py line 16" speaks of another file.
_OWN_LINE = re.compile(r"(?<!\.py )(?<!\.pyi )\bline (\d+)")


class _Cell(NamedTuple):
    number: int
    source: str
    shifts: dict[int, int]
    marks: tuple[str, str]
    """The rows above and below it in the notebook's source, which set a program of its own apart."""


class Notebook(Document):
    """A cell in another language is counted. One of invalid Python has a problem of its own."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self._data = data
        self._texts: dict[int | None, str] = {}
        self.problems = []
        cells = []
        texts, self.skipped_cells = code_cells(data)
        for number, text in texts.items():
            if text is None:
                message = (
                    "cell was not checked: cell_type must be code, markdown or raw, and source must be text"
                )
                self.problems.append(Problem(Span(path, number, 1, 1, 1, 1), message))
            elif text.strip():
                source, shifts, magic = translate(with_plain_newlines(text))
                if magic.body is Body.OTHER:
                    self.skipped_cells += 1
                    continue
                self._texts[number] = text
                marks = "", "\n"
                if magic.body is Body.PROGRAM:
                    marks = f"{opening_mark(magic.file, appends=magic.appends)}\n", f"\n{CLOSING_MARK}\n"
                cells.append(_Cell(number, without_marks(source).removesuffix("\n") + "\n", shifts, marks))
        # One parse does for a sound notebook. Only a broken one is parsed cell by cell.
        if self._join(cells) or not self._cells_stand_alone():
            valid = [cell for cell in cells if self._is_valid(cell)]
            if error := self._join(valid):
                self.problems.append(syntax_problem(error, path, None, ""))

    def locate(self, location: Location) -> Span:
        cell, above = self._cell_at(location.row)
        row, end_row = location.row - above, location.end_row - above
        column = location.column + cell.shifts.get(row, 0)
        end_column = location.end_column + cell.shifts.get(end_row, 0)
        return Span(self.path, cell.number, row, column, end_row, end_column)

    def localize(self, message: str) -> str:
        def in_cell(match: re.Match[str]) -> str:
            cell, above = self._cell_at(int(match[1]))
            return f"cell {cell.number} line {int(match[1]) - above}"

        return _OWN_LINE.sub(in_cell, message)

    def texts(self) -> dict[int | None, str]:
        return self._texts

    def edited(self, edits: Sequence[Edit]) -> bytes:
        by_first_row = defaultdict(list)
        for edit in edits:
            above = self._cell_at(edit.row)[1]
            by_first_row[above + 1].append(edit._replace(row=edit.row - above, end_row=edit.end_row - above))
        texts = {}
        for first_row, moved_edits in by_first_row.items():
            cell = self._cell_at(first_row)[0]
            text = apply_edits(self._texts[cell.number], [_as_typed(each, cell) for each in moved_edits])
            # An edit that lands on a magic or a prompt would mean something else in the user's text.
            meant = apply_edits(cell.source, moved_edits)
            if translate(with_plain_newlines(text)).source.rstrip("\n") != meant.rstrip("\n"):
                raise ValueError("the edit touches IPython syntax")
            texts[cell.number] = text
        return replace_cells(self._data, texts)

    def _join(self, cells: list[_Cell]) -> SyntaxError | None:
        """A blank line follows each cell, so that the place just below a cell still belongs to it."""
        self._cells = cells
        self._first_rows = []
        row = 1
        for cell in cells:
            self._first_rows.append(row + cell.marks[0].count("\n"))
            row += cell.source.join(cell.marks).count("\n")
        self.source = "".join(cell.source.join(cell.marks) for cell in cells)
        try:
            self.tree = parse(self.source)
        except SyntaxError as error:
            self.tree = None
            return error
        return None

    def _cells_stand_alone(self) -> bool:
        """Whether no statement runs from one cell into the next."""
        return self.tree is None or all(
            self._cell_at(_first_row(statement))[1] == self._cell_at(statement.end_lineno or 1)[1]
            for statement in self.tree.body
        )

    def _is_valid(self, cell: _Cell) -> bool:
        try:
            parse(cell.source)
        except SyntaxError as error:
            error.offset = (error.offset or 1) + cell.shifts.get(error.lineno or 1, 0)
            self.problems.append(syntax_problem(error, self.path, cell.number, cell.source))
            return False
        return True

    def _cell_at(self, row: int) -> tuple[_Cell, int]:
        """The cell that holds `row` of the source, and the number of rows above that cell."""
        index = max(bisect_right(self._first_rows, row) - 1, 0)
        return self._cells[index], self._first_rows[index] - 1


def _as_typed(edit: Edit, cell: _Cell) -> Edit:
    """An edit after a row's code, moved past the margin or the `%time` that the row has lost."""
    shift = cell.shifts.get(edit.row, 0)
    if not shift or edit.row != edit.end_row:
        return edit
    code = without_comments(cell.source).split("\n")[edit.row - 1].rstrip()
    if edit.column <= len(code):
        return edit
    return edit._replace(column=edit.column + shift, end_column=edit.end_column + shift)


def _first_row(statement: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    return decorators[0].lineno if decorators else statement.lineno
