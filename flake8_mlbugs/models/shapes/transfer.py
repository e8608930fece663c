"""What the shape functions share: how they register, read shapes, and refuse sizes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import refine
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import TRUE, Const, Data, Tuple, Value, exact_items, is_assigned
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import SizesClash
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import TABLE
from flake8_mlbugs.domain.tensors import Shape
from flake8_mlbugs.models.shapes.arguments import has_unmodelled_argument

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

Transfer = Callable[["Interpreter", Call], "Shape | None"]
TORCH, NUMPY, TENSORFLOW, PANDAS = "torch", "numpy", "tensorflow", "pandas"
_TORCH_KEYWORDS = frozenset({"dim", "keepdim", "dim0", "dim1", "start_dim", "end_dim"})
_LIBRARIES = {
    "torch": TORCH,
    "numpy": NUMPY,
    "jax": NUMPY,
    "tensorflow": TENSORFLOW,
    "keras": TENSORFLOW,
    "pandas": PANDAS,
}
_LABELLED = (roles.FRAME, roles.SERIES, TABLE)
_LEARNT = "<learnt shape>"
_REINTERPRETING = ("data", "shape", "dtype")
"""Assigning one of these attributes may change the shape."""
_PARTS = "<parts>"
_UNEVEN = "<uneven parts>"


class ClashError(Exception):
    """The library will refuse the operation. `problem` has a `{}` for each of the shapes."""

    def __init__(self, problem: str, *shapes: Shape, sure: bool = False) -> None:
        self.problem = problem
        self.shapes = shapes
        self.sure = sure or not any(each.guessed for each in shapes)


def infers(*inferred: Op) -> Callable[[Transfer], Transfer]:
    """Register what gives the result of these operations its shape."""

    def register(transfer: Transfer) -> Transfer:
        @refine(*inferred)
        def apply(vm: Interpreter, call: Call, result: Data) -> None:
            if has_unmodelled_argument(call):
                return
            try:
                if shape := transfer(vm, call):
                    result.shape = shape
            except ClashError as clash:
                if clash.sure:
                    vm.emit(SizesClash(call, clash.problem, clash.shapes))

        return transfer

    return register


def table_shape(value: Value | None) -> Shape | None:
    """The shape on the present path, of a frame or series too."""
    if not isinstance(value, Data) or not value.vars:
        return value.shape if value else None
    for name in _REINTERPRETING:
        if name in value.vars and is_assigned(value, name):
            return None
    return value.vars[_LEARNT].shape or value.shape if _LEARNT in value.vars else value.shape


def is_labelled(value: Value) -> bool:
    return bool(value.types) and value.types[0] in _LABELLED


def shape_of(value: Value | None) -> Shape | None:
    """The shape of an array. pandas aligns and reduces by rules of its own, so its objects have none here."""
    if value is None or (value.types and value.types[0] in _LABELLED):
        return None
    return table_shape(value) if isinstance(value, Data) and value.vars else value.shape


def sure_shape(value: Value | None) -> Shape | None:
    shape = shape_of(value)
    return None if shape and shape.guessed else shape


def learn(vm: Interpreter, value: Value, shape: Shape) -> None:
    """The program has shown what shape a value has, at least on this path."""
    if not isinstance(value, Data) or _stands_for_several(value, shape.at):
        return
    if vm.context.guards == (value.origin.guards if value.origin else ()):
        value.shape = shape
    else:
        vm.store(value, _LEARNT, holding(shape))


def _stands_for_several(value: Data, at: Site) -> bool:
    """One value stands for all the items of a list whose length is unknown."""
    if value.op == ops.ELEMENT:
        return all(loop.item is not value for loop in at.loops)
    return value.origin is not None and not all(map(at.inside, value.origin.loops))


def holding(shape: Shape | None, types: tuple[str, ...] = ()) -> Data:
    value = Data(None, types)
    value.shape = shape
    return value


def set_parts(
    call: Call,
    shapes: Sequence[Shape | None],
    *,
    repeated: bool = False,
    uneven: bool = False,
    types: tuple[str, ...] = (),
) -> None:
    """The result is a sequence of tensors; if `repeated`, any number of them, all of the one shape.

    If `uneven`, that shape's new size differs between parts, so it is sure only for one part at a time.
    """
    assert isinstance(call.result, Data)
    parts = [holding(shape, types or call.result.types) for shape in shapes]
    call.result.vars[_PARTS] = parts[0] if repeated else Tuple(tuple(parts))
    if uneven:
        call.result.vars[_UNEVEN] = TRUE


def part_shape(call: Call, index: Value | None) -> Shape | None:
    """The shape of the item that a call takes out of what `set_parts` described. The result gets its type."""
    sequence, place = call.args[0], whole_number(index)
    part = sequence.vars.get(_PARTS) if isinstance(sequence, Data) else None
    if isinstance(part, Tuple):
        part = (
            part.items[place] if place is not None and -len(part.items) <= place < len(part.items) else None
        )
    if part and call.result:
        call.result.types = part.types
    shape = part.shape if part else None
    if shape and isinstance(sequence, Data) and _UNEVEN in sequence.vars and not _is_loop_item(call):
        return Shape(shape.axes, shape.open, shape.at, guessed=True)
    return shape


def _is_loop_item(call: Call) -> bool:
    return call.op == ops.ELEMENT and bool(call.loops) and call.loops[0].at.node is call.node


def has_parts(value: Value) -> bool:
    return isinstance(value, Data) and _PARTS in value.vars


def library_of(call: Call) -> str | None:
    """Whose rules a call follows, where the libraries differ. JAX follows NumPy's."""
    if not call.is_method and (named := _LIBRARIES.get(call.name.partition(".")[0])):
        return named
    if call.keywords and not _TORCH_KEYWORDS.isdisjoint(call.keywords):
        return TORCH
    for value in (call.first, call.result):
        if value and value.types and (typed := _LIBRARIES.get(value.types[0].partition(".")[0])):
            return typed
    return None


def label(call: Call) -> str:
    """The function or layer, as a message names it."""
    return call.name.rpartition(".")[2].rstrip("_") or call.op


def whole_number(value: Value | None) -> int | None:
    return value.value if isinstance(value, Const) and type(value.value) is int else None


def whole_numbers(value: Value | None) -> list[int] | None:
    """One constant or a sequence of them."""
    items = exact_items(value) or (value,)
    numbers = [number for each in items if (number := whole_number(each)) is not None]
    return numbers if len(numbers) == len(items) else None


def is_absent(value: Value | None) -> bool:
    return value is None or (isinstance(value, Const) and value.value is None)


def place_of(call: Call, shape: Shape, axis: object, extra: int = 0) -> int | None:
    """Where an axis lies in `shape.axes`, if among the known ones. `extra` counts axes being added."""
    if type(axis) is not int:
        return None
    count = len(shape.axes) + extra
    if shape.open:
        return count + axis if -count <= axis < 0 else None
    if -count <= axis < count:
        return axis % count
    if not count:
        return None
    raise ClashError(
        f"{label(call)} is given axis {axis}, which {{}} does not have; use one from {-count} to {count - 1}",
        shape,
    )
