"""A file seen as one Python source, and the way back from that source to the file."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from flake8_mlbugs.files.lexing import split_lines
from flake8_mlbugs.files.newer_syntax import version_advice
from flake8_mlbugs.findings import Edit, Location
from flake8_mlbugs.source import modules


class Span(NamedTuple):
    """A place as the user sees it. Everything counts from 1, columns in characters; the end is exclusive.

    In a notebook, `cell` counts all cells and rows count within the cell. Elsewhere it is None.
    """

    path: str
    cell: int | None
    row: int
    column: int
    end_row: int
    end_column: int


class Problem(NamedTuple):
    """Why a file or a cell is not Python."""

    span: Span
    message: str


class UnreadableError(Exception):
    """The file yields no source. The message says why."""


class TooLargeError(UnreadableError):
    """The file is past the limit on size."""


class Document(ABC):
    """A script or a notebook."""

    path: str
    source: str
    """What the checker is given. Its lines end in LF."""
    tree: ast.Module | None
    """None if the source is not Python, or is too large or deep to parse."""
    problems: list[Problem]
    skipped_cells = 0
    """Code cells in another language."""

    @cached_property
    def module(self) -> modules.SourceModule:
        """`source`, for turning the places of its nodes into rows and columns."""
        return modules.SourceModule(self.path, self.source)

    @abstractmethod
    def locate(self, location: Location) -> Span:
        """Where a location in `source` lies in the file."""

    @abstractmethod
    def texts(self) -> dict[int | None, str]:
        """What the user wrote, by cell number. A script's text is under None."""

    @abstractmethod
    def edited(self, edits: Sequence[Edit]) -> bytes:
        """The file with edits of `source` made, and no other byte changed. May raise ValueError."""

    def localize(self, message: str) -> str:
        """`message` with its references to lines of `source` in the user's terms."""
        return message


def parse(source: str, shared: modules.SourceModule | None = None) -> ast.Module | None:
    """The tree, or None if `source` is past the checker's limits. Raises SyntaxError if it is not Python.

    `shared` is a workspace's module of the same source, whose tree also serves the files that import it.
    """
    if len(source) > modules.MAX_SOURCE_CHARS:
        return None
    try:
        return (shared.tree if shared else None) or modules.parse(source, "<source>")
    except (RecursionError, MemoryError):
        return None
    except ValueError as error:  # null bytes and lone surrogates
        raise SyntaxError(str(error)) from None


def syntax_problem(error: SyntaxError, path: str, cell: int | None, text: str) -> Problem:
    lines = split_lines(text) or [""]
    row = min(max(error.lineno or 1, 1), len(lines))
    column = max(error.offset or 1, 1)
    what = "file" if cell is None else "cell"
    message = (
        f"{what} is not valid Python, so it was not checked: {error.msg}{version_advice(lines[row - 1])}"
    )
    return Problem(Span(path, cell, row, column, row, column + 1), message)


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    """`text` with the edits made, in its own line ends. Raises ValueError if they overlap or miss."""
    lines = split_lines(text)
    ends = [line[len(line.rstrip("\r\n")) :] for line in lines]
    usual_end = next(filter(None, ends), "\n")
    # The last line is closed for the moment, so that an edit can add a line below it.
    closing = usual_end if lines and not ends[-1] else ""
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line))
    starts[-1] += len(closing)
    text += closing

    def offset(row: int, column: int) -> int:
        width = len(lines[row - 1].rstrip("\r\n")) if 1 <= row <= len(lines) else 0
        if not (1 <= row <= len(starts) and 1 <= column <= width + 1):
            raise ValueError("an edit lies outside the text")
        return starts[row - 1] + column - 1

    pieces, position = [], 0
    for edit in sorted(edits, key=lambda edit: edit[:4]):
        start, end = offset(edit.row, edit.column), offset(edit.end_row, edit.end_column)
        if not position <= start <= end:
            raise ValueError("edits overlap")
        line_end = (ends[edit.row - 1] if edit.row <= len(ends) else "") or usual_end
        pieces += [text[position:start], edit.content.replace("\n", line_end)]
        position = end
    return "".join([*pieces, text[position:]]).removesuffix(closing)
