"""Calling a layer: how `training` reaches it, and whose code then runs."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.notes import ItemSet
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call, signature
from flake8_mlbugs.core.values.definitions import Method
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Choice,
    Const,
    Data,
    Entity,
    Object,
    Value,
    constant,
    contents_of,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.callables import Callee, callee_of
from flake8_mlbugs.domain.events import LAYER_CALL, TRACE, LayerCalled, Trace, Unset, tracing
from flake8_mlbugs.domain.keras_models import DROPS, LAYER, MODEL, NORMALISES, SOME_LAYER, SYMBOLIC
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import TF_TENSOR
from flake8_mlbugs.source.syntax import imports

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

APPLY = "<apply>"
"""The method that a library layer models in place of `call`. Its call has the layer as `args[0]`."""
_BUILT = "<built>"
_BACKEND = "KERAS_BACKEND"

registry.declare_class(LAYER)
registry.declare_family("keras.layers", LAYER)


def uses_tensorflow(vm: Interpreter) -> bool:
    """Whether the running file is TensorFlow code. Keras 3 alone may have another backend."""
    return imports(vm.context.module, "tensorflow")


def backend(vm: Interpreter) -> str | None:
    """The backend that the program chooses, else Keras's default. None if it is no constant."""
    chosen = [each.value for each in vm.notes.get(ItemSet, ()) if constant(each.index) == _BACKEND]
    for call in vm.calls.get(Op("os.environ.setdefault"), ()):
        chosen += call.args[1:] if constant(call.first) == _BACKEND else ()
    chosen += [each.first for each in vm.calls.get(Op("keras.config.set_backend"), ())]
    names = {constant(each) for each in chosen} or {"tensorflow"}
    return name if len(names) == 1 and isinstance(name := names.pop(), str) else None


def records_graphs(vm: Interpreter) -> bool:
    """Whether Keras traces the user's code with TensorFlow, which other backends import for `tf.data`."""
    return uses_tensorflow(vm) and backend(vm) == "tensorflow"


def own_method(vm: Interpreter, owner: Value, name: str) -> Value | None:
    """A method that the project's class defines, bound to the instance."""
    member = find_member(vm, owner.cls.lineage, name) if isinstance(owner, Object) and owner.cls else None
    return Method(member, owner) if member else None


def is_symbolic(call: Call) -> bool:
    return any(SYMBOLIC in each.types for given in call.args[:2] for each in (given, *_items(given)))


def _items(value: Value) -> list[Value]:
    return [] if LAYER in value.types else contents_of(value)


def output_types(vm: Interpreter, call: Call) -> tuple[str, ...]:
    return vm.models.types_of(SYMBOLIC if is_symbolic(call) else TF_TENSOR)


@method(LAYER, "__call__")
def _call(vm: Interpreter, call: Call) -> Value:
    layer = call.layer = call.args[0]
    own = own_method(vm, layer, "call")
    callee = callee_of(own) if own else None
    outer: LayerCalled | None = vm.context.ambient.get(LAYER_CALL)
    names = [each.node.arg for each in callee.parameters] if callee else ["inputs", "training"]
    place = names.index("training") + 1 if "training" in names else None
    # The second argument of an attention or recurrent layer is a tensor.
    is_second = len(call.args) == 3 and not {MODEL, DROPS, NORMALISES}.isdisjoint(layer.types)
    by_position = place is not None and place < len(call.args) and (callee or is_second)
    given = call.args[place] if place and by_position else call["training"]
    training = _training(given, outer, callee, names)
    called = LayerCalled(call, layer, training, bool(outer and outer.frozen) or _is_frozen(layer), outer)
    if outer:
        outer.inner.append(called)
    else:
        vm.emit(called)
    with vm.ambient(**{LAYER_CALL: called}):
        if own:
            keywords = {**call.keywords, "training": training} if place and not by_position else call.keywords
            called.result = _run_own(vm, call, own, call.with_args(call.args[1:], keywords))
        else:
            called.result = _run_library(vm, call)
    return called.result


def _training(
    given: Value | None, outer: LayerCalled | None, callee: Callee | None, names: list[str]
) -> Value:
    if given and constant(given, True) is not None:
        return given
    if outer and not isinstance(outer.training, Unset):
        return outer.training
    default = callee.parameters[names.index("training")].default if callee and "training" in names else None
    value = getattr(default, "value", None)
    return Const(True, default) if value is True else Unset(False if value is False else None)


def _is_frozen(layer: Value) -> bool:
    if not isinstance(layer, Object):
        return False
    some = layer.vars.get(SOME_LAYER)
    flags = [layer.vars.get("trainable"), some.vars.get("trainable") if isinstance(some, Entity) else None]
    if flags[0] is None and layer.arguments:
        flags[0] = layer.arguments.keywords.get("trainable")
    return any(each is not None and constant(each) is not True and not _is_optional(each) for each in flags)


def _is_optional(flag: Value) -> bool:
    """Set by a branch that a setting chooses, so that some runs leave it on."""
    guards = [guard for own, _ in flag.alternatives for guard in own] if isinstance(flag, Choice) else []
    may_be_on = any(constant(each, True) for each in flag.options())
    # A library's constant, such as an absl flag, is a setting too.
    are_settings = all(guard.is_setting for guard in guards)
    return bool(guards) and may_be_on and are_settings


def _run_own(vm: Interpreter, call: Call, own: Value, inner: Call) -> Value:
    layer = call.args[0]
    if isinstance(layer, Entity) and _BUILT not in layer.vars and (build := own_method(vm, layer, "build")):
        vm.store(layer, _BUILT, NONE)
        # Keras builds outside of any graph.
        with vm.ambient(**{TRACE: None}):
            vm.invoke(build, [Data()], call)
    with ExitStack() as stack:
        if is_symbolic(call) and TRACE not in call.ambient and records_graphs(vm):
            stack.enter_context(tracing(vm, Trace(call, call, "tensorflow", "Keras", own)))
        inner.context, inner.previous = vm.context, vm.tail
        return vm.call(own, inner)


def _run_library(vm: Interpreter, call: Call) -> Value:
    layer, *args = call.args
    applied = call.with_args(list(call.args) if args else [layer, call["inputs"] or Data()])
    applied.context, applied.previous, applied.layer = vm.context, vm.tail, layer
    for model in vm.models.methods_for(layer.types, APPLY):
        if model.handler and (result := model.handler(vm, applied)):
            return result
    return layer_output(vm, applied)


def layer_output(
    vm: Interpreter, call: Call, op: Op = ops.KERAS_LAYER, given: Value | None = None, **keywords: Value
) -> Data:
    """The neutral operation `op` of a layer, on `given` or else on the inputs of its APPLY call."""
    made = vm.new_call(call.node, op, [given] if given else call.args[1:], keywords)
    made.layer, made.name = call.layer, call.layer.types[0] if call.layer else call.name
    made.signature = signature("input")
    return vm.derive(made, output_types(vm, call))


def made_with(call: Call) -> Call:
    """What the constructor of a call's receiver was given; anything, if that is out of sight."""
    owner = call.args[0]
    if isinstance(owner, Object) and owner.arguments:
        return owner.arguments
    unknown = call.with_args([], {})
    unknown.open_keywords = True
    return unknown
