"""Operations along an axis: reductions, softmax, sorting."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.kinds import Data, Value, sequence_of
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AxisCompared
from flake8_mlbugs.domain.roles import TENSOR
from flake8_mlbugs.domain.tensors import Axis, Role, Shape
from flake8_mlbugs.models.shapes.elementwise import broadcast_values, unless_widened
from flake8_mlbugs.models.shapes.extents import size_of
from flake8_mlbugs.models.shapes.transfer import (
    NUMPY,
    PANDAS,
    TENSORFLOW,
    TORCH,
    infers,
    is_absent,
    library_of,
    place_of,
    set_parts,
    shape_of,
    whole_numbers,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

REDUCTIONS = (
    *(ops.SUM, ops.MEAN, ops.PROD, ops.MAX, ops.MIN, ops.STD, ops.VAR, ops.MEDIAN, ops.ANY, ops.ALL),
    *(ops.ARGMAX, ops.ARGMIN, ops.AMAX, ops.LOGSUMEXP, ops.NORM),
)
_PICKS = (ops.MAX, ops.MIN, ops.ARGMAX, ops.ARGMIN)


@infers(*REDUCTIONS)
def _reduce(vm: Interpreter, call: Call) -> Shape | None:
    library, axis = library_of(call), call["axis"]
    if library == PANDAS:
        return None
    gives_pair = call.op in (ops.MAX, ops.MIN, ops.MEDIAN) and not is_absent(axis)
    if gives_pair and library == TORCH and (other := _second_tensor(call)):
        return broadcast_values(vm, call, [call.first, other])
    shape, keep = shape_of(call.first), _keeps_axes(call, library)
    if keep is UNKNOWN or "other" in call.keywords or _has_further_array(call):
        return None
    if is_absent(axis):
        if library == TENSORFLOW and call.op.startswith("arg"):
            return None
        if keep:
            return shape and Shape(
                [Axis(1, Role.KEPT, call) for _ in shape.axes], shape.open, call, shape.guessed
            )
        return Shape((), False, call) if library or shape else None
    axes = whole_numbers(axis)
    result = _along(vm, call, shape, axes, bool(keep)) if axes else None
    if gives_pair and library != NUMPY and library != TENSORFLOW:
        if result and library == TORCH:
            set_parts(call, [result, result])
        return None
    return result


def _has_further_array(call: Call) -> bool:
    """Masks, weights, starting values and corrections broadcast, with the input or with the result."""
    if not is_absent(call.keywords.get("where")) or not is_absent(call.keywords.get("b")):
        return True
    known = [call.first, call["axis"]]
    further = (each for each in call.inputs if each not in known)
    return any(sequence_of(each) or (each.shape and each.shape.rank != 0) for each in further)


def _second_tensor(call: Call) -> Value | None:
    """`torch.max(a, b)` compares two tensors."""
    other = call.args[1] if len(call.args) == 2 else None
    return other if isinstance(other, Data) and (other.shape or TENSOR in other.types) else None


def _keeps_axes(call: Call, library: str | None) -> object:
    if call.op != ops.NORM and len(call.args) > 2:
        third = call.args[2]
        takes_another = call.op in _PICKS[2:] if library == TENSORFLOW else call.op in (ops.STD, ops.VAR)
        if library == NUMPY or takes_another:
            return call.const("keepdim", False) if len(call.args) == 3 else UNKNOWN
        return getattr(third, "value", UNKNOWN)
    return call.const("keepdim", False)


def _along(vm: Interpreter, call: Call, shape: Shape | None, axes: list[int], keep: bool) -> Shape | None:
    if shape is None or (shape.open and min(axes) >= 0):
        return _along_unseen(vm, call, shape, axes, keep)
    places = [place for each in axes if (place := place_of(call, shape, each)) is not None]
    if len(set(places)) < len(axes):
        return None
    if call.op in _PICKS and len(places) == 1:
        _note_compared(vm, call, shape, places[0])
    if shape.guessed and any(shape.axes[n].role is Role.ADDED for n in places):
        return None  # nobody reduces an axis of 1, so an operand out of sight has stretched it
    kept = [
        Axis(1, Role.KEPT, call) if n in places else each
        for n, each in enumerate(shape.axes)
        if keep or n not in places
    ]
    return shape.having(kept, call) if kept or not shape.open else None


def _along_unseen(
    vm: Interpreter, call: Call, shape: Shape | None, axes: list[int], keep: bool
) -> Shape | None:
    """With the rank unknown, axis 1 is mostly the last if it holds a layer's scores or is kept."""
    if keep and axes == [-1]:
        return Shape([Axis(1, Role.KEPT, call)], True, call)
    if axes != [1] or (shape and len(shape.axes) > 1):
        return None
    if call.op in (*_PICKS, ops.AMAX) and (table := as_table(shape)):
        return _along(vm, call, table, axes, keep)
    return Shape([None, Axis(1, Role.KEPT, call)], False, call, guessed=True) if keep else None


def as_table(shape: Shape | None) -> Shape | None:
    """`[..., K]` out of a layer, guessed to be one row of K for each example."""
    if shape and shape.open and len(shape.axes) == 1 and shape.axes[0].role is Role.FEATURE:
        return Shape([Axis(None, Role.ROWS, shape.at), *shape.axes], False, shape.at, guessed=True)
    return None


def _note_compared(vm: Interpreter, call: Call, shape: Shape, place: int) -> None:
    if place < len(shape.axes) - 1 or shape.axes[place].size == 1:
        vm.emit(AxisCompared(call, shape, place))


@infers(ops.SOFTMAX, ops.LOG_SOFTMAX, ops.NORMALIZE)
def _normalised(vm: Interpreter, call: Call) -> Shape | None:
    shape = shape_of(call.first)
    if shape is None:
        return None
    axis = call.const("dim", 1 if call.op == ops.NORMALIZE else None)
    if axis is None and shape.rank and library_of(call) == TORCH:
        axis = 0 if shape.rank in (1, 3) else 1
    if (place := place_of(call, shape, axis)) is not None:
        _note_compared(vm, call, shape, place)
    mask = call.args[2:3] if call.name.startswith("jax.") else []
    return unless_widened(shape, call, [*mask, *filter(None, [call.keywords.get("where")])])


@infers(ops.CUMSUM)
def _accumulated(vm: Interpreter, call: Call) -> Shape | None:
    shape = shape_of(call.first)
    return shape if shape and shape.axes and whole_numbers(call["axis"]) else None


@infers(ops.TOPK)
def _top(vm: Interpreter, call: Call) -> None:
    shape, count = shape_of(call.first), call["k"]
    if shape and count and (place := place_of(call, shape, call.const("dim", -1))) is not None:
        part = shape.spliced(place, [size_of(count)], call)
        set_parts(call, [part, part])
