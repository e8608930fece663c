"""Fixes of how text is tokenised, and of tests of token ids."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits


def leave_out_special_tokens(program: Program, tokenize: Call) -> Fix | None:
    return _set(program, tokenize, "add_special_tokens", "False")


def open_the_reply(program: Program, template: Call) -> Fix | None:
    """Not in a helper, which may also format the texts for training."""
    runs = [each for each in program.calls(template.op) if each.node is template.node]
    return _set(program, template, "add_generation_prompt", "True") if len(runs) == 1 else None


def _set(program: Program, call: Call, name: str, code: str) -> Fix | None:
    if call.module is not program.module:
        return None
    return edits.make_fix(f"Pass `{name}={code}`", edits.set_argument(call, name, code))


def compare_with_none(program: Program, token: Site, within: Call | None) -> Fix | None:
    """`within` is the `or`, `and` or `not` that takes the id's truth."""
    if token.module is not program.module or isinstance(token.node, ast.Call):
        return None
    written, whole = edits.source_of(token, token.node), within.node if within else None
    if whole is None:
        edit = edits.replace(token, token.node, f"{written} is not None")
    elif isinstance(whole, ast.UnaryOp):
        edit = edits.replace(token, whole, f"{written} is None")
    elif isinstance(whole, ast.BoolOp) and _is_assigned_default(token, whole):
        other = edits.operand(token, whole.values[1])
        edit = edits.replace(token, whole, f"{other} if {written} is None else {written}")
    else:
        return None
    return edits.make_fix("Compare with None", edit)


def _is_assigned_default(token: Site, whole: ast.BoolOp) -> bool:
    """`x = token or other`, where a conditional expression needs no brackets."""
    statement = edits.own_line_statement(token)
    is_default = isinstance(whole.op, ast.Or) and whole.values[:-1] == [token.node]
    return is_default and getattr(statement, "value", None) is whole
