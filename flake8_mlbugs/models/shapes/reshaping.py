"""The same elements under other axes, and axes that are added, dropped, moved or stretched."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import attribute, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import ANY, Data, Some, Value, exact_items
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Reshaped
from flake8_mlbugs.domain.tensors import ATTENTION_RANK, Axis, Role, Shape, Size, cancelled, divided, product
from flake8_mlbugs.models.shapes.creation import array_shape
from flake8_mlbugs.models.shapes.extents import axis_at, axis_from, shape_from, size_arguments, size_of
from flake8_mlbugs.models.shapes.reductions import as_table
from flake8_mlbugs.models.shapes.transfer import (
    NUMPY,
    PANDAS,
    TORCH,
    ClashError,
    infers,
    is_absent,
    label,
    library_of,
    place_of,
    shape_of,
    sure_shape,
    whole_number,
    whole_numbers,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_KEEPS_AXES = frozenset({ops.COPY, ops.CAST, ops.TO, ops.DROPOUT})


def _elements(axes: Sequence[Axis]) -> Size:
    return product(each.size for each in axes)


@infers(ops.RESHAPE)
def _reshape(vm: Interpreter, call: Call) -> Shape | None:
    sizes = size_arguments(call, "shape", 1, spread=call.is_method)
    if sizes is None or (call.name == "view" and library_of(call) == NUMPY):
        return None
    after, before = shape_from(sizes, call), shape_of(call.first)
    if after is None:
        if before and len(sizes) > 2 and Some not in map(type, sizes[:-1]):
            _note_map(vm, call, sizes[:-1], before)
        return None
    for each in _shapes_on_branches(call.first, before):
        with suppress(ClashError):  # that branch may never lead here
            _reshaped(vm, call, sizes, each, after)
    return _reshaped(vm, call, sizes, before, after) if before else after


def _note_map(vm: Interpreter, call: Call, leading: Sequence[Value], before: Shape) -> None:
    """`view(batch, channels, *size)` has no known rank, and is taken for a map of two more axes."""
    axes = [Axis(None, None, call) if whole_number(each) == -1 else axis_from(each, call) for each in leading]
    grid = [Axis(None, None, call) for _ in range(2)]
    for each in grid:
        each.source = call  # not its own, as that of a `-1` is
    vm.emit(Reshaped(call, before, Shape([*axes, *grid], False, call, guessed=True)))


def _shapes_on_branches(value: Value, shared: Shape | None) -> list[Shape]:
    """The layouts of heads that several ways to attend give, where they differ."""
    source = unwrapped(value, _KEEPS_AXES)
    shapes = [shape for each in source.options() if each is not source and (shape := shape_of(each))]
    return [each for each in shapes if each.rank == ATTENTION_RANK and each != shared]


def _reshaped(vm: Interpreter, call: Call, sizes: Sequence[Value], before: Shape, after: Shape) -> Shape:
    free = [n for n, each in enumerate(sizes[::-1]) if whole_number(each) == -1 and n < len(after.axes)]
    if len(free) == 1 and not after.open and not any(isinstance(each, Some) for each in sizes):
        axes = list(after.axes)
        place = len(axes) - 1 - free[0]
        axes[place] = _inferred(call, before, axes[:place], axes[place + 1 :])
        after = Shape(axes, False, call)
    elif not free and not before.open and not after.open:
        held, wanted = _elements(before.axes), _elements(after.axes)
        ratio = divided(held, wanted) or divided(wanted, held)
        numbers = isinstance(held, int) and isinstance(wanted, int)
        if held != wanted and (numbers or (isinstance(ratio, int) and _shares_unknowns(before, after))):
            raise ClashError(
                f"{{}} cannot be viewed as {after}, which holds another number of elements; correct the "
                "sizes",
                before,
            )
    after = _with_roles(before, after)
    vm.emit(Reshaped(call, before, after))
    return after


def _shares_unknowns(before: Shape, after: Shape) -> bool:
    return all(isinstance(each.size, int) or each in before.axes for each in after.axes)


def _inferred(call: Call, before: Shape, head: list[Axis], tail: list[Axis]) -> Axis:
    """The axis that `-1` stands for."""
    if before.open or before.guessed:
        # One score for each example stays one for each when it is flattened.
        last = before.axes[-1] if before.axes else None
        scores = last and last.size == 1 and last.role is Role.FEATURE and _elements([*head, *tail]) == 1
        return Axis(None, Role.ROWS if scores else None, call)
    left, given = list(before.axes), []
    for each in (*head, *tail):
        if twin := next((axis for axis in left if axis.size == each.size), None):
            left.remove(twin)
        else:
            given.append(each)
    held, taken = cancelled(_elements(left)), cancelled(_elements(given))
    if taken == 0:
        return Axis(None, None, call)
    if isinstance(held, int) and isinstance(taken, int) and held % taken:
        raise ClashError(_misfit(before, tail if not head else [], taken), before)
    # `heads * (width // heads)` comes out even in either form, and only one of them may divide.
    return Axis(divided(_elements(left), _elements(given)) or held // taken, None, call)


def _misfit(before: Shape, tail: list[Axis], taken: int) -> str:
    row = _elements(before.axes[1:])
    if len(tail) == 1 and len(before.axes) > 2:
        return f"{{}} cannot be cut into rows of {tail[0]}; the size that fits is {row}"
    return f"{{}} cannot be cut into parts of {taken}; correct the sizes"


def _with_roles(before: Shape, after: Shape) -> Shape:
    """Axes at either end that keep their size are the same axes, whatever the sizes were written as."""
    if before.guessed:
        return after
    old, new = [each for each in before.axes if each.size != 1], list(after.axes)
    places = [n for n, each in enumerate(new) if each.size != 1]
    if not before.open and not after.open:
        for place, axis in zip(places, old, strict=False):
            if new[place].size != axis.size:
                break
            new[place] = axis if axis.role or not new[place].role else new[place]
    if new and before.axes and new[-1].size == before.axes[-1].size and before.axes[-1].role is Role.FEATURE:
        new[-1] = before.axes[-1]
    return _scores_as_rows(before, after.having(new, after.at))


def _scores_as_rows(before: Shape, after: Shape) -> Shape:
    """What is left of a column of scores counts examples."""
    if after.rank == 1 and not after.axes[0].role and before.rank == 2:
        if before.axes[1].size == 1 and before.axes[1].role is Role.FEATURE:
            return after.having([after.axes[0].as_role(Role.ROWS)], after.at)
    return after


@infers(ops.RESHAPE_AS)
def _reshape_as(vm: Interpreter, call: Call) -> Shape | None:
    before, after = shape_of(call.first), shape_of(call["other"])
    if before and after and len(before.axes) > 2:
        vm.emit(Reshaped(call, before, after))
    return after


@infers(ops.FLATTEN)
def _flatten(vm: Interpreter, call: Call) -> Shape | None:
    library, shape = library_of(call), shape_of(call.first)
    if library == PANDAS:
        return None
    start, end = call.const("start_dim", 1 if call.layer else 0), call.const("end_dim", -1)
    if isinstance(start, str):
        start = 0
    if shape is None or shape.open or shape.guessed:
        has_heads = shape is not None and (shape.rank or 0) >= ATTENTION_RANK
        if shape and (has_heads or (not shape.guessed and isinstance(start, int) and start < 0)):
            return _merged(call, shape, start, end)
        if end != -1 or not isinstance(start, int) or not 0 <= start <= 3:
            return None
        last = _inferred(call, shape, [], []) if shape and start == 0 else None
        kept = [axis_at(call.first, place) for place in range(start)]
        return Shape([*kept, last], False, call)
    return _merged(call, shape, start, end) if shape.axes else Shape([1], False, call)


def _merged(call: Call, shape: Shape, start: object, end: object) -> Shape | None:
    first, last = place_of(call, shape, start), place_of(call, shape, end)
    if first is None or last is None:
        return None
    if first > last:
        raise ClashError(f"flatten of {{}} starts at axis {start}, after its end at {end}; swap them", shape)
    wide = [each for each in shape.axes[first : last + 1] if each.size != 1]
    merged = wide[0] if len(wide) == 1 else Axis(_elements(wide), None, call)
    return _scores_as_rows(shape, shape.spliced(first, [merged], call, last + 1 - first))


@infers(ops.UNFLATTEN)
def _unflatten(vm: Interpreter, call: Call) -> Shape | None:
    shape, sizes = shape_of(call.first), exact_items(call["sizes"] or call["unflattened_size"])
    if not shape or not sizes or (place := place_of(call, shape, call.const("dim"))) is None:
        return None
    taken = product(size_of(each) for each in sizes if whole_number(each) != -1)
    whole = shape.axes[place].size
    parts = [
        whole // taken if whole_number(each) == -1 and taken != 0 else axis_from(each, call) for each in sizes
    ]
    return shape.spliced(place, parts, call)


@infers(ops.SQUEEZE)
def _squeeze(vm: Interpreter, call: Call) -> Shape | None:
    shape, axis = shape_of(call.first), call["axis"]
    if shape is None or len(call.args) > 2:
        return None
    if is_absent(axis):
        shape = (as_table(shape) if shape.axes and shape.axes[-1].size == 1 else None) or shape
        if shape.open:
            return None
        kept = [each for each in shape.axes if each.size != 1]
        # A size that is not a known number may be 1 as well.
        unsure = shape.guessed or any(not isinstance(each.size, int) for each in kept)
        return _scores_as_rows(shape, Shape(kept, False, call, unsure))
    axes = whole_numbers(axis)
    if axes == [0] and as_table(shape):
        return Shape(shape.axes, True, shape.at, guessed=True)
    if axes in ([1], [-1]) and shape.axes and shape.axes[-1].size == 1:
        shape = as_table(shape) or shape
    places = [place for each in axes or () if (place := place_of(call, shape, each)) is not None]
    if not axes or len(places) < len(axes):
        return None
    sizes = [shape.axes[each].size for each in places]
    if library_of(call) not in (TORCH, None):
        if any(isinstance(size, int) and size != 1 for size in sizes):
            raise ClashError("squeeze is given an axis of {} that is not 1; choose another", shape)
    elif not all(isinstance(size, int) for size in sizes):
        return None
    else:
        places = [each for each in places if shape.axes[each].size == 1]
    kept = [each for n, each in enumerate(shape.axes) if n not in places]
    return _scores_as_rows(shape, shape.having(kept, call)) if kept or not shape.open else None


@infers(ops.UNSQUEEZE)
def _unsqueeze(vm: Interpreter, call: Call) -> Shape | None:
    # Numbers have no such method, so its receiver is a tensor, whatever an annotation says.
    shape = shape_of(call.first) or (None if call.is_method else array_shape(call.first, call))
    axis = whole_number(call["axis"])
    added = Axis(1, Role.ADDED, call)
    if shape is None:
        if axis == 1:
            return Shape([None, added], False, call, guessed=True)
        return Shape([added], True, call) if axis == -1 else None
    if shape.open and axis == 0:
        return shape.having(shape.axes, call)
    place = place_of(call, shape, axis, 1)
    return None if place is None else shape.spliced(place, [added], call, 0)


def _permuted(call: Call, shape: Shape | None, order: list[int] | None) -> Shape | None:
    if not order:
        return None
    if shape is None or shape.open or (shape.guessed and len(shape.axes) != len(order)):
        tail = shape.axes[-len(order) :] if shape and not shape.guessed else ()
        shape = Shape([*[None] * (len(order) - len(tail)), *tail], False, call)
    if len(order) != len(shape.axes):
        raise ClashError(f"{label(call)} is given {len(order)} axes for {{}}; name each axis once", shape)
    places = [place for each in order if (place := place_of(call, shape, each)) is not None]
    return (
        shape.having([shape.axes[each] for each in places], call) if len(set(places)) == len(order) else None
    )


def _order(call: Call, parameter: str) -> list[int] | None:
    given = size_arguments(call, parameter, 1, spread=call.is_method) or ()
    numbers = [number for each in given if (number := whole_number(each)) is not None]
    return numbers if len(numbers) == len(given) else None


@infers(ops.PERMUTE)
def _permute(vm: Interpreter, call: Call) -> Shape | None:
    return _permuted(call, shape_of(call.first), _order(call, "dims"))


@infers(ops.TRANSPOSE)
def _transpose(vm: Interpreter, call: Call) -> Shape | None:
    shape, library, name = shape_of(call.first), library_of(call), label(call)
    if library == PANDAS:
        return None
    if name in ("t", "T") or (name == "transpose" and is_absent(call["dim0"])):
        return shape.having(shape.axes[::-1], call) if shape and not shape.open else None
    pair = (-1, -2) if name == "mT" else (call.const("dim0"), call.const("dim1"))
    # NumPy's `transpose(0, 1)` changes nothing, so nobody writes it; any other pair means the same in both.
    swaps = library == TORCH or name != "transpose" or (library is None and len(call.args) == 3)
    if not swaps:
        return _permuted(call, shape, _order(call, "axes"))
    if shape is None:
        return None
    if shape.open and len(shape.axes) == 2 and set(pair) == {1, 2} and call.first.op == ops.RESHAPE:
        # `view(*leading, heads, part).transpose(1, 2)` is written for a batch of sequences.
        shape = Shape([None, None, *shape.axes], False, call, guessed=True)
    one, other = (place_of(call, shape, each) for each in pair)
    if one is None or other is None:
        return None
    axes = list(shape.axes)
    axes[one], axes[other] = axes[other], axes[one]
    return shape.having(axes, call)


@attribute((*roles.ARRAYS, ANY), "T mT", op=ops.TRANSPOSE)
def _transposed(vm: Interpreter, call: Call) -> Value | None:
    owner = call.args[0]
    return vm.derive(call) if owner.shape or not owner.is_duck else None


@infers(ops.MOVEAXIS)
def _moveaxis(vm: Interpreter, call: Call) -> Shape | None:
    if not (shape := shape_of(call.first)):
        return None
    source, destination = (place_of(call, shape, call.const(each)) for each in ("source", "destination"))
    if source is None or destination is None:
        return None
    axes = list(shape.axes)
    axes.insert(destination, axes.pop(source))
    return shape.having(axes, call)


@infers(ops.EXPAND)
def _expand(vm: Interpreter, call: Call) -> Shape | None:
    if call.name == "expand_as":
        return shape_of(call.args[1]) if len(call.args) == 2 else None
    sizes = size_arguments(call, "size", 1, spread=call.is_method)
    after, before = None if sizes is None else shape_from(sizes, call), sure_shape(call.first)
    if not sizes or not after or not before:
        return after
    axes = list(after.axes)
    for place in range(-min(len(axes), len(before.axes)), 0):
        old, new = before.axes[place], axes[place]
        if whole_number(sizes[place]) == -1 or old.size == new.size:
            axes[place] = old
        elif isinstance(old.size, int) and isinstance(new.size, int) and old.size != 1:
            raise ClashError(
                f"{{}} cannot be expanded to {after}, since only a 1 can grow; use repeat", before
            )
    return after.having(axes, call)


@infers(ops.REPEAT, ops.TILE)
def _repeat(vm: Interpreter, call: Call) -> Shape | None:
    library, shape = library_of(call), shape_of(call.first)
    if call.op == ops.TILE or (call.name == "repeat" and (library == TORCH or len(call.args) > 3)):
        counts = size_arguments(call, "dims" if call.op == ops.TILE else "repeats", 1, spread=call.is_method)
        return _tiled(call, shape, counts) if counts and Some not in map(type, counts) else None
    count = call["repeats"]
    if library not in (TORCH, NUMPY) or not shape or not count:
        return None
    times = size_of(count) if size_arguments(call, "repeats", 1, spread=False) == [count] else None
    if is_absent(call["axis"]):
        whole = None if times is None or shape.open else _elements(shape.axes) * times
        return Shape([whole], False, call, shape.guessed)
    if (place := place_of(call, shape, call.const("axis"))) is None:
        return None
    grown = None if times is None else shape.axes[place].size * times
    return shape.spliced(place, [grown], call)


def _tiled(call: Call, shape: Shape | None, counts: Sequence[Value]) -> Shape | None:
    exact = call.op == ops.REPEAT
    if shape is None or shape.guessed:
        return Shape([None] * len(counts), not exact, call)
    if exact and len(counts) < len(shape.axes):
        raise ClashError(f"repeat is given {len(counts)} counts for {{}}; give one for each axis", shape)
    missing = [Axis(None if shape.open else 1, None, call) for _ in counts[len(shape.axes) :]]
    axes = [*missing, *shape.axes]
    for place in range(-len(counts), 0):
        if axes[place].size == 1 != whole_number(counts[place]):
            axes[place] = axis_from(counts[place], call)
        elif whole_number(counts[place]) != 1:
            axes[place] = Axis(axes[place].size * size_of(counts[place]), None, call)
    return Shape(axes, shape.open and not exact, call)


@infers(ops.PAD)
def _pad(vm: Interpreter, call: Call) -> Shape | None:
    shape = shape_of(call.first)
    if shape is None:
        return None
    given = call["padding" if call.layer else "pad"]
    widths = exact_items(given) if library_of(call) == TORCH else None
    if call.layer and given and whole_number(given) is not None and call.name[-2] in "123":
        widths = (given,) * 2 * int(call.name[-2])
    if widths is None or len(widths) % 2 or len(widths) > 2 * len(shape.axes):
        return shape.having([None] * len(shape.axes), call)
    axes = list(shape.axes)
    for n in range(len(widths) // 2):
        if (extra := size_of(widths[2 * n]) + size_of(widths[2 * n + 1])) != 0:
            axes[-1 - n] = Axis(axes[-1 - n].size + extra, None, call)
    return shape.having(axes, call)


_IN_PLACE = {
    "squeeze_": (ops.SQUEEZE, "self dim|axis"),
    "unsqueeze_": (ops.UNSQUEEZE, "self dim|axis"),
    "transpose_": (ops.TRANSPOSE, "self dim0 dim1"),
    "t_": (ops.TRANSPOSE, "self"),
    "resize_": (ops.RESIZE, "self"),
    "resize_as_": (ops.RESIZE, "self"),
}


def _in_place(vm: Interpreter, call: Call) -> Value | None:
    """From now on the receiver has the shape of the result."""
    target = call.args[0]
    if not isinstance(target, Data):
        return None
    result = vm.derive(call, target.types or (roles.TENSOR,))
    if roles.PARAMETER in target.types:
        target.shape = None
    else:
        vm.mutate(target, result)
    return result


for _name, (_op, _params) in _IN_PLACE.items():
    method((roles.TENSOR, ANY), _name, params=_params, op=_op)(_in_place)
method(roles.NDARRAY, "resize", op=ops.RESIZE)(_in_place)
