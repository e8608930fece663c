"""Subscripts, iteration, and the operations that pick entries by number."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import attribute, function
from flake8_mlbugs.core.run.subscripts import SLICE
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Const,
    Data,
    External,
    List,
    Tuple,
    Value,
    constant,
    sequence_of,
)
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, Size, at_most, names_a_batch, symbol
from flake8_mlbugs.models.shapes.creation import array_shape
from flake8_mlbugs.models.shapes.extents import Sliced, axis_at, is_number, set_first_axis, size_of
from flake8_mlbugs.models.shapes.transfer import (
    TORCH,
    ClashError,
    has_parts,
    infers,
    is_absent,
    label,
    library_of,
    part_shape,
    place_of,
    shape_of,
    sure_shape,
    whole_number,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_CARRIES = frozenset(
    {
        ops.GETITEM,
        ops.TO,
        ops.COPY,
        ops.DETACH,
        ops.NUMPY,
        ops.RESHAPE,
        ops.FLATTEN,
        ops.SQUEEZE,
        ops.UNSQUEEZE,
        ops.ELEMENT,
    }
)
_NUMBERS = ("arange", "argmax", "argmin", "randint", "randperm", "permutation", "long", "integers")


@function("builtins.slice", op=ops.SLICE)
def _slice(vm: Interpreter, call: Call) -> Value | None:
    if call.rest or not 0 < len(call.args) <= 3:
        return None
    call.args = [NONE, call.args[0], NONE] if len(call.args) == 1 else [*call.args, NONE][:3]
    return Data(call, SLICE)


def _is_new_axis(index: Value) -> bool:
    return is_absent(index) or (isinstance(index, External) and index.name.endswith(".newaxis"))


@infers(ops.GETITEM)
def _getitem(vm: Interpreter, call: Call) -> Shape | None:
    owner, index = call.args[0], call.args[-1]
    shape = shape_of(owner)
    if shape is None:
        if isinstance(index, Tuple):
            return _column(call, index.items)
        return part_shape(call, index) if index.types != SLICE else None
    if isinstance(index, Tuple) and index.source is None:
        return _indexed(call, shape, index.items) if index.exact else None
    return _indexed(call, shape, [index])


def _column(call: Call, indices: Sequence[Value]) -> Shape | None:
    """`x[..., None]` and `x[:, None]` of an unknown."""
    if len(indices) != 2 or not _is_new_axis(indices[1]):
        return None
    added = Axis(1, Role.ADDED, call)
    if constant(indices[0]) is Ellipsis:
        return Shape([added], True, call)
    return Shape([None, added], False, call, guessed=True) if indices[0].types == SLICE else None


def _indexed(call: Call, shape: Shape, indices: Sequence[Value]) -> Shape | None:
    gaps = [n for n, each in enumerate(indices) if constant(each) is Ellipsis]
    used = sum(not _is_new_axis(each) for each in indices) - len(gaps)
    if len(gaps) > 1 or (shape.open and (gaps != [0] or used > len(shape.axes))):
        return _last_axis(call, shape, indices)
    if not shape.axes and (call.first.op == ops.DATA or library_of(call) != TORCH):
        # `loss.data[0]` was right in the PyTorch that such code was written for; NumPy's entries may be text.
        return None
    if used > len(shape.axes):
        if any(isinstance(each, Data) and each.types != SLICE and not is_number(each) for each in indices):
            return None  # a mask with no axes uses none
        raise ClashError(f"{{}} is given {used} indices, more than it has axes; drop one", shape)
    waiting, axes, guessed = list(shape.axes), [], shape.guessed
    arrays: list[tuple[int, Value]] = []
    for index in indices:
        if _is_new_axis(index):
            axes.append(Axis(1, Role.ADDED, call))
        elif constant(index) is Ellipsis:
            count = len(shape.axes) - used
            axes += waiting[:count]
            del waiting[:count]
        elif index.types == SLICE and index.origin:
            axes.append(_sliced(waiting.pop(0), index.origin, call))
        elif isinstance(index, Const) and whole_number(index) is None:
            return None
        elif is_number(index):
            waiting.pop(0)
        else:
            picked = _picked(index, waiting[0], call) if not arrays else None
            arrays.append((len(axes), index))
            if picked is None:
                return _by_arrays(call, shape, indices)
            new, consumed, unsure = picked
            axes += new
            guessed |= unsure
            del waiting[:consumed]
            if consumed > 1 and len(indices) > 1:
                return None
    # NumPy moves the new axes to the front when a slice stands between an array and a number.
    if arrays and len(indices) > 2 and any(is_number(each) for each in indices):
        return None
    return Shape([*axes, *waiting], shape.open, call, guessed) if axes or waiting or not shape.open else None


def _last_axis(call: Call, shape: Shape, indices: Sequence[Value]) -> Shape | None:
    """With the rank unknown, a subscript that ends in `:` still leaves the last axis whole."""
    plain = all(each.types == SLICE or is_number(each) for each in indices)
    last = indices[-1].origin if indices and indices[-1].types == SLICE else None
    if plain and last and all(map(is_absent, last.args)) and len(shape.axes) == 1 and len(indices) > 2:
        return shape.having(shape.axes, call)
    return None


def _by_arrays(call: Call, shape: Shape, indices: Sequence[Value]) -> Shape | None:
    """`q[arange(n), actions]`: one entry for each pair."""
    shapes = [sure_shape(each) for each in indices]
    counted = next(
        (each for each, index in zip(shapes, indices, strict=True) if each and index.op == ops.ARANGE), None
    )
    if len(indices) != 2 or not counted or shape.open or any(each and each.rank != 1 for each in shapes):
        return None
    if any(each.types == SLICE or isinstance(each, Const) for each in indices) or counted.axes[0].size == 1:
        return None
    first = shape.axes[0] if shape.axes[0].size == counted.axes[0].size else counted.axes[0]
    return Shape([first, *shape.axes[2:]], False, call, shape.guessed or not all(shapes))


def _picked(index: Value, axis: Axis, call: Call) -> tuple[list[Axis], int, bool] | None:
    """The axes that an array index gives, how many it takes, and whether that is a guess."""
    shape = array_shape(index, call) if isinstance(index, (List, Tuple, Data)) else None
    role = axis.role if axis.role in (Role.BATCH, Role.ROWS) else None
    if shape is None or shape.open:
        sliced = index.origin and index.op == ops.GETITEM and index.origin.args[-1].types == SLICE
        return ([Axis(symbol(index), role, call)], 1, True) if sliced or index.op in COMPARISONS else None
    source = index
    while source.origin and source.origin.args and source.op in _CARRIES:
        source = source.origin.args[0]
    if source.op in COMPARISONS:
        return [Axis(symbol(index), role, call)], len(shape.axes), shape.guessed or not shape.axes
    listed = isinstance(index, (List, Tuple)) and all(
        whole_number(each) is not None for each in _items(index)
    )
    if listed or (source.origin and source.origin.name.endswith(_NUMBERS)):
        axes = [
            each.as_role(role) if role and shape.rank == 1 and not each.is_batch else each
            for each in shape.axes
        ]
        return axes, 1, shape.guessed
    # Numbers or a mask: either way a vector gives one axis.
    return ([Axis(symbol(index), role, call)], 1, shape.guessed) if shape.rank == 1 else None


def _items(index: Value) -> Sequence[Value]:
    sequence = sequence_of(index)
    return sequence.items if sequence else ()


def _sliced(axis: Axis, bounds: Call, call: Call) -> Axis:
    start, stop, step = (None if is_absent(each) else size_of(each) for each in bounds.args)
    if start in (None, 0) and stop is None and step in (None, 1, -1) and (start is None or step != -1):
        return axis
    whole, role = axis.size, axis.role if axis.role is not Role.FEATURE else None
    if isinstance(start, int | None) and isinstance(stop, int | None) and isinstance(step, int | None):
        if isinstance(whole, int) and step != 0:
            return Axis(len(range(whole)[start:stop:step]), role, call)
        if step is None and (start, stop) in ((1, None), (None, -1), (0, -1)):
            return Axis(whole - 1, role, call)
        if step is None and (start, stop) in ((-1, None), (None, 1), (0, 1)):
            return Axis(1, role, call)
    elif step is None and start is not None and stop is not None:
        if stop - start == 1:
            return Axis(1, role, call)
        if any(
            names_a_batch(getattr(each, "id", None) or getattr(each, "attr", ""))
            for each in ast.walk(bounds.node)
        ):
            role = Role.BATCH if role is not Role.TIME else role
    length = _length(whole, start or 0, whole if stop is None else stop, 1 if step is None else step)
    return Axis(symbol(Sliced(whole, start, stop, step)) if length is None else length, role, call)


def _length(whole: Size, start: Size, stop: Size, step: Size) -> Size | None:
    """How many entries a slice has whose bounds surely lie within the axis, as those of a half do."""
    if not isinstance(step, int) or step <= 0:
        return None
    if stop == whole and isinstance(start, int) and 0 <= start < step:
        return (whole - start + step - 1) // step
    is_within = at_most(0, start) and at_most(start, stop) and at_most(stop, whole)
    return (stop - start + step - 1) // step if is_within else None


@infers(ops.ELEMENT, ops.UNPACK)
def _row(vm: Interpreter, call: Call) -> Shape | None:
    owner = call.args[0]
    if owner.op == ops.BATCH and not owner.shape and call.op == ops.UNPACK and isinstance(call.result, Data):
        set_first_axis(call.result, axis_at(owner, 0))
    if has_parts(owner):
        return part_shape(call, call.args[1] if call.op == ops.UNPACK else None)
    if (whole := shape_of(owner)) and whole.axes and not whole.open:
        # What is unpacked may be a pair on the paths that can really be taken.
        fits = call.op == ops.ELEMENT or whole.axes[0].size == len(getattr(call.node, "elts", ()))
        shape = Shape(whole.axes[1:], False, whole.at, whole.guessed or not fits)
    elif whole and whole.open and call.op == ops.ELEMENT and owner.op == ops.STACKED:
        shape = whole
    else:
        return None
    if call.result and not call.result.types and owner.types and owner.types[0] in roles.ARRAYS:
        call.result.types = owner.types
    return shape


@attribute(roles.TENSOR, "values indices", op=ops.GETITEM)
def _named_part(vm: Interpreter, call: Call) -> Value | None:
    """`x.max(1).values` is `x.max(1)[0]`."""
    if call.args[0].op not in (ops.MAX, ops.MIN, ops.MEDIAN, ops.TOPK):
        return None
    call.args.append(Const(int(call.name == "indices")))
    return vm.derive(call)


@infers(ops.GATHER)
def _gather(vm: Interpreter, call: Call) -> Shape | None:
    source, index = shape_of(call.first), shape_of(call["index"])
    if library_of(call) != TORCH:
        return None
    if source and index and None is not source.rank != index.rank is not None and source.axes and index.axes:
        raise ClashError(
            "gather needs an index with as many axes as {}, but is given {}; unsqueeze the index",
            source,
            index,
        )
    if index is None:
        return (
            Shape([None] * len(source.axes), False, call, source.guessed)
            if source and not source.open
            else None
        )
    axes = list(index.axes)
    if axes and axes[-1].size == 1:
        axes[-1] = Axis(1, Role.FEATURE if call.const("dim") in (-1, len(axes) - 1) else None, call)
    return index.having(axes, call)


@infers(ops.INDEX_SELECT)
def _index_select(vm: Interpreter, call: Call) -> Shape | None:
    shape, index = shape_of(call.first), sure_shape(call["index"])
    if not shape or (place := place_of(call, shape, call.const("dim"))) is None:
        return None
    count = index.axes[0].size if index and index.rank == 1 else None
    return shape.spliced(place, [count], call)


@infers(ops.ONE_HOT)
def _one_hot(vm: Interpreter, call: Call) -> Shape | None:
    shape, classes = shape_of(call.first), call["num_classes"]
    if shape is None or label(call) != "one_hot":
        return None
    count = size_of(classes) if classes and whole_number(classes) != -1 else None
    return shape.having([*shape.axes, count], call)
