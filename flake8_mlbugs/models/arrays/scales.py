"""How operations set, keep or lose the scale of a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import refine
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Data, Value, constant, sequence_of
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.tensors import TEMPERATURE, Scale, Scaled

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_SETS = {
    ops.SOFTMAX: Scale.SOFTMAX,
    ops.LOG_SOFTMAX: Scale.LOG_SOFTMAX,
    ops.SIGMOID: Scale.SIGMOID,
    ops.LOG_SIGMOID: Scale.LOG_SIGMOID,
    ops.RELU: Scale.RELU,
    ops.TANH: Scale.TANH,
    ops.ARGMAX: Scale.LABELS,
    ops.LINEAR: Scale.LOGITS,
    ops.CONV: Scale.LOGITS,
    ops.CONV_TRANSPOSE: Scale.LOGITS,
}
_KEEPS = (
    *(ops.RESHAPE, ops.RESHAPE_AS, ops.FLATTEN, ops.UNFLATTEN, ops.SQUEEZE, ops.UNSQUEEZE),
    *(ops.TRANSPOSE, ops.PERMUTE, ops.EXPAND, ops.REPEAT, ops.GETITEM, ops.BATCH, ops.ELEMENT),
    *(ops.COPY, ops.CAST, ops.TO, ops.DETACH, ops.DATA, ops.NUMPY, ops.ITEM, ops.TOLIST, ops.TENSOR),
    *(ops.DROPOUT, ops.IDENTITY, ops.INTERPOLATE, ops.MOVEAXIS, ops.INDEX_SELECT, ops.TILE),
)
_LOGARITHMS = {Scale.SOFTMAX: Scale.LOG_SOFTMAX, Scale.SIGMOID: Scale.LOG_SIGMOID}
_EPSILON = 1e-3
_EXPONENTIALS = {log: plain for plain, log in _LOGARITHMS.items()}


@refine(*_SETS)
def _set(vm: Interpreter, call: Call, result: Data) -> None:
    result.scales = (Scaled(_SETS[call.op], call),)
    if call.is_method and not result.types and call.op in (ops.SOFTMAX, ops.LOG_SOFTMAX, ops.SIGMOID):
        result.types = (roles.TENSOR,)  # only tensors have these methods


@refine(*_KEEPS)
def _keep(vm: Interpreter, call: Call, result: Data) -> None:
    if scales := call.first.scales:
        result.scales = scales


@refine(ops.REARRANGE, ops.UNPACK, ops.ELEMENT)
def _keep_in_parts(vm: Interpreter, call: Call, result: Data) -> None:
    source = call.first
    if call.op != ops.REARRANGE and source.origin and source.op in (ops.CHUNK, ops.SPLIT, ops.UNBIND):
        result.scales = source.origin.first.scales
    elif source.scales and call.name.lower().endswith("rearrange"):
        result.scales = source.scales


def _only(value: Value, *kinds: Scale) -> tuple[Scaled, ...]:
    return tuple(each for each in value.scales if each.kind in kinds)


@refine(ops.POOL, ops.ADAPTIVE_POOL, ops.BATCH_NORM, ops.LAYER_NORM, ops.AMAX)
def _keep_logits(vm: Interpreter, call: Call, result: Data) -> None:
    if call.first.scales:
        result.scales = _only(call.first, Scale.LOGITS)


@refine(ops.MEAN)
def _average(vm: Interpreter, call: Call, result: Data) -> None:
    """The mean of an ensemble's distributions is a distribution."""
    if (source := call.first).scales:
        is_one = source.op == ops.STACK or _averages_over_steps(call)
        result.scales = _only(source, Scale.LOGITS, *([Scale.SOFTMAX] if is_one else []))


def _averages_over_steps(mean: Call) -> bool:
    """Over an axis ahead of the classes, for a softmax over the last one."""
    made = mean.first.origin
    return bool(made and made.op == ops.SOFTMAX and made.const("dim") == -1 and mean.const("axis") in (0, 1))


