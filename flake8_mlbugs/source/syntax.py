"""What a piece of syntax mentions, for questions that a run cannot answer: it shows one path's reads only."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from flake8_mlbugs.source.bindings import statements_in
from flake8_mlbugs.source.modules import SourceModule

_MAX_QUOTE = 40
_LEAVES = (ast.Name, ast.Constant)
_NO_SYNTAX = (ast.expr_context, ast.operator, ast.cmpop)


def nodes_in(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """As `ast.walk`, several times faster: it leaves out contexts and most operators."""
    queue = list(roots)
    for node in queue:
        yield node
        if type(node) is ast.Attribute:
            queue.append(node.value)
        elif type(node) not in _LEAVES:
            for field in node._fields:
                child = getattr(node, field, None)
                if type(child) is list:
                    queue += [each for each in child if isinstance(each, ast.AST)]
                elif isinstance(child, ast.AST) and not isinstance(child, _NO_SYNTAX):
                    queue.append(child)


def mentions(root: ast.AST, *names: str) -> bool:
    """Whether one of these variables is read or written."""
    return any(type(node) is ast.Name and node.id in names for node in nodes_in((root,)))


def last_name(node: ast.expr) -> str:
    """`step`, for `step` and for `self.optimizer.step`; empty for other expressions."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def called_name(node: ast.AST) -> str:
    """`step`, for `env.step(action)` and `step(action)`; empty if the node is no such call."""
    func = getattr(node, "func", None)
    name: str = getattr(func, "attr", None) or getattr(func, "id", "")
    return name


def is_read(scope: ast.AST | None, name: str, apart_from: range = range(0)) -> bool:
    """Whether a function or module reads a variable, on a line outside `apart_from`."""
    return any(
        type(node) is ast.Name
        and node.id == name
        and type(node.ctx) is ast.Load
        and node.lineno not in apart_from
        for node in nodes_in((scope,) if scope else ())
    )


def spells(module: SourceModule, *names: str) -> bool:
    """Whether the module's code, comments aside, has one of these names. ".eval(" is a method's call."""
    return any(
        name.strip(".(") in module.source and name in module.memo(_spelled_names, module) for name in names
    )


def _spelled_names(module: SourceModule) -> set[str]:
    names = set()
    for node in nodes_in([module.tree] if module.tree else ()):
        if type(node) is ast.Call and type(node.func) is ast.Attribute:
            names.add(f".{node.func.attr}(")
        else:
            names.add(getattr(node, "id", "") or getattr(node, "attr", ""))
    return names


def imports(module: SourceModule, name: str) -> bool:
    """Whether some import of the module, in any block, has this name as a part: `nnx`, `tensorflow`."""
    return name in module.source and name in module.memo(_imported_names, module)


def _imported_names(module: SourceModule) -> set[str]:
    names: set[str] = set()
    blocks = [module.tree.body] if module.tree else []
    for block in blocks:
        for node in statements_in(block):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                for dotted in (getattr(node, "module", None) or "", *(each.name for each in node.names)):
                    names.update(dotted.split("."))
            elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                blocks.append(node.body)
    return names


def quote(node: ast.AST | None, fallback: str) -> str:
    """The user's own short spelling of an expression, for a message."""
    if node is None or getattr(node, "end_lineno", 0) != getattr(node, "lineno", 1):
        return fallback
    if getattr(node, "end_col_offset", 0) - getattr(node, "col_offset", 0) > _MAX_QUOTE:
        return fallback
    text = ast.unparse(node)
    return text if text.isprintable() else fallback
