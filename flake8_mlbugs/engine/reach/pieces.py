"""Cuts a module into the statements that are reached, or left out, as a whole."""

from __future__ import annotations

import ast
from bisect import bisect_right

from flake8_mlbugs.engine.reach.records import Piece
from flake8_mlbugs.source.modules import SourceModule

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)


class Layout:
    """Use through `layout_of`."""

    def __init__(self, module: SourceModule) -> None:
        self._module = module
        self.nodes: dict[Piece, list[ast.stmt]] = {}
        """Statements that share a line are one piece."""
        self.members: dict[Piece, list[Piece]] = {}
        self._add(module.tree.body if module.tree else [], None, 0)
        self._ordered = sorted(self.nodes, key=lambda each: each.first)  # marimo runs cells in its own order

    def at(self, row: int) -> Piece | None:
        place = bisect_right(self._ordered, row, key=lambda each: each.first)
        return self._ordered[place - 1] if place else None

    def _add(self, block: list[ast.stmt], owner: Piece | None, end_above: int) -> None:
        for node in block:
            is_import = isinstance(node, ast.Import | ast.ImportFrom)
            first, last = _first_row(node), node.end_lineno or node.lineno
            # A comment goes with the statement below it, unless it opens the file, as a licence does.
            if end_above and not is_import:
                first = self._above_comments(first, end_above)
            name = node.name if isinstance(node, DEFINITIONS) else ""
            members = node.body if isinstance(node, ast.ClassDef) and owner is None else []
            if members:
                last = max(node.lineno, self._above_comments(_first_row(members[0]), node.lineno) - 1)
            piece = Piece(self._module.shown_path, first, last, name, owner, is_import)
            self.nodes.setdefault(piece, []).append(node)
            if owner:
                self.members.setdefault(owner, []).append(piece)
            self._add(members, piece, last)
            end_above = node.end_lineno or last

    def _above_comments(self, row: int, end_above: int) -> int:
        while row - 1 > end_above and self._module.lines[row - 2].lstrip().startswith("#"):
            row -= 1
        return row


def layout_of(module: SourceModule) -> Layout:
    return module.memo(Layout, module)


def _first_row(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
