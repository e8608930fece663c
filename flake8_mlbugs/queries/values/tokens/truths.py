"""Where Python takes the truth of a token's id."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Value,
    constant,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    Tested,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tokens.families import families_of
from flake8_mlbugs.queries.values.tokens.tokenizers import specials

_KINDS = ("pad", "eos", "bos", "unk")
_SPELLINGS = tuple(f"{each}_token_id" for each in _KINDS)


class TruthTaken(NamedTuple):
    at: Site
    """Its node is the id as it is written."""
    token: str
    """Such as "pad" or "eos"."""
    within: Call | None
    """The `or`, `and` or `not`; None for a test of the id alone."""


def truths_taken(program: Program) -> Iterator[TruthTaken]:
    """Of ids that may be 0, in the checked file."""
    if not any(each in program.module.source for each in _SPELLINGS):
        return
    tested = {each.value: each.at for each in program.events(Tested)}
    for note in program.events(Tested):
        if token := _token(program, note.value, note.at):
            yield TruthTaken(note.at, token, None)
    for call in program.calls(ops.OR, ops.AND, ops.NOT):
        written = (
            [call.node.operand] if isinstance(call.node, ast.UnaryOp) else getattr(call.node, "values", [])
        )
        operands = list(zip(call.args, written, strict=True)) if len(written) == len(call.args) else []
        if call.op != ops.NOT and call.result not in tested:
            # The last is only passed on, and `pad or 0` gives 0 for 0.
            operands = [] if call.op == ops.OR and constant(call.args[1], UNKNOWN) == 0 else operands[:-1]
        for value, node in operands:
            if token := _token(program, value, call.on(node)):
                yield TruthTaken(call.on(node), token, call)


def _token(program: Program, value: Value, at: Site) -> str | None:
    if not isinstance(at.node, ast.Name | ast.Attribute | ast.Call):
        return None
    for each in value.options():
        if isinstance(each, Attribute) and each.name in _SPELLINGS:
            (token,) = specials(each)
            families = families_of(program, each.owner)
            if any(
                guard.test is None and guard.truth and token in specials(guard.value) for guard in at.guards
            ):
                continue  # the token is known to be missing
            if not families or any(family and token in family.zero for family in families):
                return token
    return None
