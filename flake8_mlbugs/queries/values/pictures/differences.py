"""Differences of pictures that wrap around."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS, second_operand
from flake8_mlbugs.core.values.kinds import Value, constant
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.pictures.facts import Element, Form, Picture
from flake8_mlbugs.queries.values.pictures.sources import may_hold_bytes
from flake8_mlbugs.queries.values.pictures.trace import histories
from flake8_mlbugs.queries.values.users import descendants, users_of

_PASSING = frozenset(
    {ops.CAST, ops.TENSOR, ops.TO, ops.COPY, ops.RESHAPE, ops.FLATTEN, ops.GETITEM, ops.DIV}
    | {Op("numpy.float32"), Op("numpy.float64")}
)
_MEASURES = frozenset(
    {ops.POW, ops.SQUARE, ops.ABS, ops.POINTWISE, ops.MUL, ops.MEAN, ops.SUM, ops.NORM, ops.STD, ops.VAR}
    | {Op("numpy.average"), Op("numpy.fabs")}
)
_REDUCTIONS = frozenset({ops.SUM, ops.MEAN, ops.MAX, ops.ITEM})


class Wraparound(NamedTuple):
    at: Call
    measure: Call
    operand: Picture


def wraparounds(program: Program) -> Iterator[Wraparound]:
    """The differences of two `uint8` pictures whose size is then measured."""
    for call in program.calls(ops.SUB) if may_hold_bytes(program) else ():
        one, other = call.first, second_operand(call)
        first = _as_bytes(program, one, call)
        second = _as_bytes(program, other, call) if first else None
        # Masks of 0 and 1 are subtracted to cut one out of the other, and 255 squared wraps back to 1.
        if first and second and not (first.is_binary and second.is_binary):
            for use in descendants(program, call, _PASSING | _MEASURES, _PASSING):
                if _measures(use) and not _is_only_tested_for_zero(program, use):
                    yield Wraparound(call, use, first)
                    break


def _as_bytes(program: Program, value: Value, at: Call) -> Picture | None:
    found = histories(program, value, at)
    are_bytes = all(each.element is Element.BYTE and each.form is Form.ARRAY for each in found)
    return found[0] if found and are_bytes else None


def _measures(use: Call) -> bool:
    return use.op in _MEASURES and (use.op != ops.MUL or use.first is second_operand(use))


def _is_only_tested_for_zero(program: Program, use: Call) -> bool:
    """Equal pictures still give 0."""
    totals = [use, *descendants(program, use, _REDUCTIONS, _REDUCTIONS)]
    tests = [test for each in totals for test in users_of(program, each.result, COMPARISONS)]
    is_for_zero = all(0 in map(constant, each.args) for each in tests)
    return bool(tests) and is_for_zero and not any(each.result and each.result.names for each in totals)
