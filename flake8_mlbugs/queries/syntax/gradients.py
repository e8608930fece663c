"""What an expression does with the `.grad` that it reads."""

from __future__ import annotations

import ast
from enum import Enum, auto

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.queries.syntax.statements import parent_of
from flake8_mlbugs.source.syntax import called_name

_VIEWS = frozenset({"data", "detach", "float", "cpu", "flatten", "abs", "to", "pow", "square"})
_MEASURES = frozenset({"norm", "vector_norm", "isnan", "isinf", "isfinite", "mean", "sum", "max", "min"})
_ADJUSTMENTS = frozenset({"clamp_", "clip_", "mul_", "div_", "nan_to_num_", "masked_fill_", "all_reduce"})
_METADATA = frozenset({"shape", "dtype", "device", "is_sparse", "numel", "size"})


class Handling(Enum):
    LEFT = auto()
    """It is tested, or scaled, clipped or averaged in place: no gradient is made, and none is used."""
    MEASURED = auto()
    """It goes straight into a norm or the like."""
    OTHER = auto()


def handling_of(read: Site) -> Handling:
    node = read.node
    while True:
        match parent := parent_of(read.module, node):
            case ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                return Handling.LEFT
            case ast.AugAssign(target=target, op=ast.Mult() | ast.Div()) if target is node:
                return Handling.LEFT
            case ast.Assign(targets=[target]) if target is node or _is_a_gradient(target, read.node):
                return Handling.LEFT
            case ast.Attribute(attr=name) if name in _VIEWS:
                node = parent
            case ast.Attribute(attr=name):
                return _by_name(name)
            case ast.Call(func=callee) if callee is node:
                node = parent
            case ast.BinOp(op=ast.Pow() | ast.Mult() | ast.Div()) | ast.keyword():
                node = parent
            case ast.Call():
                return _by_name(called_name(parent))
            case _:
                return Handling.OTHER


def _is_a_gradient(target: ast.expr, read: ast.AST) -> bool:
    """Whether the target of an assignment is the gradient that was read, or a part of it."""
    return ast.unparse(target).startswith(ast.unparse(read))


def _by_name(name: str) -> Handling:
    if name in _ADJUSTMENTS or name in _METADATA:
        return Handling.LEFT
    return Handling.MEASURED if name in _MEASURES else Handling.OTHER
