"""Turns syntax nodes and line numbers into the places that the user sees."""

from __future__ import annotations

import ast

from flake8_mlbugs.files.document import Document, Span
from flake8_mlbugs.files.lexing import split_lines
from flake8_mlbugs.findings import Location


def span_of(node: ast.AST, document: Document) -> Span:
    return document.locate(Location(document.path, *document.module.span(node)))


def span_of_row(row: int, document: Document) -> Span | None:
    """A whole line of `document.source`; None if the user's file has no such line."""
    if not 1 <= row <= len(split_lines(document.source)):
        return None
    span = document.locate(Location(document.path, row, 1, row, 1))
    lines = split_lines(document.texts().get(span.cell, ""))
    if span.row > len(lines):  # the gap between two cells
        return None
    text = lines[span.row - 1].rstrip()
    return span._replace(column=len(text) - len(text.lstrip()) + 1, end_column=len(text) + 1)


def line_label(span: Span) -> str:
    """ "line 5", or "cell 2 line 5"."""
    return f"line {span.row}" if span.cell is None else f"cell {span.cell} line {span.row}"
