"""Calls that leave the project: into library models, or out of sight."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.flow.notes import Constructed
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, ITEMS, Choice, Const, Data, External, List, Object, Value
from flake8_mlbugs.core.values.ops import Op

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

# Models of these rely on the arguments that Python's own syntax gives them.
_PROTOCOL_ARITY = {"__getitem__": 1, "__delitem__": 1, "__setitem__": 2, "__setattr__": 2, "__unpack__": 1}


def apply_models(vm: Interpreter, models: Sequence[registry.Model], call: Call) -> Value | None:
    """The result that the first willing model gives."""
    default_op = call.op
    for handler, signature, op, types, _ in models:
        call.signature, call.op = signature, op or default_op
        result = handler(vm, call) if handler else derive(vm, call, types or None)
        if result is not None:
            if call.result is None:
                call.result = result
                vm.calls[call.op].append(call)
            return result
    call.op = default_op
    return None


def derive(vm: Interpreter, call: Call, types: tuple[str, ...] | None = None) -> Data:
    """The result of the operation `call.op`, after its refiners; typed like its inputs unless told.

    Lists among the arguments are replaced by what they hold now, since they may change later.
    """
    args = call.args
    for value in args:
        if type(value) is List:
            args[args.index(value)] = value.vars[ITEMS]
    result = call.result = Data(call, _shared_types(args) if types is None else types)
    vm.calls[call.op].append(call)
    if call.op in vm.models.refiners:
        for refiner in vm.models.refiners[call.op]:
            refiner(vm, call, result)
    return result


def _shared_types(args: Sequence[Value]) -> tuple[str, ...]:
    """An array's type wins. A number's counts only if no unknown is beside it, as that may be an array."""
    plain: tuple[str, ...] | None = None
    for value in args:
        if isinstance(value, Data):
            types = value.types
            if not types:
                plain = ()
            elif not types[0].startswith("builtins."):
                return types
            elif plain is None and types[0] != "builtins.slice":
                plain = types
    return plain or ()


def escape(vm: Interpreter, callee: Value, call: Call, reason: Reason = Reason.CALL) -> Data:
    """Record a call whose effects are out of sight. Its result is unknown."""
    result = derive(vm, call, ())
    lose_sight(vm, call, callee, reason)
    return result


def through_options(vm: Interpreter, choice: Choice, use: Call, run: Callable[[], Value]) -> Value:
    """`run` uses each option in turn. `use` is what gets lost if there are too many ways to them."""
    if not vm.budget.enter_choice(choice):
        return escape(vm, choice, use, Reason.ALTERNATIVES)
    result = run()
    vm.budget.leave_choice()
    return result


def from_each_option(vm: Interpreter, choice: Choice, use: Call, take: Callable[[Value], Value]) -> Value:
    def joined() -> Value:
        return join([(guards, take(each)) for guards, each in choice.without_constants()], vm.site(use.node))

    return through_options(vm, choice, use, joined)


def keep(vm: Interpreter, callee: Value, call: Call) -> Data:
    """The result of a call that does nothing now. What it was given stays with that result all the same."""
    result = derive(vm, call, ())
    vm.holdings.add(Unseen(call, callee, Reason.CALL, vm.holdings))
    return result


def lose_sight(vm: Interpreter, call: Call, callee: Value, reason: Reason) -> Unseen:
    unseen = call.unseen = Unseen(call, callee, reason, vm.holdings)
    if call.is_method or type(callee) is not External or not all(map(isinstance, call.inputs, repeat(Const))):
        vm.emit(unseen)
        if not any(tells(call) for tells in vm.models.gives_only_data):
            vm.holdings.add(unseen)
    if reason.is_limit:
        vm.budget.refused.append(unseen)
    return unseen


def call_external(vm: Interpreter, callee: External, call: Call) -> Value:
    name = call.name = callee.name
    call.op = Op(name)
    vm.budget.steps += 1
    if callee.root in vm.models.learning:
        vm.ml_seen += 1
    if (models := vm.models.functions.get(name)) and (result := apply_models(vm, models, call)):
        return result
    if vm.models.is_class(name):
        return construct(vm, call)
    owner, _, last = name.rpartition(".")
    if owner in vm.models.classes and call.args and owner in call.args[0].types:
        # `nn.Module.__init__(self)`
        if result := call_library_method(vm, call.args[0], last, call.with_args(call.args[1:])):
            return result
    return derive(vm, call, ()) if vm.models.is_transparent(name) else escape(vm, callee, call)


def construct(vm: Interpreter, call: Call, class_name: str | None = None) -> Object:
    """An instance of the library class that was called, or of `class_name`."""
    instance = Object(call, vm.models.types_of(class_name or call.name))
    call.result = instance
    vm.calls[call.op].append(call)
    initialise(vm, instance, call)
    if ANY in instance.types and not vm.models.is_transparent(call.name):
        lose_sight(vm, call, vm.models.external(call.name), Reason.CALL)
    vm.emit(Constructed(call, instance))
    return instance


def initialise(vm: Interpreter, instance: Object, call: Call) -> None:
    """Run the library part of a constructor: every `__init__` model of the instance's types, bases first."""
    call.signature = vm.models.constructor_signature(instance.types)
    instance.arguments = call
    for model in reversed(vm.models.methods_for(instance.types, "__init__")):
        if model.handler:
            bound = as_method_call(instance, "__init__", call)
            bound.op, bound.signature = ops.INIT, model.signature
            model.handler(vm, bound)


def call_library_method(vm: Interpreter, receiver: Value, name: str, call: Call) -> Value | None:
    """What the models of the receiver's types make of a method call, if anything."""
    if name == "__init__" and isinstance(receiver, Object):
        initialise(vm, receiver, call)
        return Const(None)
    types = (f"builtins.{type(receiver.value).__name__}",) if isinstance(receiver, Const) else receiver.types
    models = vm.models.methods_for(types, name)
    if not models or (name in _PROTOCOL_ARITY and _PROTOCOL_ARITY[name] != len(call.args)):
        return None
    return apply_models(vm, models, as_method_call(receiver, name, call))


def as_method_call(receiver: Value, name: str, call: Call) -> Call:
    bound = Call(
        call.node, call.context, call.previous, Op(f".{name}"), [receiver, *call.args], call.keywords
    )
    bound.name, bound.is_method = name, True
    if call.rest or call.open_keywords:
        bound.rest, bound.open_keywords = call.rest, call.open_keywords
    return bound


def call_unmodelled_method(vm: Interpreter, receiver: Value, name: str, call: Call) -> Value:
    bound = as_method_call(receiver, name, call)
    types = receiver.types
    if isinstance(receiver, Const) or (
        types and ANY not in types and all(map(vm.models.is_transparent, types))
    ):
        return derive(vm, bound, ())
    return escape(vm, receiver, bound, Reason.MANAGER if name in ("__enter__", "__exit__") else Reason.CALL)
