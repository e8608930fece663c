"""Sizes as values: what `x.shape` and `x.size(0)` give, and what size an argument stands for."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.run.registry import attribute, method, refine
from flake8_mlbugs.core.run.subscripts import SLICE
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import (
    ANY,
    TRUE,
    Argument,
    Attribute,
    Choice,
    Const,
    Data,
    Some,
    Tuple,
    Value,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, Size, names_a_batch, product, symbol
from flake8_mlbugs.domain.tensors.axes import SAME_AXES, axis_key, known_axis
from flake8_mlbugs.models.shapes.transfer import is_absent, learn, table_shape, whole_number

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

NUMBER = "<number>"
"""A key that marks a value as a plain number, as an annotation or its use as a size does."""
_UNKNOWN_SHAPE = ("<shape>",)
_OWNERS = (*roles.ARRAYS, ANY)
_ARITHMETIC: dict[Op | None, Callable[[Size, Size], Size]] = {
    ops.ADD: operator.add,
    ops.SUB: operator.sub,
    ops.MUL: operator.mul,
    ops.FLOORDIV: operator.floordiv,
}
_ON_NUMBERS = frozenset(
    {*_ARITHMETIC, ops.DIV, ops.POW, ops.MOD, ops.NEG, ops.SQRT, ops.LOG, ops.EXP, ops.ABS}
)
_GIVES_NUMBER = frozenset({ops.LEN, ops.ITEM, ops.COUNTER, ops.SIZE})
_NAMESPACES = frozenset({"np", "xp", "jnp", "numpy", "ops", "backend", "K"})
"""An unknown of such a name is a library, so `xp.reshape(x, shape)` is no method of a tensor."""
_MAX_DEPTH = 6


class Sliced(NamedTuple):
    """An unknown size: what a slice leaves of an axis. Equal slices of equal axes are equally long."""

    whole: Size
    start: Size | None
    stop: Size | None
    step: Size | None


class KnownExtent(Const):
    """The size of an axis, where that is a known number."""

    def __init__(self, axis: Axis) -> None:
        super().__init__(axis.size)
        self.axis = axis


class Extent(Data):
    """The size of an axis, where that is a symbol."""

    def __init__(self, origin: Call | None, axis: Axis) -> None:
        super().__init__(origin)
        self.axis = axis


def _extent(vm: Interpreter, axis: Axis, owner: Value, at: Call) -> Value:
    if axis.extent is None:
        known = isinstance(axis.size, int)
        axis.extent = KnownExtent(axis) if known else Extent(vm.new_call(at.node, ops.SIZE, [owner]), axis)
    return axis.extent


def axis_at(owner: Value, place: int) -> Axis:
    """An axis of a tensor. Asked twice about a tensor of unknown rank, it gives the same one."""
    if known := known_axis(owner, table_shape(owner), place):
        return known
    axis, owner = Axis(), unwrapped(owner, SAME_AXES)
    if isinstance(owner, Data):
        owner.vars[axis_key(place)] = Extent(None, axis)
    return axis


def set_first_axis(owner: Data, axis: Axis) -> None:
    """For a tensor of unknown rank."""
    owner.vars[axis_key(0)] = Extent(None, axis)


def _shape(vm: Interpreter, call: Call) -> Value | None:
    owner = call.args[0]
    if not isinstance(owner, Data):
        return None
    shape = table_shape(owner)
    if shape and not shape.open and not shape.guessed:
        return Tuple(tuple([_extent(vm, axis, owner, call) for axis in shape.axes]))
    return Data(call, _UNKNOWN_SHAPE)


attribute((*_OWNERS, roles.FRAME, roles.SERIES), "shape", op=ops.SHAPE)(_shape)


@method((roles.TENSOR, ANY), "size", params="self dim", op=ops.SHAPE)
def _size(vm: Interpreter, call: Call) -> Value | None:
    if (dim := call["dim"]) is None:
        return _shape(vm, call)
    owner, place = call.args[0], whole_number(dim)
    if place is None:
        return Data(vm.new_call(call.node, ops.SIZE, [owner, dim]))
    return _extent(vm, axis_at(owner, place), owner, call)


@attribute(_OWNERS, "ndim", op=ops.SHAPE)
@method((roles.TENSOR, ANY), "dim ndimension", op=ops.SHAPE)
def _rank(vm: Interpreter, call: Call) -> Value | None:
    shape = table_shape(call.args[0])
    return Const(len(shape.axes)) if shape and not shape.open and not shape.guessed else None


def _measured(value: Value) -> Value | None:
    """The tensor whose shape, of unknown rank, this value is."""
    return value.origin.args[0] if value.origin and value.op == ops.SHAPE else None


@method(_UNKNOWN_SHAPE, "__getitem__")
def _shape_item(vm: Interpreter, call: Call) -> Value:
    owner, index = _measured(call.args[0]), call.args[1]
    if owner and (place := whole_number(index)) is not None:
        return _extent(vm, axis_at(owner, place), owner, call)
    if owner and index.types == SLICE and index.origin and is_absent(index.origin.args[2]):
        start, stop, _ = index.origin.args
        first, last = 0 if is_absent(start) else whole_number(start), whole_number(stop)
        if first is not None and -_MAX_DEPTH <= first < 0 and is_absent(stop):
            last = 0
        if (
            first is not None
            and last is not None
            and (0 <= first < last <= _MAX_DEPTH or (first < 0 == last and is_absent(stop)))
        ):
            return Tuple(tuple(_extent(vm, axis_at(owner, n), owner, call) for n in range(first, last)))
    return Data(call)


@method(_UNKNOWN_SHAPE, "__unpack__")
def _shape_unpacked(vm: Interpreter, call: Call) -> Value | None:
    """`B, T, C = x.shape` fixes the rank."""
    owner, count = _measured(call.args[0]), whole_number(call.args[1])
    if not isinstance(owner, Data) or not count:
        return None
    axes = [axis_at(owner, n - count if f"<axis {n - count}>" in owner.vars else n) for n in range(count)]
    if (known := table_shape(owner)) and not known.guessed and known.open and known.axes:
        axes[-len(known.axes) :] = known.axes[-count:]
    learn(vm, owner, Shape(axes, False, call))
    return Tuple(tuple(_extent(vm, axis, owner, call) for axis in axes))


@refine(ops.ASSERT)
def _asserted(vm: Interpreter, call: Call, result: Data) -> None:
    test = call.args[0]
    for each in test.origin.args if test.origin and test.op == ops.AND else (test,):
        if each.origin and each.op == ops.EQ and len(each.origin.args) == 2:
            left, right = each.origin.args
            _learn_equal(vm, left, right, call)
            _learn_equal(vm, right, left, call)


def _learn_equal(vm: Interpreter, query: Value, answer: Value, at: Call) -> None:
    if owner := _measured(query):
        if (items := exact_items(answer)) is not None:
            learn(vm, owner, Shape([axis_from(each, at) for each in items], False, at))
        return
    rank, asked = whole_number(answer), query.origin
    if rank is None or not 0 <= rank <= _MAX_DEPTH or not asked or not asked.args:
        return
    if asked.name in ("ndim", "dim", "ndimension"):
        owner = asked.args[0]
    elif asked.op == ops.LEN:
        owner = _measured(asked.args[0])
    if owner:
        learn(vm, owner, Shape([axis_at(owner, n - rank) for n in range(rank)], False, at))


def size_of(value: Value, depth: int = 0) -> Size:
    """The size that a value stands for, given that it is a whole number."""
    if isinstance(value, Const):
        return int(value.value) if isinstance(value.value, int) else symbol(value)
    if isinstance(value, Extent):
        return value.axis.size
    made = value.origin
    if made and made.args and depth < _MAX_DEPTH:
        args = made.args
        if made.op in _ARITHMETIC and len(args) == 2 and not any(map(_is_fraction, args)):
            right = size_of(args[1], depth + 1)
            if right != 0 or made.op != ops.FLOORDIV:
                return _ARITHMETIC[made.op](size_of(args[0], depth + 1), right)
        elif (
            made.op == ops.GETITEM and isinstance(args[0], (Argument, Attribute)) and type(args[-1]) is Const
        ):
            # Each read of `window[0]` or `config["width"]` is the same size.
            return symbol(args[0].vars.setdefault(f"<size {args[-1].value!r}>", value))
        elif made.op == ops.POW and whole_number(args[-1]) in (2, 3):
            return product([size_of(args[0], depth + 1)] * (whole_number(args[-1]) or 0))
        elif made.op == ops.LEN and isinstance(args[0], Data):
            return axis_at(args[0], 0).size
        elif made.op == ops.ITEM and (isinstance(args[0], Extent) or args[0].op == ops.PROD):
            return size_of(args[0], depth + 1)
        elif (
            made.op in (ops.PROD, Op("math.prod"))
            and len(made.inputs) == 1
            and (items := exact_items(args[0]))
        ):
            if not any(each.shape or sequence_of(each) for each in items):
                return product(size_of(each, depth + 1) for each in items)
    return symbol(value)


def _is_fraction(value: Value) -> bool:
    return isinstance(value, Const) and not isinstance(value.value, int)


def axis_from(value: Value, at: Call, role: Role | None = None) -> Axis:
    """The axis that a size argument makes. A size that was read off an axis gives that axis back."""
    if role is None:
        if isinstance(value, (Extent, KnownExtent)):
            return value.axis
        if value.origin and value.op == ops.LEN and isinstance(value.origin.first, Data):
            return axis_at(value.origin.first, 0)
    note_number(value)
    size = size_of(value)
    axis = Axis(None if isinstance(size, int) and size < 0 else size, role, at)
    axis.source = value
    return axis


def note_number(value: Value, depth: int = 0) -> None:
    """What is used as one size is a number, and so are the terms that it was worked out from."""
    if not isinstance(value, Data) or value.types or value.shape or NUMBER in value.vars:
        return
    if isinstance(value, (Argument, Attribute)):
        value.vars[NUMBER] = TRUE
    elif value.origin and value.op in _ARITHMETIC and depth < _MAX_DEPTH:
        value.vars[NUMBER] = TRUE
        for each in value.origin.args:
            note_number(each, depth + 1)


def is_number(value: Value, depth: int = 0) -> bool:
    """Whether a value surely is a plain number, and so neither a tensor nor a tuple."""
    if isinstance(value, Const):
        return isinstance(value.value, (int, float))
    if not isinstance(value, Data) or depth > _MAX_DEPTH:
        return False
    made = value.origin
    if made is None or NUMBER in value.vars:
        return NUMBER in value.vars or value.types == ("builtins.int",)
    if made.op in _GIVES_NUMBER or made.name.startswith(("math.", "random.rand", "random.uniform")):
        return True
    if isinstance(value, Attribute):
        return any(map(names_a_batch, value.names)) and value.name.lower().endswith("size")
    operands = made.op in _ON_NUMBERS or isinstance(value, Choice)
    return operands and all(is_number(each, depth + 1) for each in made.args)


def size_arguments(call: Call, parameter: str, start: int, *, spread: bool) -> Sequence[Value] | None:
    """The sizes, given as one sequence or, if `spread`, one by one. A `Some` stands for several."""
    given = [*call.args[start:], *call.rest] if spread else []
    if call.is_method and call.first.is_duck and not _NAMESPACES.isdisjoint(call.first.names):
        return None
    if len(given) > 1 or call.rest:
        return given if given and not any(map(sequence_of, given)) else None
    only = given[0] if given else call[parameter]
    if only is None:
        return None
    if sequence := sequence_of(only):
        return sequence.items
    return [only] if is_one_size(only) else None


def is_one_size(value: Value) -> bool:
    """Whether an argument that may be a size or a whole shape is a size."""
    counts = (
        name
        for name in value.names
        if name in ("n", "N") or name.startswith(("n_", "num_")) or (names_a_batch(name) and len(name) > 1)
    )
    return is_number(value) or (isinstance(value, (Argument, Attribute)) and any(counts))


def shape_from(sizes: Sequence[Value], call: Call) -> Shape | None:
    """The shape that size arguments spell out."""
    start = max((n + 1 for n, each in enumerate(sizes) if isinstance(each, Some)), default=0)
    axes = [axis_from(each, call) for each in sizes[start:]]
    if not start and (place := _batch_constant(call, len(axes))) is not None and not axes[place].role:
        axes[place] = axes[place].as_role(Role.BATCH)
    return Shape(axes, start > 0, call) if axes or not start else None


def _batch_constant(call: Call, count: int) -> int | None:
    """Which of the sizes is written as `BATCH_SIZE` or the like. Constants do not remember their names."""
    written = getattr(call.node, "args", ())
    for each in (*written, *(keyword.value for keyword in getattr(call.node, "keywords", ()))):
        if isinstance(each, (ast.Tuple, ast.List)):
            written = each.elts
            break
    if len(written) == count:
        for place, each in enumerate(written[:2]):
            if (name := getattr(each, "id", None) or getattr(each, "attr", None)) and names_a_batch(name):
                return place
    return None
