"""A marimo notebook as the program that marimo runs.

The file holds each cell as a function under `@app.cell`, whose parameters are the names that it reads from
other cells. marimo never calls these functions: it runs their bodies in one namespace, each after the cells
that it reads from.
"""

from __future__ import annotations

import ast
import copy
import heapq
from collections import defaultdict

from flake8_mlbugs.source.bindings import statements_in, targets_of
from flake8_mlbugs.source.modules import SourceModule

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef


def as_marimo_runs_it(module: SourceModule) -> SourceModule:
    """The module itself, unless it is a marimo notebook. Statements keep their places in the file."""
    app = _app_name(module.tree) if "marimo" in module.source and module.tree else None
    if app is None or module.tree is None:
        return module
    head: list[ast.stmt] = []
    cells: list[_Function] = []
    for node in module.tree.body:
        if isinstance(node, ast.With | ast.AsyncWith) and _member(app, node.items[0].context_expr) == "setup":
            head += node.body
        elif isinstance(node, _Function) and _is_running_cell(app, node):
            cells.append(node)
        elif isinstance(node, _Definition):
            plain = copy.copy(node)
            plain.decorator_list = [each for each in node.decorator_list if not _member(app, each)]
            head.append(plain)
        else:
            head.append(node)
    program = SourceModule(module.path, module.source)
    program.tree = ast.Module([*head, *(each for cell in _in_order(cells) for each in _code_of(cell))], [])
    program.cell_starts = frozenset((each.lineno, each.col_offset) for one in cells for each in one.body)
    return program


def _app_name(tree: ast.Module) -> str | None:
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(ast.Name("marimo" | "mo"), "App"))):
                return name
    return None


def _member(app: str, node: ast.expr) -> str | None:
    """`cell`, for `app.cell` and `app.cell(hide_code=True)`."""
    match node:
        case ast.Attribute(ast.Name(owner), name) | ast.Call(ast.Attribute(ast.Name(owner), name)):
            return name if owner == app else None
    return None


def _is_running_cell(app: str, node: _Function) -> bool:
    """Other cells stay functions, which are checked alone or skipped as tests."""
    if [_member(app, each) for each in node.decorator_list] != ["cell"] or node.name.startswith("test_"):
        return False
    options: list[ast.keyword] = getattr(node.decorator_list[0], "keywords", [])
    if any(each.arg == "disabled" and getattr(each.value, "value", True) for each in options):
        return False
    return not any(isinstance(each, ast.Return) for each in statements_in(_code_of(node)))


def _code_of(cell: _Function) -> list[ast.stmt]:
    return cell.body[:-1] if isinstance(cell.body[-1], ast.Return) else cell.body


def _names_defined(cell: _Function) -> set[str]:
    names = set()
    for node in statements_in(cell.body):
        if isinstance(node, _Definition):
            names.add(node.name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names.update(each.asname or each.name.partition(".")[0] for each in node.names)
        else:
            names.update(each.id for each in targets_of(node) if isinstance(each, ast.Name))
    return names


def _in_order(cells: list[_Function]) -> list[_Function]:
    """The file's order, as far as the names allow. Cells in a cycle, which marimo refuses, come last."""
    home = {name: number for number, cell in enumerate(cells) for name in _names_defined(cell)}
    needs = [
        {home[each.arg] for each in cell.args.args if each.arg in home} - {number}
        for number, cell in enumerate(cells)
    ]
    readers = defaultdict(list)
    for number, needed in enumerate(needs):
        for each in needed:
            readers[each].append(number)
    ready = [number for number, needed in enumerate(needs) if not needed]
    ordered = []
    while ready:
        ordered.append(cells[number := heapq.heappop(ready)])
        for reader in readers[number]:
            needs[reader].remove(number)
            if not needs[reader]:
                heapq.heappush(ready, reader)
    return ordered + [cell for cell, needed in zip(cells, needs, strict=True) if needed]
