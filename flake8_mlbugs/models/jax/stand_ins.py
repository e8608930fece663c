"""Runs a function under a JAX trace: its arguments become tracers, leaf by leaf."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import DATACLASS, RECORD
from flake8_mlbugs.core.values.call import NO_KEYWORDS, Call
from flake8_mlbugs.core.values.kinds import (
    ITEMS,
    STRING,
    Choice,
    Const,
    Data,
    Dict,
    List,
    Object,
    Some,
    Tuple,
    Value,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Trace, Tracer, Tracing, tracing
from flake8_mlbugs.domain.roles import JAX_ARRAY, NDARRAY
from flake8_mlbugs.models.python.records import copy_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

STRUCT = "<struct>"
"""A base for immutable records whose array fields are leaves."""
Leaf = Callable[[Value], Value]

_NUMBERS = frozenset({JAX_ARRAY, NDARRAY, "builtins.int", "builtins.float"})
_RECORDED_MODULES = frozenset(
    registry.split("jax.{numpy,numpy.linalg,numpy.fft,nn,lax,random,scipy.special,scipy.linalg} optax.losses")
)
_STATIC = frozenset(
    registry.split(
        "ndim shape size dtype issubdtype isdtype result_type promote_types can_cast finfo iinfo isscalar "
        "iscomplexobj isrealobj iterable broadcast_shapes vectorize einsum_path psum axis_size key_impl "
        "conv_dimension_numbers padtype_to_pads {,u}int{8,16,32,64} {,b}float16 float{32,64} bool_ "
        "with_sharding_constraint pmean pmax pmin"
    )
)


class View(Enum):
    """How much of an argument a traced function sees."""

    WHOLE = "whole"
    ROW = "row"
    PART = "part"


def is_recorded(call: Call) -> bool:
    """Whether a call computes an array, as opposed to reading a size or dtype."""
    module, _, name = call.name.rpartition(".")
    if call.layer is not None:
        return module.startswith(("flax.", "equinox.")) and call.op != ops.FORWARD
    return (module in _RECORDED_MODULES and name not in _STATIC) or call.name == "optax.global_norm"


def map_leaves(value: Value, leaf: Leaf, at: Call, mapped: dict[Value, Value] | None = None) -> Value:
    """A copy of a pytree with `leaf` applied. Fields that may be static, and other objects, are kept."""
    done = {} if mapped is None else mapped

    def each(part: Value) -> Value:
        # A named tuple holds each field twice, by name and by position, and a container may hold itself.
        if part not in done:
            done[part] = part
            done[part] = map_leaves(part, leaf, at, done)
        return done[part]

    if isinstance(value, Tuple):
        return Tuple(tuple(map(each, value.items)))
    if isinstance(value, Some):
        return Some(tuple(map(each, value.items)), value.guards)
    if isinstance(value, Choice) and (value.holds_objects or Const in map(type, value.options())):
        return join([(guards, each(option)) for guards, option in value.alternatives], at)
    if isinstance(value, Data) or (isinstance(value, Const) and isinstance(value.value, (int, float))):
        return value if value.types == STRING else leaf(value)
    if not isinstance(value, Object):
        return value
    plain = isinstance(value, (List, Dict)) or RECORD in value.types
    if not plain and STRUCT not in value.types and not _is_struct_dataclass(value):
        return value
    clone = copy_of(value, Call(at.node, at.context, at.previous, at.op, [value]))
    for key, part in value.vars.items():
        if key == ITEMS and isinstance(part, Tuple):
            clone.vars[key] = Tuple(tuple(map(each, part.items)), clone)
        elif plain or JAX_ARRAY in part.types:
            clone.vars[key] = each(part)
    return clone


def _is_struct_dataclass(value: Object) -> bool:
    if DATACLASS not in value.types or not value.cls:
        return False
    return any(getattr(each, "name", "").startswith(("flax.", "chex.")) for each in value.cls.decorators)


def stand_in(
    vm: Interpreter, value: Value, trace: Trace, view: View = View.WHOLE, *, arrays: bool = False
) -> Value:
    """What the function sees of an argument. With `arrays`, whatever is no array stays static."""

    def leaf(source: Value) -> Value:
        if arrays and JAX_ARRAY not in source.types and NDARRAY not in source.types:
            return source
        is_array = isinstance(source, Const) or not _NUMBERS.isdisjoint(source.types)
        origin = vm.new_call(trace.at.node, ops.TRACER, [source])
        tracer = origin.result = Tracer(origin, trace, source, (JAX_ARRAY,) if is_array else ())
        tracer.scales, shape = source.scales, source.shape
        if view is View.WHOLE:
            tracer.shape = shape
        elif view is View.ROW and shape and shape.rank:
            tracer.shape = shape.having(shape.axes[1:], shape.at)
        return tracer

    return map_leaves(value, leaf, vm.new_call(trace.at.node, ops.TRACER, [value]))


def stacked(
    vm: Interpreter, value: Value, at: Site, *, leading: bool = True, rows: int | None = None
) -> Value:
    """The results of all rows, for the result of one."""

    def leaf(row: Value) -> Value:
        result = Data(vm.new_call(at.node, ops.STACKED, [row]), (JAX_ARRAY,) if row.types else ())
        result.scales = row.scales
        if leading and row.shape:
            result.shape = row.shape if row.shape.open else row.shape.having([rows, *row.shape.axes], at)
        return result

    return map_leaves(value, leaf, vm.new_call(at.node, ops.STACKED, [value]))


def new_trace(call: Call, made: Call, function: Value, kind: Tracing = Tracing.RECORDED) -> Trace:
    label = made.name.replace("flax.nnx.", "nnx.").replace("flax.linen.", "nn.").removeprefix("jax.")
    return Trace(call, made, "jax", label, function, kind, records=is_recorded)


def run_body(
    vm: Interpreter,
    call: Call,
    function: Value,
    args: Sequence[Value],
    keywords: Mapping[str, Value] = NO_KEYWORDS,
) -> Value:
    """Call the body of a `lax` operation, with every argument traced."""
    trace = new_trace(vm.new_call(call.node, ops.UNNAMED, list(args)), call, function)
    trace.own = tuple(args)
    with tracing(vm, trace):
        trace.result = vm.invoke(function, [stand_in(vm, each, trace) for each in args], call, keywords)
    return trace.result
