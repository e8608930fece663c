"""`jit`, `vmap`, `grad` and their Flax and Equinox forms, as decorators, calls and partials."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Const,
    Data,
    Object,
    Tuple,
    Value,
    Wrapper,
    constant,
    exact_items,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.callables import callee_of, run_if_never_called
from flake8_mlbugs.domain.events import TRACE, Trace, Tracing, tracing
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.domain.tensors import Axis, Role, Shape
from flake8_mlbugs.models.jax.stand_ins import View, new_trace, stacked, stand_in
from flake8_mlbugs.models.shapes.transfer import set_parts

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

Finish = Callable[["Interpreter", Trace, Value], Value]
_STEP_RESULTS = 5

registry.SHIPPED.transparent.update(["jax", "flax", "optax", "equinox", "chex", "jaxtyping"])
registry.alias("jax.remat jax.ad_checkpoint.{checkpoint,remat}", "jax.checkpoint")
registry.alias("jax.experimental.shard_map.shard_map", "jax.shard_map")
registry.alias("jax.experimental.pjit.pjit", "jax.jit")
registry.alias("jax.partial jax.tree_util.Partial", "functools.partial")


class Transformation(NamedTuple):
    """How one family of wrappers treats the arguments and the result of its function."""

    kind: Tracing
    maps: bool = False
    """The function sees one row of each argument."""
    arrays_only: bool = False
    """Whatever is not an array is static."""
    keeps_axes: bool = True
    """False if the function sees slices or shards, along axes that are not modelled."""
    finish: Finish | None = None


def _constants(value: Value | None) -> list[object] | None:
    """One constant or a sequence of them, as a list; None if they are out of sight."""
    if value is None or constant(value, ...) is None:
        return []
    items = (value,) if isinstance(value, Const) else exact_items(value)
    known = [each.value for each in items or () if isinstance(each, Const)]
    return known if items is not None and len(known) == len(items) else None


def _static_arguments(made: Call, names: list[str] | None, count: int) -> set[object] | None:
    """The positions and names of the static arguments; None if any may be static."""
    numbers, spelled = _constants(made["static_argnums"]), _constants(made["static_argnames"])
    if numbers is None or spelled is None or (names is None and (numbers or spelled)):
        return None
    static = {each + count if isinstance(each, int) and each < 0 else each for each in (*numbers, *spelled)}
    for pair in enumerate(names or ()):
        if not static.isdisjoint(pair):
            static.update(pair)
    return static


def _mapped_axis(made: Call, place: int | str) -> object:
    """None for an argument that all rows share, and `...` if that is out of sight."""
    axes = made["in_axes"]
    if axes is None or isinstance(place, str):
        return 0
    items = exact_items(axes)
    return constant(items[place] if items and place < len(items) else axes, ...)


def _count_rows(made: Call, call: Call, static: set[int | str]) -> int | None:
    """The length of the mapped axis, if it is a known number."""
    for place, value in enumerate(call.args):
        if place in static or _mapped_axis(made, place) != 0:
            continue
        shape, rows = value.shape, None
        if value.origin and value.op == ops.KEY_SPLIT:
            rows = value.origin.const("num", 2)
        elif shape and shape.rank and not shape.guessed:
            rows = shape.axes[0].size
        if isinstance(rows, int):
            return rows
    return None


def _is_traced(how: Transformation, made: Call, place: int | str) -> bool:
    if how.kind is Tracing.DIFFERENTIATED:
        return place in (_constants(made["argnums"] or Const(0)) or ())
    return how.kind is Tracing.RECORDED or isinstance(_mapped_axis(made, place), int)


def _run(vm: Interpreter, how: Transformation, made: Call, inner: Value, call: Call) -> Value:
    callee = callee_of(inner)
    parameters = callee.parameters if callee else []
    static = _static_arguments(
        made, [each.node.arg for each in parameters] if callee else None, len(call.args)
    )
    given: dict[int | str, Value] = dict(enumerate(call.args))
    given.update(call.keywords.items())
    unsure: set[int | str] = {"**"}
    if callee and call.node is callee.function.node:
        # With no caller in sight, a parameter that has a default may never be passed.
        unsure.update(place for place, each in enumerate(parameters) if each.default)
        unsure.update(call.keywords)
    trace = new_trace(call, made, inner, how.kind)
    fixed = {place for place in given if static is None or place in static}
    trace.own = tuple(value for place, value in given.items() if static is None or place not in static)
    if static is not None:
        trace.static = (
            *(given[place] for place in given if place in fixed),
            *(callee.bound if callee else ()),
        )
    with tracing(vm, trace):
        for place, value in given.items():
            if place not in fixed and place not in unsure and _is_traced(how, made, place):
                axis = _mapped_axis(made, place) if how.maps else None
                seen = View.WHOLE if axis is None else View.ROW if axis == 0 else View.PART
                given[place] = stand_in(
                    vm, value, trace, seen if how.keeps_axes else View.PART, arrays=how.arrays_only
                )
        keywords = {place: value for place, value in given.items() if isinstance(place, str)}
        traced_call = call.with_args([given[place] for place in range(len(call.args))], keywords)
        traced_call.context, traced_call.previous = vm.context, vm.tail
        result = trace.result = vm.call(inner, traced_call)
    if how.maps or not how.keeps_axes:
        leading = how.keeps_axes and made["out_axes"] is None
        result = stacked(vm, result, call, leading=leading, rows=_count_rows(made, call, fixed))
        if leading and _maps_a_step(made):
            _note_reward_vectors(result, call)
        return result
    return how.finish(vm, trace, result) if how.finish else result


def _maps_a_step(made: Call) -> bool:
    """`vmap(env.step)`, as gymnax and its wrappers spell it."""
    return any(getattr(each, "attr", None) == "step" for each in getattr(made.node, "args", ())[:1])


def _note_reward_vectors(result: Value, call: Call) -> None:
    """Of `obs, state, reward, done, info`, one environment gives one reward and one flag."""
    vector = Shape([Axis(None, Role.ROWS, call)], False, call, guessed=True)
    if isinstance(result, Tuple):
        for part in result.items[2:4] if len(result.items) == _STEP_RESULTS else ():
            if isinstance(part, Data) and not part.shape:
                part.shape = vector
    elif type(result) is Data and result.origin and not result.shape:
        result.origin.result = result
        set_parts(result.origin, [None, None, vector, vector, None])


def transformation(names: str, params: str, how: Transformation) -> None:
    def wrap(vm: Interpreter, made: Call, inner: Value) -> Value:
        if isinstance(inner, Class):
            return Data(made) if how.maps else inner
        wrapper = Wrapper(made, inner, lambda vm, call: _run(vm, how, made, inner, call))
        if how.kind is not Tracing.DIFFERENTIATED:
            run_if_never_called(vm, wrapper)
        return wrapper

    @function(names, params=params)
    def transform(vm: Interpreter, made: Call) -> Value:
        inner = made.args[0] if made.args else made.keywords.get(params.split()[0])
        return (
            wrap(vm, made, inner)
            if inner
            else Wrapper(made, NONE, lambda vm, call: wrap(vm, made, call.first))
        )


def _gradients(vm: Interpreter, trace: Trace, result: Value) -> Value:
    made, call = trace.made, trace.at
    has_aux = made.const("has_aux", False)
    if not isinstance(has_aux, bool):
        return Data(call)
    loss, aux = (vm.item(result, Const(n), call.node) for n in (0, 1)) if has_aux else (result, NONE)
    of_one_array = made["argnums"] is None and JAX_ARRAY in call.first.types
    gradients = vm.derive(
        vm.new_call(call.node, ops.GRADIENT, [loss, call.first]), (JAX_ARRAY,) if of_one_array else ()
    )
    if made.name.endswith("value_and_grad"):
        return Tuple((Tuple((loss, aux)) if has_aux else loss, gradients))
    return Tuple((gradients, aux)) if has_aux else gradients


def _derivative(vm: Interpreter, trace: Trace, result: Value) -> Value:
    return vm.derive(vm.new_call(trace.at.node, ops.GRADIENT, [result, trace.at.first]), ())


_COMPILED = Transformation(Tracing.RECORDED)
_MAPPED = Transformation(Tracing.BATCHED, maps=True)
_GRADIENTS = Transformation(Tracing.DIFFERENTIATED, finish=_gradients)
_STATIC = "static_argnums static_argnames"
_EAGER = "<eager>"

transformation("jax.{jit,checkpoint} flax.nnx.jit", f"fun * {_STATIC}", _COMPILED)
transformation("flax.nnx.remat", "f * static_argnums", _COMPILED)
transformation("flax.linen.{jit,remat,checkpoint}", "target", _COMPILED._replace(arrays_only=True))
transformation("equinox.{filter_jit,filter_checkpoint}", "fun", _COMPILED._replace(arrays_only=True))
transformation(
    "jax.pmap",
    "fun axis_name * in_axes out_axes static_broadcasted_argnums|static_argnums",
    _COMPILED._replace(maps=True),
)
transformation(
    "equinox.filter_pmap", "fun * in_axes out_axes", _COMPILED._replace(maps=True, arrays_only=True)
)
transformation("flax.nnx.scan jax.shard_map", "f", _COMPILED._replace(keeps_axes=False))
transformation("jax.vmap", "fun in_axes out_axes", _MAPPED)
transformation("flax.nnx.vmap", "f * in_axes out_axes", _MAPPED)
transformation("equinox.filter_vmap", "fun * in_axes out_axes", _MAPPED._replace(arrays_only=True))
transformation("jax.{grad,value_and_grad}", "fun argnums has_aux", _GRADIENTS)
transformation("flax.nnx.{grad,value_and_grad}", "f * argnums has_aux", _GRADIENTS)
transformation("equinox.filter_{grad,value_and_grad}", "fun * has_aux", _GRADIENTS._replace(arrays_only=True))
transformation("jax.{jacfwd,jacrev,jacobian,hessian}", "fun argnums", _GRADIENTS._replace(finish=_derivative))


@function("jax.{custom_jvp,custom_vjp,named_call} flax.linen.{compact,nowrap}")
def _same_function(vm: Interpreter, call: Call) -> Value | None:
    return call.args[0] if call.args else None


@function("jax.ensure_compile_time_eval jax.disable_jit")
def _eager_block(vm: Interpreter, call: Call) -> Value:
    return Object(call, (_EAGER,))


@method(_EAGER, "__enter__")
def _leave_the_trace(vm: Interpreter, call: Call) -> Value:
    vm.set_ambient({**vm.context.ambient, TRACE: None})
    return NONE
