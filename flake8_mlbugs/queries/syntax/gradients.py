"""What an expression does with the `.grad` that it reads."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.queries.syntax.statements import parent_of
from flake8_mlbugs.source.syntax import called_name

_VIEWS = frozenset({"data", "detach", "float", "cpu", "flatten", "abs"})
_MEASURES = frozenset({"norm", "vector_norm", "isnan", "isinf", "isfinite", "mean", "sum", "max", "min"})


def is_only_measured(read: Site) -> bool:
    """It is compared with None, or goes straight into a norm or the like, so nothing can write to it."""
    node = read.node
    while True:
        match parent := parent_of(read.module, node):
            case ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                return True
            case ast.Attribute(attr=name) if name in _VIEWS:
                node = parent
            case ast.Attribute(attr=name):
                return name in _MEASURES
            case ast.Call(func=callee) if callee is node:
                node = parent
            case ast.Call():
                return called_name(parent) in _MEASURES
            case _:
                return False
