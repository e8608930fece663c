"""Fixes for how layers, arguments and options are written."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.queries.syntax.statements import bindings_of
from flake8_mlbugs.source.syntax import mentions


def build_each(at: Site) -> Fix | None:
    """`[Layer()] * n` becomes a comprehension."""
    match at.node:
        case (
            ast.BinOp(left=ast.List(elts=[ast.Call() as layer]), right=count)
            | ast.BinOp(left=count, right=ast.List(elts=[ast.Call() as layer]))
        ) if not mentions(at.node, "_") and not bindings_of(at, "range"):
            code = f"[{edits.source_of(at, layer)} for _ in range({edits.source_of(at, count)})]"
            return edits.make_fix("Build a layer for each entry", edits.replace(at, at.node, code))
    return None


def name_the_argument(call: Call, argument: ast.expr, parameter: str) -> Fix | None:
    """Only the last positional argument can become a keyword and move no other."""
    row, column, *_ = call.module.span(argument)
    before = call.module.lines[row - 1][: column - 1].rstrip()
    written = getattr(call.node, "args", [argument])
    is_bracketed = before.endswith("(") and (len(written) > 1 or before[:-1].rstrip().endswith("("))
    if written[-1] is not argument or call.open_keywords or is_bracketed:
        return None
    code = f"{parameter}={edits.source_of(call, argument)}"
    return edits.make_fix(f"Pass it as `{parameter}`", edits.replace(call, argument, code))


def parse_yes_or_no(converter: Site) -> Fix | None:
    """The option keeps its form, so commands that pass `True` go on working."""
    code = 'lambda text: text.lower() in ("true", "yes", "1")'
    return edits.make_fix("Read the word", edits.replace(converter, converter.node, code))
