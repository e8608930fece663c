"""How large the numbers in a tensor can get."""

from __future__ import annotations

from math import inf

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors_through, inputs_of, second_operand, unwrapped
from flake8_mlbugs.core.values.kinds import Choice, Value, constant, exact_items
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.tensors import TEMPERATURE
from flake8_mlbugs.queries.autograd.objectives import RESHAPES

_SAME_SIZE = RESHAPES | {ops.NEG, ops.GETITEM, ops.DETACH, ops.ATTRIBUTE, ops.EXPAND, ops.GATHER}
_AT_MOST_ONE = frozenset(
    {ops.TANH, ops.SIGMOID, ops.SOFTMAX, ops.COSINE_SIMILARITY, ops.NORMALIZE, ops.SIN, ops.COS}
)
_BOUNDS = frozenset(
    {ops.MAX, ops.AMAX, ops.MIN, ops.CLAMP, ops.NORMALIZE, ops.COSINE_SIMILARITY, ops.TANH, ops.ABS}
    | {ops.LOG_SOFTMAX, ops.LOG, ops.ARANGE, ops.LINSPACE}
)
_ARITHMETIC = _SAME_SIZE | {ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.MATMUL, ops.UNPACK, ops.CAT, ops.ELEMENT}
_SCALING = frozenset({ops.NEG, ops.MUL, ops.DIV, ops.SUM, ops.MEAN})
_DISTANCES = frozenset({"cdist", "pdist", "norm", "square", "pairwise_distance"})
_SIGN = frozenset({ops.NEG})
EXP_LIMIT = 88
"""The exponent at which float32 overflows."""
SIGMOID_LIMIT = 16
"""The score at which `1 - sigmoid` is 0 in float32."""


def magnitude(value: Value) -> float:
    """A bound on the absolute values, or infinity. A setting that scales them is taken to be harmless."""
    scale = 1.0
    while call := (value := unwrapped(value, _SAME_SIZE)).origin:
        if call.op in _AT_MOST_ONE or _has_unit_length(value):
            return scale
        if call.op == ops.CLAMP or call.name.lower().endswith("hardtanh"):
            return scale * _clamped(call)
        if _is_a_cosine(call):
            return scale
        if len(call.args) != 2:
            break
        value, right = call.args
        if call.op == ops.MUL and _factor(value) is not None:
            value, right = right, value
        if call.op not in (ops.MUL, ops.DIV) or not (factor := _factor(right)):
            break
        scale *= factor if call.op == ops.MUL else 1 / factor
    return inf


def may_overflow(value: Value) -> bool:
    """Whether the value is the exponential of something that nothing in sight bounds."""
    if value.origin is None or value.op != ops.EXP:
        return False
    exponent = value.origin.first
    factors = inputs_of(exponent) if exponent.op in (ops.MUL, ops.DIV) else (exponent,)
    if any(unwrapped(each, _SIGN).op == ops.CLAMP or each.op == ops.SUB for each in factors):
        return False
    if (largest := magnitude(exponent)) < inf:
        return largest > EXP_LIMIT and not (exponent.origin and exponent.origin.name == "double")
    if _is_a_tempered_similarity(exponent) or _is_a_negated_distance(exponent):
        return False
    near = ancestors_through(exponent, _ARITHMETIC | {ops.WHERE})
    return not any((each.op or "").rpartition(".")[2] in _BOUNDS for each in near)


def _is_a_negated_distance(exponent: Value) -> bool:
    """As in a Gaussian kernel, whose exponent is never above 0."""
    near = list(ancestors_through(exponent, _SCALING))
    is_negated = any(each.op == ops.NEG or _is_negative(constant(each)) for each in near)
    return is_negated and any(map(_is_a_distance, near))


def _is_negative(number: object) -> bool:
    return isinstance(number, (int, float)) and number < 0


def _is_a_distance(value: Value) -> bool:
    if value.origin is None:
        return False
    if value.op == ops.POW:
        return constant(second_operand(value.origin)) == 2
    return value.origin.name.rpartition(".")[2] in _DISTANCES


def _compared_vectors(call: Call) -> list[Value]:
    """The two sides of an inner product, however it is spelled."""
    if call.op == ops.SUM and call.first.origin and call.first.op == ops.MUL:
        return call.first.origin.args
    if call.op == ops.EINSUM:
        return [each for given in call.args[1:] for each in exact_items(given) or (given,)]
    return call.args if call.op in (ops.MATMUL, ops.DOT) else []


def _is_a_cosine(call: Call) -> bool:
    sides = _compared_vectors(call)
    return len(sides) == 2 and all(map(_has_unit_length, sides))


def _is_a_tempered_similarity(exponent: Value) -> bool:
    """A contrastive loss is handed unit vectors. Only a layer's own output is known not to be one."""
    made = unwrapped(exponent, _SAME_SIZE).origin
    if made is None or made.op != ops.DIV:
        return False
    divisor = second_operand(made)
    if not hints.named(divisor, TEMPERATURE) and not 1 / EXP_LIMIT < (_factor(divisor) or 1) < 1:
        return False
    product = unwrapped(made.first, _SAME_SIZE).origin
    sides = _compared_vectors(product) if product else []
    return bool(sides) and all(unwrapped(each, _SAME_SIZE).op != ops.LINEAR for each in sides)


def _factor(value: Value) -> float | None:
    number = constant(value)
    if isinstance(number, (int, float)):
        return abs(number)
    return 1 if value.op in (None, ops.ATTRIBUTE) and not value.types else None


def _has_unit_length(value: Value) -> bool:
    value = unwrapped(value, _SAME_SIZE)
    if isinstance(value, Choice):
        tensors = value.without_constants()
        return bool(tensors) and all(_has_unit_length(each) for _, each in tensors)
    call = value.origin
    if call and call.op == ops.DIV:
        return unwrapped(second_operand(call), RESHAPES | {ops.CLAMP, ops.ADD}).op == ops.NORM
    return bool(call and call.op == ops.NORMALIZE)


def _clamped(call: Call) -> float:
    if call.op != ops.CLAMP:
        return 1
    ends = call["min"], call["max"]
    return max((_factor(each) or 1) if each and constant(each, 0) is not None else inf for each in ends)
