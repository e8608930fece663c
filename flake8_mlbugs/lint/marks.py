"""Identifies a finding by what its line says, not by where that line is."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flake8_mlbugs.files.lexing import without_comments
from flake8_mlbugs.findings import Finding

MAX_LINE_CHARS = 200
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Mark(NamedTuple):
    """A finding within its file."""

    code: str
    scope: str
    """The dotted name of the enclosing classes and functions; empty at module level."""
    line: str


def marks_of(findings: Sequence[Finding], source: str, tree: ast.Module | None) -> list[Mark]:
    lines = source.split("\n") if findings else []
    return [
        Mark(one.code, _scope(tree, one.location.row), line_text(lines, one.location.row)) for one in findings
    ]


def line_text(lines: Sequence[str], row: int) -> str:
    """The code of a line, without its comment and indentation."""
    line = lines[row - 1] if 1 <= row <= len(lines) else ""
    return " ".join(without_comments(line).split())[:MAX_LINE_CHARS]


def are_new(marks: Sequence[Mark], known: Iterable[Mark], tree: ast.Module | None) -> list[bool]:
    """For each mark of the file `tree`, whether `known` lacks it. Each known mark answers for one finding.

    A known mark answers in another scope only if that may be its own under a new name: its own is gone
    from the file, and the other is not known under the name that it has.
    """
    spare = Counter(map(_as_formatters_leave_it, known))
    current = [_as_formatters_leave_it(mark) for mark in marks]
    new = [not _take(spare, mark) for mark in current]
    if not any(new):
        return new
    old_scopes, scopes = {mark.scope for mark in spare}, scopes_of(tree)
    renamed = Counter(mark._replace(scope="") for mark in spare.elements() if mark.scope not in scopes)
    return [
        is_new and (mark.scope in old_scopes or not _take(renamed, mark._replace(scope="")))
        for is_new, mark in zip(new, current, strict=True)
    ]


def _take(spare: Counter[Mark], mark: Mark) -> bool:
    if spare[mark] <= 0:
        return False
    spare[mark] -= 1
    return True


def _as_formatters_leave_it(mark: Mark) -> Mark:
    return mark._replace(line=unformatted(mark.line))


def unformatted(line: str) -> str:
    return "".join(line.split()).replace("'", '"')


def scopes_of(tree: ast.Module | None) -> set[str]:
    """Every scope of the file, named as in a mark."""
    scopes = {""}
    pending: list[tuple[ast.AST, str]] = [(tree, "")] if tree else []
    while pending:
        node, scope = pending.pop()
        if isinstance(node, _DEFINITIONS):
            scope = f"{scope}.{node.name}" if scope else node.name
            scopes.add(scope)
        pending += [(child, scope) for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    return scopes


def _scope(tree: ast.Module | None, row: int) -> str:
    names = []
    pending: list[ast.AST] = [tree] if tree else []
    while pending:
        for child in ast.iter_child_nodes(pending.pop()):
            if isinstance(child, ast.ExceptHandler | ast.match_case):
                pending.append(child)
            elif isinstance(child, ast.stmt) and child.lineno <= row <= (child.end_lineno or row):
                if isinstance(child, _DEFINITIONS):
                    names.append(child.name)
                pending.append(child)
    return ".".join(names)
