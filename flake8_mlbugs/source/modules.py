"""One source file, parsed when first needed."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

MAX_SOURCE_CHARS = 2_000_000

_LINE_END = re.compile(r"\r\n|\r|\n")
_Key = TypeVar("_Key", bound=Hashable)
_Result = TypeVar("_Result")


def parse(source: str, path: str) -> ast.Module:
    """Parse without the compiler's warnings about the user's code."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source.removeprefix("\ufeff"), path)


class SourceModule:
    """A module's text, and what has been worked out from that text alone."""

    cell_starts: frozenset[tuple[int, int]] = frozenset()
    """In a marimo notebook, the row and offset of each statement at the top level of a cell."""

    def __init__(self, path: str, source: str) -> None:
        self.path = path
        self.shown_path = path
        """The file that reports name: for a module that a notebook writes out, the notebook."""
        self.source = source
        self._memo: dict[tuple[object, Hashable], Any] = {}

    @cached_property
    def tree(self) -> ast.Module | None:
        """None for a module that does not parse."""
        try:
            return parse(self.source, self.path)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None

    @property
    def is_parsed(self) -> bool:
        return "tree" in vars(self)

    @cached_property
    def lines(self) -> list[str]:
        return _LINE_END.split(self.source.removeprefix("\ufeff"))

    @cached_property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    @property
    def is_package(self) -> bool:
        return self.path.endswith(f"{os.sep}__init__.py")

    def memo(self, compute: Callable[[_Key], _Result], key: _Key) -> _Result:
        """`compute(key)`, remembered for as long as this module's text stays the same."""
        # Keyed by itself, a module would be a cycle, and its tree would outlive the cache.
        place = compute, None if key is self else key
        try:
            result: _Result = self._memo[place]
        except KeyError:
            result = self._memo[place] = compute(key)
        return result

    def forget_tree(self) -> None:
        """Keep only what the text tells. A cached tree slows every full collection of the host process."""
        vars(self).pop("tree", None)
        self._memo = {place: result for place, result in self._memo.items() if place[1] is None}

    def column(self, row: int, byte_offset: int) -> int:
        """The character column, from 1, of a byte offset in the tree."""
        line = self.lines[row - 1] if row <= len(self.lines) else ""
        if line.isascii():
            return byte_offset + 1
        return len(line.encode(errors="replace")[:byte_offset].decode(errors="ignore")) + 1

    def span(self, node: ast.AST) -> tuple[int, int, int, int]:
        """Row, column, end row and end column of a node; of a compound statement, its first line."""
        row: int = getattr(node, "lineno", 1)
        column = self.column(row, getattr(node, "col_offset", 0))
        if isinstance(getattr(node, "body", None), list):
            return row, column, row, max(column, len(self.lines[row - 1].rstrip()) + 1)
        end_row: int = getattr(node, "end_lineno", row)
        return row, column, end_row, self.column(end_row, getattr(node, "end_col_offset", 0))
