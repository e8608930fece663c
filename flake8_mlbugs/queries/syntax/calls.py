"""How a call is written."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.source.syntax import quote


def callee_text(call: Site, fallback: str) -> str:
    """`self.model`, for the call `self.model(x)`."""
    return quote(getattr(call.node, "func", None), fallback)


def argument_texts(call: Site) -> list[str]:
    """A call's arguments as they are written. One that is too long to quote is empty."""
    node = call.node
    written = [*node.args, *(each.value for each in node.keywords)] if isinstance(node, ast.Call) else []
    return [quote(each, "") for each in written]


def is_written_beside(call: Site, method: str) -> bool:
    """Whether the code round `x.f()` also has `x.method()` or `y.method(x)`, run or not."""
    receiver = getattr(getattr(call.node, "func", None), "value", None)
    around = call.invocations[0].function.node if call.invocations else call.module.tree
    if receiver is None or around is None:
        return False
    text = ast.unparse(receiver)
    return any(
        isinstance(each, ast.Call)
        and isinstance(each.func, ast.Attribute)
        and each.func.attr == method
        and text in map(ast.unparse, [each.func.value, *each.args])
        for each in ast.walk(around)
    )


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


def number_passed(call: Call, parameter: str, *, first: bool = False) -> tuple[Site, float] | None:
    """A literal other than 0 that is written as the argument; with `first`, also as the first by position."""
    written = getattr(call.node, "args", ()) if first else ()
    node = written[0] if written else call.node_of(parameter) if call[parameter] else None
    if (
        isinstance(node, ast.Constant)
        and isinstance(node.value, (int, float))
        and not isinstance(node.value, bool)
    ):
        return (call.on(node), node.value) if node.value else None
    return None


def is_comprehension(loop: Site) -> bool:
    return isinstance(loop.node, (ast.ListComp, ast.comprehension))


def has_comment(at: Site) -> bool:
    """On the site's lines, or alone on the line above. Only for a rule whose subject is the comment."""
    lines = at.module.lines
    last: int = getattr(at.node, "end_lineno", at.line)
    above = lines[at.line - 2].lstrip() if at.line > 1 else ""
    return above.startswith("#") or any("#" in line for line in lines[at.line - 1 : last])
