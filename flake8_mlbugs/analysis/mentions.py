"""What a piece of syntax mentions, for questions that a run cannot answer: it shows one path's reads only."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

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
