"""New tensors: from sizes, from other tensors, and from lists."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, External, Tuple, Value, constant, sequence_of
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.tensors import Axis, Shape
from flake8_mlbugs.models.shapes.extents import (
    NUMBER,
    Extent,
    axis_from,
    is_number,
    shape_from,
    size_arguments,
    size_of,
)
from flake8_mlbugs.models.shapes.transfer import (
    TORCH,
    infers,
    is_absent,
    label,
    library_of,
    shape_of,
    table_shape,
    whole_number,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MAX_NESTING = 4


def sized(call: Call, parameter: str, start: int, *, spread: bool) -> Shape | None:
    sizes = size_arguments(call, parameter, start, spread=spread)
    return None if sizes is None else shape_from(sizes, call)


@infers(ops.NEW, ops.NEW_SIZED)
def _new(vm: Interpreter, call: Call) -> Shape | None:
    if call.name == "new" and len(call.args) == 2 and not call.rest and not is_number(call.args[1]):
        return None
    if any(isinstance(each, External) and each.name.endswith(("object", "object_")) for each in call.inputs):
        return None  # its entries may be arrays
    spread = library_of(call) == TORCH and not call.name.endswith("full")
    return sized(call, "size", int(call.op == ops.NEW_SIZED), spread=spread)


@infers(ops.RANDOM)
def _random(vm: Interpreter, call: Call) -> Shape | None:
    if call.name in ("torch.rand", "torch.randn"):
        return sized(call, "size", 0, spread=True)
    if call.name == "torch.randint":
        sizes = sequence_of(call.keywords.get("size") or (call.args[-1] if call.args else None))
        return shape_from(sizes.items, call) if sizes else None
    return None


@infers(ops.NEW_LIKE, ops.RANDOM_LIKE)
def _like(vm: Interpreter, call: Call) -> Shape | None:
    shape = shape_of(call.first)
    return shape and shape.having(shape.axes, call)


@infers(ops.ARANGE)
def _arange(vm: Interpreter, call: Call) -> Shape:
    if (
        call.rest
        or call.open_keywords
        or not call.keywords.keys().isdisjoint(("start", "end", "stop", "step", "limit", "delta"))
    ):
        return Shape([None], False, call)
    numbers = [constant(each) for each in call.args]
    bounds = [int(each) for each in numbers if isinstance(each, (int, float)) and each % 1 == 0]
    if 0 < len(bounds) == len(call.args) <= 3 and bounds[2:] != [0] and max(map(abs, bounds)) < 2**62:
        return Shape([len(range(*bounds))], False, call)
    if len(call.args) in (1, 2) and all(whole_number(each) == 0 for each in call.args[:-1]):
        end = call.args[-1]
        if end.op not in (ops.DIV, ops.MUL) and not isinstance(end, Const):
            return Shape([size_of(end)], False, call)
    if len(call.args) == 3 and whole_number(call.args[0]) == 0 and _is_whole(call.args[1]):
        if (step := whole_number(call.args[2]) or 0) > 0:
            return Shape([(size_of(call.args[1]) + step - 1) // step], False, call)
    return Shape([None], False, call)


def _is_whole(value: Value) -> bool:
    return isinstance(value, Extent) or value.op == ops.FLOORDIV or NUMBER in getattr(value, "vars", ())


@infers(ops.LINSPACE)
def _linspace(vm: Interpreter, call: Call) -> Shape | None:
    if call.const("retstep") or not (steps := call["steps"]):
        return None
    plain = all(each and is_number(each) for each in (call["start"], call["end"]))
    return Shape([size_of(steps)], False, call, guessed=not plain)


@infers(ops.EYE)
def _eye(vm: Interpreter, call: Call) -> Shape | None:
    rows, columns = call["n"], call["m"]
    if rows is None:
        return None
    return Shape(
        [size_of(rows), size_of(columns if columns and not is_absent(columns) else rows)], False, call
    )


@infers(ops.TENSOR)
def _tensor(vm: Interpreter, call: Call) -> Shape | None:
    data = call.first
    if label(call).endswith("Tensor"):
        # `torch.Tensor(2, 3)` takes sizes, and so does `torch.Tensor(x.shape)`.
        if len(call.args) > 1 or call.rest or is_number(data):
            return sized(call, "size", 0, spread=True)
        if isinstance(data, Tuple) and data.source is None:
            return None
    return array_shape(data, call)


def array_shape(data: Value, at: Call, depth: int = 0) -> Shape | None:
    """The shape of an array that is made from this value."""
    if shape := table_shape(data):
        return shape
    sequence = sequence_of(data)
    if sequence is None:
        return Shape((), False, at) if is_number(data) or isinstance(constant(data), str) else None
    items = list(sequence.flattened())
    if not items or depth > _MAX_NESTING:
        return None
    shapes = [array_shape(each, at, depth + 1) for each in items]
    # All items must have one shape, so those that are known speak for the others.
    inner = Shape.join([each for each in shapes if each] or [None])
    if inner is None or inner.open:
        return inner
    return inner.having([list_length(sequence, at), *inner.axes], at)


def list_length(sequence: Tuple, at: Call) -> Axis:
    source = sequence.source
    if sequence.exact:
        # A list from before the present loop may have grown since.
        settled = source is None or next(iter(at.loops), at.entry).born < source.born
        return Axis(len(sequence.items) if settled else None, None, at)
    made = source.origin if source else None
    if made and made.op == ops.COMPREHENSION and len(made.args) == len(sequence.items) == 1:
        counted = made.args[0].origin
        unfiltered = not any(each.ifs for each in getattr(made.node, "generators", ()))
        if unfiltered and counted and counted.name == "builtins.range" and len(counted.args) == 1:
            return axis_from(counted.args[0], at)
    return Axis(None, None, at)
