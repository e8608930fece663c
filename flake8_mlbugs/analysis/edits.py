"""Builds the edits of fixes. Each gives None where the source is not in the plain form that it needs."""

from __future__ import annotations

import ast

from flake8_mlbugs.analysis.sites import Site
from flake8_mlbugs.findings import Edit, Fix
from flake8_mlbugs.project.bindings import statements_in


def _statements_by_row(tree: ast.Module) -> dict[int, list[ast.stmt]]:
    rows: dict[int, list[ast.stmt]] = {}
    blocks: list[list[ast.stmt]] = [tree.body]
    for block in blocks:
        for node in statements_in(block):
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                blocks.append(node.body)
            elif isinstance(node, ast.stmt) and not hasattr(node, "body") and not hasattr(node, "cases"):
                for row in range(node.lineno, (node.end_lineno or 0) + 1):
                    rows.setdefault(row, []).append(node)
    return rows


def own_line_statement(at: Site) -> ast.stmt | None:
    """The simple statement around a site, if it has its lines to itself."""
    module = at.module
    assert module.tree
    rows = module.memo(_statements_by_row, module.tree)
    found = rows.get(at.line, [])
    if len(found) != 1 or len(rows[found[0].end_lineno or 0]) != 1:
        return None
    return None if module.lines[found[0].lineno - 1][: found[0].col_offset].strip() else found[0]


def may_stop_early(loop: Site) -> bool:
    """Whether the site is a `for` whose body has a `break` or a `return`."""
    node = loop.node
    return isinstance(node, ast.For) and any(
        isinstance(each, (ast.Break, ast.Return)) for each in statements_in(node.body)
    )


def insert_line(at: Site, code: str, *, after: bool = False) -> Edit | None:
    """A new statement before or after the one that holds `at`, indented like it."""
    statement = own_line_statement(at)
    if statement is None:
        return None
    lines = at.module.lines
    indent = lines[statement.lineno - 1][: statement.col_offset]
    if not after:
        return Edit(statement.lineno, 1, statement.lineno, 1, f"{indent}{code}\n")
    row = statement.end_lineno or statement.lineno
    end = len(lines[row - 1]) + 1
    return Edit(row, end, row, end, f"\n{indent}{code}")


def replace(at: Site, node: ast.AST | None, code: str) -> Edit | None:
    """Replace an expression of the site's module."""
    return Edit(*at.module.span(node), code) if node else None


def source_of(at: Site, node: ast.AST) -> str:
    """An expression exactly as it was written."""
    row, column, end_row, end_column = at.module.span(node)
    lines = at.module.lines[row - 1 : end_row]
    lines[-1] = lines[-1][: end_column - 1]
    lines[0] = lines[0][column - 1 :]
    return "\n".join(lines)


def make_fix(message: str, *edits: Edit | None, safe: bool = False) -> Fix | None:
    """A fix, if every edit could be built."""
    built = tuple(edit for edit in edits if edit)
    return Fix(message, built, safe) if built and len(built) == len(edits) else None


def swap_arguments(at: Site, one: ast.expr, other: ast.expr) -> Fix | None:
    return make_fix(
        "Swap the arguments", replace(at, one, source_of(at, other)), replace(at, other, source_of(at, one))
    )
