"""A real program as the mutation operators see it: plain syntax, with no help from the checker."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple


class Change(NamedTuple):
    """Replacements of nodes by text, that together make one bug at `line`."""

    line: int
    replacements: tuple[tuple[ast.AST, str], ...]


def change(*replacements: tuple[ast.AST, str]) -> Change:
    return Change(getattr(replacements[0][0], "lineno", 0), replacements)


def called(node: ast.AST | None) -> str:
    """The last part of a call's name; empty for anything but a call."""
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "")


def receiver(call: ast.AST) -> str:
    func = getattr(call, "func", None)
    return ast.unparse(func.value) if isinstance(func, ast.Attribute) else ""


class Program:
    """One file, or a notebook's cells joined."""

    def __init__(self, source: str, tree: ast.Module, project: Sequence[Program] = ()) -> None:
        self.source = source
        self.tree = tree
        self.project = project
        """All the programs of its repository."""

    @cached_property
    def scopes(self) -> list[list[ast.AST]]:
        """The nodes of the module and of each function, nested functions left out, in source order."""
        scopes = []
        roots: list[ast.AST] = [self.tree]
        for root in roots:
            nodes, stack = [root], list(ast.iter_child_nodes(root))
            while stack:
                node = stack.pop()
                if isinstance(node, ast.FunctionDef):
                    roots.append(node)
                else:
                    nodes.append(node)
                    stack += ast.iter_child_nodes(node)
            scopes.append(sorted(nodes, key=lambda n: (getattr(n, "lineno", 0), getattr(n, "col_offset", 0))))
        return scopes

    def has(self, pattern: str) -> bool:
        return re.search(pattern, self.code) is not None

    @cached_property
    def code(self) -> str:
        """The source without its comments."""
        return ast.unparse(self.tree)

    def calls(self, name: str) -> Iterator[tuple[ast.Call, list[ast.AST]]]:
        """Each call whose name matches the pattern, with its scope."""
        if self.has(name):
            for scope in self.scopes:
                yield from ((call, scope) for call in calls_in(scope, name))

    def applied(self, bug: Change) -> str:
        lines = [line.encode() for line in self.source.split("\n")]
        spans = [
            (n.lineno, n.col_offset, n.end_lineno, n.end_col_offset, text) for n, text in bug.replacements
        ]  # type: ignore[attr-defined]
        for row, column, end_row, end_column, text in sorted(spans, reverse=True):
            lines[row - 1 : end_row] = [
                lines[row - 1][:column] + text.encode() + lines[end_row - 1][end_column:]
            ]
        return b"\n".join(lines).decode()


def calls_in(scope: list[ast.AST], name: str) -> list[ast.Call]:
    return [node for node in scope if isinstance(node, ast.Call) and re.fullmatch(name, called(node))]


def statements_in(scope: list[ast.AST], name: str) -> list[ast.Call]:
    """The calls that are a statement of their own."""
    return calls_in([node.value for node in scope if isinstance(node, ast.Expr)], name)