@refine(ops.MASKED_FILL, ops.GATHER)
def _pick(vm: Interpreter, call: Call, result: Data) -> None:
    if call.first.scales:
        result.scales = _only(call.first, Scale.SOFTMAX, Scale.SIGMOID)


@refine(ops.CLAMP)
def _clamp(vm: Interpreter, call: Call, result: Data) -> None:
    if call.first.scales:
        result.scales = _only(call.first, Scale.SOFTMAX)


@refine(ops.LOG, ops.EXP)
def _convert(vm: Interpreter, call: Call, result: Data) -> None:
    table = _LOGARITHMS if call.op == ops.LOG else _EXPONENTIALS
    if scales := call.first.scales:
        result.scales = tuple(
            Scaled(table[each.kind], call, each.guards) for each in scales if each.kind in table
        )


@refine(ops.CAT, ops.STACK)
def _combine(vm: Interpreter, call: Call, result: Data) -> None:
    sequence = sequence_of(call.first)
    parts = list(sequence.flattened()) if sequence else []
    if parts and parts[0].scale and all(each.scale is parts[0].scale for each in parts):
        result.scales = parts[0].scales


@refine(ops.ADD)
def _add(vm: Interpreter, call: Call, result: Data) -> None:
    if len(call.args) != 2:
        return
    left, right = call.args
    if (mixed := _share_of_softmax(left)) and _share_of_softmax(right):
        result.scales = mixed
    elif not left.scales:
        return
    elif left.scale is right.scale is Scale.LOGITS:
        result.scales = left.scales
    elif isinstance(number := constant(right), float) and 0 < number < _EPSILON:
        result.scales = _only(left, Scale.SOFTMAX)


def _share_of_softmax(value: Value) -> tuple[Scaled, ...]:
    """The scale of a softmax, which may have a weight below 1 as in an ensemble."""
    if value.origin and value.origin.op == ops.MUL and len(factors := value.origin.args) == 2:
        for part, weight in (factors, factors[::-1]):
            if part.scales and isinstance(share := constant(weight), float) and 0 < share < 1:
                value = part
    return value.scales if value.scales and value.scale is Scale.SOFTMAX else ()


@refine(ops.SUB)
def _subtract(vm: Interpreter, call: Call, result: Data) -> None:
    if call.first.scales and call.first.scale is call.args[-1].scale is Scale.LOGITS:
        result.scales = call.first.scales


@refine(ops.MUL)
def _multiply(vm: Interpreter, call: Call, result: Data) -> None:
    if len(call.args) == 2:
        for scores, factor in (call.args, call.args[::-1]):
            if scores.scale is Scale.LOGITS and isinstance(factor, Const):
                result.scales = scores.scales


@refine(ops.DIV)
def _divide(vm: Interpreter, call: Call, result: Data) -> None:
    if len(call.args) != 2:
        return
    top, bottom = call.args
    if (top.scale is Scale.LOGITS and (isinstance(bottom, Const) or hints.named(bottom, TEMPERATURE))) or (
        top.scale is Scale.SOFTMAX and top.op == ops.ADD and constant(bottom) in (2, 3, 4, 5)
    ):
        result.scales = top.scales
    elif (
        top.op == ops.EXP
        and bottom.origin
        and bottom.op == ops.SUM
        and _same_exponential(bottom.origin.first, top)
    ):
        result.scales = (Scaled(Scale.SOFTMAX, call),)
    elif constant(top) == 1 and bottom.origin and bottom.op == ops.ADD:
        terms = bottom.origin.args
        if any(constant(each) == 1 for each in terms) and any(each.op == ops.EXP for each in terms):
            result.scales = (Scaled(Scale.SIGMOID, call),)


def _same_exponential(one: Value, other: Value) -> bool:
    return one is other or bool(
        one.origin and other.origin and one.op == ops.EXP and one.origin.first is other.origin.first
    )
