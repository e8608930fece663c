"""`Sequential`, and the lists and dicts of modules and parameters."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.guards import negated, opaque_guard
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.run.subscripts import SLICE
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    OTHER_ENTRIES,
    Const,
    Data,
    Dict,
    Entity,
    Object,
    Some,
    Value,
    entries_of,
    sequence_of,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Repeated
from flake8_mlbugs.models.python.containers import DICT_LIKE, LIST_LIKE, fill
from flake8_mlbugs.models.shapes.loops import forget_changing_shapes
from flake8_mlbugs.models.torch.modules import APPLY, MODULE, SEQUENTIAL, learn_module

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_Apply = Callable[[Value, Value], Value]

registry.declare_class(
    [SEQUENTIAL, "torch.nn.{ModuleList,ParameterList}"], bases=[MODULE, LIST_LIKE], params="modules|values"
)
registry.declare_class(
    "torch.nn.{ModuleDict,ParameterDict}", bases=[MODULE, DICT_LIKE], params="modules|parameters"
)


@method(SEQUENTIAL, "__init__")
def _sequential(vm: Interpreter, call: Call) -> None:
    owner, *layers = call.args
    assert isinstance(owner, Entity)
    if len(layers) == 1 and isinstance(named := layers[0], Dict):
        entries = entries_of(named)
        owner.vars.update((key, layer) for key, layer in entries.items() if isinstance(key, str))
        layers = list(entries.values())
        if others := named.vars.get(OTHER_ENTRIES):
            layers.append(Some((others, Data())))
    vm.set_items(owner, [*layers, *call.rest])


@method("torch.nn.{ModuleList,ParameterList}", "__init__", params="self modules|values")
def _module_list(vm: Interpreter, call: Call) -> None:
    owner, given = call.args[0], call["modules"]
    assert isinstance(owner, Entity)
    vm.set_items(owner, vm.items(given, call) if given and not isinstance(given, Const) else ())


@method((SEQUENTIAL, "torch.nn.ModuleList", "torch.nn.ParameterList"), "__getitem__")
def _slice(vm: Interpreter, call: Call) -> Value | None:
    """A slice is a container of the same kind, so its layers stay registered."""
    owner, index = call.args
    sequence = sequence_of(owner)
    if index.types != SLICE or not sequence or not isinstance(owner, Object) or owner.cls:
        return None
    part = Object(call, owner.types)
    vm.set_items(part, vm.items(vm.item(sequence, index, call.node), call))
    return part


@method("torch.nn.{ModuleDict,ParameterDict}", "__init__", params="self modules|parameters")
def _module_dict(vm: Interpreter, call: Call) -> None:
    owner = call.args[0]
    assert isinstance(owner, Entity)
    fill(vm, owner, call["modules"], call.with_args([], {}))
    owner.vars.update((key, each) for key, each in entries_of(owner).items() if isinstance(key, str))


@method(SEQUENTIAL, APPLY, params="self input")
def _run_sequential(vm: Interpreter, call: Call) -> Value | None:
    def apply(layer: Value, value: Value) -> Value:
        learn_module(layer)
        return vm.invoke(layer, [value], call)

    layers, value = sequence_of(call.args[0]), call["input"]
    return in_turn(vm, layers.items, value, call, apply) if layers and layers.items and value else None


def in_turn(vm: Interpreter, steps: tuple[Value, ...], value: Value, call: Call, apply: _Apply) -> Value:
    """Pass a value through steps, some of which may be optional or repeated."""
    for step in steps:
        if not isinstance(step, Some):
            value = apply(step, value)
        elif step.guards:
            arms = [
                (step.guards, partial(in_turn, vm, step.items, value, call, apply)),
                (negated(step.guards), partial(_same, value)),
            ]
            value = vm.branch(arms, call.node)
        else:
            value = _repeatedly(vm, step, value, call, apply)
    return value


def _same(value: Value) -> Value:
    return value


def _repeatedly(vm: Interpreter, run: Some, value: Value, call: Call, apply: _Apply) -> Value:
    """Layers that a loop added: how many there are, and so their sizes, is unknown."""
    start = Data(vm.new_call(call.node, ops.CARRIED, [value]), value.types)
    start.shape = value.shape
    is_run = opaque_guard()
    end = vm.branch([((is_run,), partial(in_turn, vm, run.items, start, call, apply))], call.node)
    vm.forget(is_run)
    vm.emit(Repeated(call, start, end))
    forget_changing_shapes(vm, start.born, [(start, end)], [end])
    result = Data(vm.new_call(call.node, ops.CARRIED, [end]), end.types)
    # After a slice or an assignment at an unknown place, any of the layers may be the last.
    if not (run.origin and run.origin.op in (ops.GETITEM, ops.SETITEM)):
        result.scales, result.shape = end.scales if end.scale else (), end.shape
    return result
