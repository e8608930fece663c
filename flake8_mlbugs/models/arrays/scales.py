"""How operations set, keep or lose the scale of a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import refine
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Data, Value, constant, sequence_of
from flake8_mlbugs.domain import hints, roles
from flake8_mlbugs.domain.tensors import TEMPERATURE, Scale, Scaled

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_SETS = {
    "softmax": Scale.SOFTMAX,
    "log_softmax": Scale.LOG_SOFTMAX,
    "sigmoid": Scale.SIGMOID,
    "log_sigmoid": Scale.LOG_SIGMOID,
    "relu": Scale.RELU,
    "tanh": Scale.TANH,
    "argmax": Scale.LABELS,
    "linear": Scale.LOGITS,
    "conv": Scale.LOGITS,
    "conv_transpose": Scale.LOGITS,
}
_KEEPS = (
    "reshape reshape_as flatten unflatten squeeze unsqueeze transpose permute expand repeat getitem batch "
    "element copy cast to detach data numpy item tolist tensor dropout identity interpolate "
    "moveaxis index_select tile"
)
_LOGARITHMS = {Scale.SOFTMAX: Scale.LOG_SOFTMAX, Scale.SIGMOID: Scale.LOG_SIGMOID}
_EPSILON = 1e-3
_EXPONENTIALS = {log: plain for plain, log in _LOGARITHMS.items()}


@refine(list(_SETS))
def _set(vm: Interpreter, call: Call, result: Data) -> None:
    result.scales = (Scaled(_SETS[call.op], call),)
    if call.is_method and not result.types and call.op in ("softmax", "log_softmax", "sigmoid"):
        result.types = (roles.TENSOR,)  # only tensors have these methods


@refine(_KEEPS)
def _keep(vm: Interpreter, call: Call, result: Data) -> None:
    if scales := call.first.scales:
        result.scales = scales


@refine("rearrange unpack")
def _keep_in_parts(vm: Interpreter, call: Call, result: Data) -> None:
    source = call.first
    if call.op == "unpack" and source.origin and source.op in ("chunk", "split", "unbind"):
        result.scales = source.origin.first.scales
    elif source.scales and call.name.lower().endswith("rearrange"):
        result.scales = source.scales


def _only(value: Value, *kinds: Scale) -> tuple[Scaled, ...]:
    return tuple(each for each in value.scales if each.kind in kinds)


@refine("pool adaptive_pool batch_norm layer_norm amax")
def _keep_logits(vm: Interpreter, call: Call, result: Data) -> None:
    if call.first.scales:
        result.scales = _only(call.first, Scale.LOGITS)


@refine("mean")
def _average(vm: Interpreter, call: Call, result: Data) -> None:
    """The mean of an ensemble's distributions is a distribution."""
    if (source := call.first).scales:
        result.scales = _only(source, Scale.LOGITS, *([Scale.SOFTMAX] if source.op == "stack" else []))


@refine("clamp")
def _clamp(vm: Interpreter, call: Call, result: Data) -> None:
    if call.first.scales:
        result.scales = _only(call.first, Scale.SOFTMAX)


@refine("log exp")
def _convert(vm: Interpreter, call: Call, result: Data) -> None:
    table = _LOGARITHMS if call.op == "log" else _EXPONENTIALS
    if scales := call.first.scales:
        result.scales = tuple(
            Scaled(table[each.kind], call, each.guards) for each in scales if each.kind in table
        )


@refine("cat stack")
def _combine(vm: Interpreter, call: Call, result: Data) -> None:
    sequence = sequence_of(call.first)
    parts = list(sequence.flattened()) if sequence else []
    if parts and parts[0].scale and all(each.scale is parts[0].scale for each in parts):
        result.scales = parts[0].scales


@refine("add")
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
    if value.origin and value.origin.op == "mul" and len(factors := value.origin.args) == 2:
        for part, weight in (factors, factors[::-1]):
            if part.scales and isinstance(share := constant(weight), float) and 0 < share < 1:
                value = part
    return value.scales if value.scales and value.scale is Scale.SOFTMAX else ()


@refine("sub")
def _subtract(vm: Interpreter, call: Call, result: Data) -> None:
    if call.first.scales and call.first.scale is call.args[-1].scale is Scale.LOGITS:
        result.scales = call.first.scales


@refine("mul")
def _multiply(vm: Interpreter, call: Call, result: Data) -> None:
    if len(call.args) == 2:
        for scores, factor in (call.args, call.args[::-1]):
            if scores.scale is Scale.LOGITS and isinstance(factor, Const):
                result.scales = scores.scales


@refine("div")
def _divide(vm: Interpreter, call: Call, result: Data) -> None:
    if len(call.args) != 2:
        return
    top, bottom = call.args
    if (top.scale is Scale.LOGITS and (isinstance(bottom, Const) or hints.named(bottom, TEMPERATURE))) or (
        top.scale is Scale.SOFTMAX and top.op == "add" and constant(bottom) in (2, 3, 4, 5)
    ):
        result.scales = top.scales
    elif (
        top.op == "exp"
        and bottom.origin
        and bottom.op == "sum"
        and _same_exponential(bottom.origin.first, top)
    ):
        result.scales = (Scaled(Scale.SOFTMAX, call),)
    elif constant(top) == 1 and bottom.origin and bottom.op == "add":
        terms = bottom.origin.args
        if any(constant(each) == 1 for each in terms) and any(each.op == "exp" for each in terms):
            result.scales = (Scaled(Scale.SIGMOID, call),)


def _same_exponential(one: Value, other: Value) -> bool:
    return one is other or bool(
        one.origin and other.origin and one.op == "exp" and one.origin.first is other.origin.first
    )
