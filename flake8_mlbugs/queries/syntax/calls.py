"""How a call is written."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.source.syntax import quote


def callee_text(call: Site, fallback: str) -> str:
    """`self.model`, for the call `self.model(x)`."""
    return quote(getattr(call.node, "func", None), fallback)


def is_passed_by_variable(call: Call, parameter: str) -> bool:
    return isinstance(call.node_of(parameter), ast.Name)


def at_method(call: Call) -> Site:
    """In a chain of calls over several lines, the method's own name."""
    func = getattr(call.node, "func", None)
    if not isinstance(func, ast.Attribute) or func.end_lineno is None or func.end_lineno == func.lineno:
        return call
    end, row = func.end_col_offset or 0, func.end_lineno
    return call.on(
        ast.Name(func.attr, lineno=row, end_lineno=row, col_offset=end - len(func.attr), end_col_offset=end)
    )
