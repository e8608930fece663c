"""Which statements of a block bind which names, found without visiting expressions."""

from __future__ import annotations

import ast
from collections.abc import Iterable

STAR = "*"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_ASSIGNING = frozenset(
    {ast.Assign, ast.AugAssign, ast.AnnAssign, ast.For, ast.AsyncFor, ast.With, ast.AsyncWith}
)
_SIMPLE = frozenset(
    {ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return, ast.Raise, *_DEFINITIONS}
)


def statements_in(block: Iterable[ast.AST]) -> list[ast.AST]:
    """Every statement of a block and of the blocks nested in it, definitions not entered."""
    found = list(block)
    for node in found:
        if type(node) is ast.If:
            found += node.body + node.orelse
        elif type(node) not in _SIMPLE:
            for field in _BLOCKS:
                found += getattr(node, field, ())
    return found


def targets_of(node: ast.AST) -> list[ast.expr]:
    """The names, attributes and items that one statement assigns."""
    written: list[ast.expr]
    if isinstance(node, ast.Assign):
        written = node.targets
    elif isinstance(node, (ast.AugAssign, ast.For, ast.AsyncFor)):
        written = [node.target]
    elif isinstance(node, ast.AnnAssign):
        written = [node.target] if node.value else []
    elif isinstance(node, (ast.With, ast.AsyncWith)):
        written = [item.optional_vars for item in node.items if item.optional_vars]
    else:
        return []
    return _unnested(written)


def _unnested(written: list[ast.expr]) -> list[ast.expr]:
    targets: list[ast.expr] = []
    for target in written:
        if type(target) is ast.Tuple or type(target) is ast.List:
            targets += _unnested(target.elts)
        else:
            targets += _unnested([target.value]) if type(target) is ast.Starred else (target,)
    return targets


def assigned_in(node: ast.AST) -> list[ast.expr]:
    """The targets assigned anywhere in the body of a loop or function."""
    body = getattr(node, "body", None)
    targets: list[ast.expr] = []
    for statement in statements_in(body) if isinstance(body, list) else ():
        if type(statement) in _ASSIGNING:
            targets += targets_of(statement)
    return targets


def _root_name(node: ast.expr) -> str | None:
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _names_touched(node: ast.AST) -> Iterable[str | None]:
    if isinstance(node, _DEFINITIONS):
        return (node.name,)
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.Expr):
        called = node.value.func if isinstance(node.value, ast.Call) else None
        return (_root_name(called),) if isinstance(called, ast.Attribute) else ()
    return map(_root_name, targets_of(node))


def names_bound_by(top: ast.stmt) -> list[str]:
    """The names that a top-level statement binds, or whose methods it calls."""
    nodes = (top,) if type(top) in _SIMPLE else statements_in([top])
    return list(dict.fromkeys(name for node in nodes for name in _names_touched(node) if name))


def names_read_by(top: ast.stmt) -> list[str]:
    """The names that a plain assignment reads at once."""
    value = top.value if isinstance(top, (ast.Assign, ast.AnnAssign)) else None
    return [node.id for node in ast.walk(value) if isinstance(node, ast.Name)] if value else []


def binding_statements(owner: ast.Module | ast.ClassDef) -> dict[str, list[ast.stmt]]:
    """For each name, the top-level statements that bind it or call its methods; STAR for `import *`."""
    index: dict[str, list[ast.stmt]] = {}
    for top in owner.body:
        if isinstance(top, _DEFINITIONS):
            index.setdefault(top.name, []).append(top)
        elif not _is_main_guard(top):
            for name in names_bound_by(top):
                index.setdefault(name, []).append(top)
    return index


def decorated_by_own_functions(module: ast.Module) -> list[ast.stmt]:
    """The top-level definitions that have a function of the same module as a decorator."""
    own = {top.name for top in module.body if isinstance(top, ast.FunctionDef)}
    return [
        top
        for top in module.body
        if isinstance(top, _DEFINITIONS)
        and any(getattr(getattr(each, "func", each), "id", None) in own for each in top.decorator_list)
    ]


def _is_main_guard(node: ast.stmt) -> bool:
    return (
        isinstance(node, ast.If)
        and not node.orelse
        and isinstance(node.test, ast.Compare)
        and isinstance(node.test.ops[0], ast.Eq)
        and _root_name(node.test.left) == "__name__"
    )
