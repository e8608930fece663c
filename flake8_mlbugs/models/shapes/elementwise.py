"""Operations that keep a shape, and those that broadcast."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import Const, Data, External, Value, library_name, sequence_of
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import ColumnMetVector
from flake8_mlbugs.domain.tensors import ATTENTION_RANK, Axis, Role, Shape, Size, cancelled, sole_unknown
from flake8_mlbugs.models.shapes.extents import Sliced, is_number
from flake8_mlbugs.models.shapes.transfer import ClashError, has_parts, infers, shape_of, table_shape
from flake8_mlbugs.models.shapes.vectors import is_a_column, vector_in

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

KEEPS_SHAPE = (
    *(ops.EXP, ops.LOG, ops.SQRT, ops.ABS, ops.SQUARE, ops.SIN, ops.COS, ops.SIGN, ops.FLOOR),
    *(ops.CEIL, ops.ROUND, ops.LOG1P, ops.NEG, ops.INVERT, ops.POINTWISE, ops.CLAMP, ops.COPY),
    *(ops.CAST, ops.TO, ops.DETACH, ops.DATA, ops.NUMPY, ops.IDENTITY, ops.DROPOUT, ops.SIGMOID),
    *(ops.LOG_SIGMOID, ops.RELU, ops.TANH, ops.ACTIVATION, ops.NEW_PARAMETER, ops.MASKED_FILL),
    *(ops.REORDER, ops.GUMBEL_SOFTMAX),
)
BROADCASTS = (
    *(ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.FLOORDIV, ops.MOD, ops.POW, ops.EQ, ops.NE, ops.LT),
    *(ops.LE, ops.GT, ops.GE, ops.BITAND, ops.BITOR, ops.BITXOR, ops.MAXIMUM, ops.MINIMUM),
)
_TAKE_ARRAYS = frozenset(
    {ops.CLAMP, ops.MASKED_FILL, ops.POINTWISE, ops.RELU, ops.ACTIVATION, ops.GUMBEL_SOFTMAX}
)
"""Bounds, masks, slopes and the like may be arrays, which broadcast."""


@infers(*KEEPS_SHAPE)
def _same(vm: Interpreter, call: Call) -> Shape | None:
    shape = shape_of(call.first)
    if shape is None or call.layer or call.op not in _TAKE_ARRAYS:
        return shape
    if call.op in (ops.RELU, ops.ACTIVATION) and call.name.startswith("torch."):
        return shape
    return unless_widened(shape, call, [each for each in call.inputs if each is not call.first])


def unless_widened(shape: Shape, call: Call, operands: Sequence[Value]) -> Shape | None:
    """The shape, if these operands broadcast to it; a guess, if one of them is unknown."""
    is_sure = True
    for each in operands:
        if other := shape_of(each):
            pairs = zip(shape.axes[::-1], other.axes[::-1], strict=False)
            if len(other.axes) > len(shape.axes) or any(a.size == 1 != b.size for a, b in pairs):
                return None
            is_sure &= not other.open and not other.guessed
        elif sequence_of(each):
            return None
        else:
            is_sure &= not isinstance(each, Data) or is_number(each) or _is_a_limit(each)
    # No mask has more axes than the scores of several attention heads.
    is_widest = len(shape.axes) >= ATTENTION_RANK and all(each.size != 1 for each in shape.axes)
    if is_sure or (call.op == ops.MASKED_FILL and is_widest):
        return shape
    return Shape(shape.axes, shape.open, shape.at, guessed=True)


def _is_a_limit(value: Value) -> bool:
    """`float("-inf")`, `-math.inf` or `torch.finfo(dtype).min`."""
    source = unwrapped(value, frozenset({ops.NEG, ops.ATTRIBUTE}))
    return isinstance(source, External) or library_name(source).endswith(("builtins.float", "finfo", "iinfo"))


@infers(ops.TRIANGLE)
def _triangle(vm: Interpreter, call: Call) -> Shape | None:
    shape = shape_of(call.first)
    return shape if shape and len(shape.axes) > 1 else None


@infers(*BROADCASTS)
def _binary(vm: Interpreter, call: Call) -> Shape | None:
    args = call.args
    if len(args) != 2:
        return broadcast_values(vm, call, [call.first, other]) if (other := call["other"]) else None
    left, right = args
    if left.shape or right.shape or getattr(left, "vars", None) or getattr(right, "vars", None):
        return broadcast_values(vm, call, args)
    return None


@infers(ops.WHERE)
def _where(vm: Interpreter, call: Call) -> Shape | None:
    operands = [each for name in ("condition", "input", "other") if (each := call[name])]
    return broadcast_values(vm, call, operands) if len(operands) == 3 else None


def broadcast_values(vm: Interpreter, call: Call, operands: Sequence[Value]) -> Shape | None:
    """The shape of an elementwise result. An operand of unknown shape is guessed to change nothing."""
    known = [(each, shape) for each in operands if (shape := table_shape(each))]
    if not known or any(has_parts(each) for each in operands):
        return None
    (first, result), *others = known
    for other, shape in others:
        _note_column(vm, call, (first, result), (other, shape))
    if any(shape_of(each) is None for each, _ in known):
        return _with_labels(call, operands, known)
    for _, shape in others:
        result = broadcast(result, shape, call)
    if (
        call.result
        and first.types
        and (not call.result.types or call.result.types[0].startswith("builtins."))
    ):
        call.result.types = first.types
    unseen = [each for each in operands if not table_shape(each) and not is_number(each)]
    if not unseen:
        return result
    if any(isinstance(each, Const) or not isinstance(each, Data) for each in unseen):
        return None
    if is_a_column(result) and len(operands) == 2 and (flat := vector_in(unseen[0], call.op)):
        vm.emit(ColumnMetVector(call, first, unseen[0], result, flat))
    # Beside a tensor of unknown shape, an axis of size 1 or a scalar says nothing.
    per_example = result.rank == 1 and result.axes[0].counts_examples
    if (
        not per_example
        and not _has_heads(result)
        and any(not set(roles.ARRAYS).isdisjoint(each.types) for each in unseen)
    ):
        if not result.axes or result.axes[-1].size == 1:
            return None
        wide = [each if each.size != 1 else None for each in result.axes]
        sure = all(isinstance(each.size, int) for each in result.axes)
        return Shape(wide, True, result.at, result.guessed or not sure)
    return Shape(result.axes, result.open, result.at, guessed=True) if result.axes else None


def _has_heads(shape: Shape) -> bool:
    """Whether it is shaped like queries or scores, which a rotation or a mask does not widen."""
    return (
        (shape.rank or 0) >= ATTENTION_RANK
        and all(each.size != 1 for each in shape.axes)
        and None in shape.sizes
    )


def _with_labels(call: Call, operands: Sequence[Value], known: Sequence[tuple[Value, Shape]]) -> Shape | None:
    """pandas aligns its operands by label, so only arithmetic with a number is sure to keep the shape."""
    return known[0][1] if sum(map(is_number, operands)) == len(operands) - 1 else None


def _note_column(vm: Interpreter, call: Call, one: tuple[Value, Shape], other: tuple[Value, Shape]) -> None:
    for (column, tall), (vector, flat) in ((one, other), (other, one)):
        if tall.open and flat.guessed and flat.axes and _is_of_a_distribution(flat.axes[0]):
            continue  # both may come from one state, with no batch
        if tall.open and flat.guessed and call.op == ops.DIV and _is_made_a_divisor(column, tall, call):
            continue
        if tall.axes and flat.axes and tall.axes[-1].size == 1 != flat.axes[-1].size and not flat.open:
            if len(flat.axes) == len(tall.axes) - 1 or (tall.open and len(flat.axes) == 1 == len(tall.axes)):
                vm.emit(ColumnMetVector(call, column, vector, tall, flat))


def _is_made_a_divisor(column: Value, shape: Shape, division: Call) -> bool:
    """`x / counts.unsqueeze(-1)` says more of the axes of `x` than a guess does."""
    return column is not division.first and bool(shape.axes) and shape.axes[-1].role is Role.ADDED


def _is_of_a_distribution(axis: Axis) -> bool:
    return isinstance(axis.at, Call) and axis.at.op in (ops.LOG_PROB, ops.ENTROPY)


def broadcast(one: Shape, other: Shape, call: Call) -> Shape:
    if one is other or (not other.axes and not other.open and not other.guessed):
        return one
    axes: list[Axis | None] = []
    guessed = one.guessed or other.guessed
    for a, b in zip_longest(one.axes[::-1], other.axes[::-1]):
        if a and b:
            if (
                a.size != b.size
                and isinstance(a.size, int)
                and isinstance(b.size, int)
                and 1 not in (a.size, b.size)
            ):
                raise ClashError(
                    f"{{}} and {{}} cannot be broadcast, since {a} is not {b}; line up their axes", one, other
                )
            axes.append(_met(a, b) or (_likelier(one, other, a, b) if guessed else None))
        elif (other if a else one).open:
            # It meets an axis that is out of sight, and may be stretched if it is 1.
            lone = a or b
            axes.append(None if lone.size == 1 else lone)
            guessed |= not isinstance(lone.size, int) and not lone.counts_examples
        else:
            axes.append(a or b)
    axes.reverse()
    is_open = one.open or other.open
    if (is_open, guessed) == (one.open, one.guessed) and axes == list(one.axes):
        return one
    return Shape(axes, is_open, other.at if axes == list(other.axes) else call, guessed)


def _likelier(one: Shape, other: Shape, a: Axis, b: Axis) -> Axis | None:
    """Queries and scores keep their axes beside a rotation or a mask."""
    return a if _has_heads(one) else b if _has_heads(other) else None


def _met(one: Axis, other: Axis) -> Axis | None:
    if one.size == other.size:
        return one if one.role or not other.role else other
    for a, b in ((one, other), (other, one)):
        if b.size == 1:
            return a
    for a in (one, other):
        if isinstance(a.size, int):
            return a
    for a, b in ((one, other), (other, one)):
        # Examples do not come one at a time in a program that stretches them over another axis.
        if a.counts_examples or _is_cut_to(b.size, a.size):
            return a
        # `heads` against `groups * (heads // groups)`: unless they are equal, the library refuses them.
        if a.size == cancelled(b.size):
            return a
    return None


def _is_cut_to(size: Size, length: Size) -> bool:
    """Whether it is what `[:length]` or `[start : start + length]` leaves."""
    part = sole_unknown(size)
    if not isinstance(part, Sliced) or part.stop is None:
        return False
    return length in (part.stop, part.stop - (part.start or 0))
