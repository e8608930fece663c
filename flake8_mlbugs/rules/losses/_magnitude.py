"""How large the numbers in a tensor can get."""

from __future__ import annotations

from math import inf

from flake8_mlbugs.domain import ops
from flake8_mlbugs.queries.values import Call, Value, constant, second_operand, unwrapped
from flake8_mlbugs.rules.losses._scales import RESHAPES

_SAME_SIZE = RESHAPES | {ops.NEG, ops.GETITEM, ops.DETACH, ops.ATTRIBUTE, ops.EXPAND, ops.GATHER}
_AT_MOST_ONE = frozenset(
    {ops.TANH, ops.SIGMOID, ops.SOFTMAX, ops.COSINE_SIMILARITY, ops.NORMALIZE, ops.SIN, ops.COS}
)
_MAX_DEPTH = 6


def magnitude(value: Value, depth: int = _MAX_DEPTH) -> float:
    """A bound on the absolute values, or infinity. A setting that scales them is taken to be harmless."""
    value = unwrapped(value, _SAME_SIZE)
    call = value.origin
    if call is None or not depth:
        return inf
    if call.op in _AT_MOST_ONE or _has_unit_length(value):
        return 1
    if call.op == ops.CLAMP or call.name.lower().endswith("hardtanh"):
        return _clamped(call)
    if len(call.args) != 2:
        return inf
    left, right = call.args
    if call.op == ops.MATMUL:
        return 1 if _has_unit_length(left) and _has_unit_length(right) else inf
    if call.op == ops.MUL and _factor(left) is not None:
        left, right = right, left
    factor = _factor(right) if call.op in (ops.MUL, ops.DIV) else None
    if not factor:
        return inf
    return magnitude(left, depth - 1) * (factor if call.op == ops.MUL else 1 / factor)


def _factor(value: Value) -> float | None:
    number = constant(value)
    if isinstance(number, (int, float)):
        return abs(number)
    return 1 if value.op in (None, ops.ATTRIBUTE) and not value.types else None


def _has_unit_length(value: Value) -> bool:
    call = unwrapped(value, _SAME_SIZE).origin
    if call and call.op == ops.DIV:
        return unwrapped(second_operand(call), RESHAPES | {ops.CLAMP, ops.ADD}).op == ops.NORM
    return bool(call and call.op == ops.NORMALIZE)


def _clamped(call: Call) -> float:
    if call.op != ops.CLAMP:
        return 1
    ends = call["min"], call["max"]
    return max((_factor(each) or 1) if each and constant(each, 0) is not None else inf for each in ends)
