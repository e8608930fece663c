"""What `does`, `returns` and `called` mean, in terms of the PyTorch calls that would do the same."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import library_calls
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import Const, Data, Entity, External, Object, Value, is_assigned
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.arguments import arguments_of_kind, is_of_kind
from flake8_mlbugs.domain.events import (
    Backward,
    GradientsCleared,
    GradientsClipped,
    ModeSet,
    SchedulerStep,
    Step,
)
from flake8_mlbugs.model_rows import Action, Row
from flake8_mlbugs.models.frameworks._shared import fresh_call, manage
from flake8_mlbugs.models.torch.modules import learn_module
from flake8_mlbugs.models.torch.optimizers import OPTIMIZER
from flake8_mlbugs.models.torch.schedulers import SCHEDULER

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def stand_in(row: Row, vm: Interpreter, call: Call, callee: Value) -> Value | None:
    """None if an argument that the row names cannot be told, so that the call is judged as it was."""
    acts = [(action, _meant(action.argument, call, callee)) for action in row.does or ()]
    source = _meant(row.of, call, callee) if row.returns else []
    if not all(values for _, values in acts) or (row.returns and len(source) != 1):
        return None
    if isinstance(callee, Class) and not row.returns:
        return None if not acts else _acted(vm, acts, call, None)
    return _acted(vm, acts, call, _result(vm, row, call, callee, source))


def _acted(
    vm: Interpreter, acts: list[tuple[Action, list[Value]]], call: Call, result: Value | None
) -> Value | None:
    for action, values in acts:
        for value in values:
            if not isinstance(value, Const):
                _act(vm, action, value, call)
    return result


def _meant(argument: str, call: Call, callee: Value) -> list[Value]:
    """By position or name; else what the receiver holds under that name; else each argument of that kind."""
    given = call.args[call.is_method :]
    if argument.isdigit():
        return given[int(argument) : int(argument) + 1]
    if argument in call.keywords:
        return [call.keywords[argument]]
    if isinstance(callee, Function):
        for parameter, value in zip(callee.positional_parameters, call.args, strict=False):
            if parameter.arg == argument:
                return [value]
    if call.is_method:
        receiver = call.first
        if argument == "self":
            return [receiver]
        if isinstance(receiver, Entity) and is_assigned(receiver, argument):
            return [receiver.vars[argument]]
        if receiver.origin and argument in receiver.origin.keywords:
            return [receiver.origin.keywords[argument]]
    return arguments_of_kind(argument, call)


def _act(vm: Interpreter, action: Action, value: Value, call: Call) -> None:
    if action.verb == "backward" and is_of_kind("model", value):
        # It works out a loss of its own, from a forward pass on inputs that are not known.
        output = vm.call(value, vm.new_call(call.node, ops.UNNAMED, [Data()]))
        value = vm.derive(fresh_call(vm, call, [output]), ())
    at = fresh_call(vm, call, [value])
    if action.verb == "backward":
        vm.emit(Backward(at, value, by_framework=True))
    elif action.verb == "clip":
        vm.emit(GradientsClipped(at, value, None))
    elif action.verb == "clear":
        vm.emit(GradientsCleared(at, value))
    elif action.verb != "step":
        learn_module(value)
        vm.emit(ModeSet(at, value, action.verb == "train"))
    elif roles.SCHEDULER in value.types or (value.is_duck and action.argument == "scheduler"):
        # Whether it passes a metric is not known.
        vm.emit(SchedulerStep(at, value, Data() if "Plateau" in "".join(value.types) else None))
    else:
        vm.emit(Step(at, value))


def _result(vm: Interpreter, row: Row, call: Call, callee: Value, source: list[Value]) -> Value:
    if row.returns == "argument":
        return source[0]
    if row.returns:
        given = source[0]
        if row.returns == "optimizer" and is_of_kind("model", given):
            given = vm.call_method(given, "parameters", vm.new_call(call.node, ops.UNNAMED, []))
        made = vm.new_call(call.node, call.op, [given])
        made.name = OPTIMIZER if row.returns == "optimizer" else SCHEDULER
        made.open_keywords = True
        built = vm.construct(made)
        built.types += (row.name,)  # so that a method of its own is out of sight, and may have a row
        return built
    result = library_calls.keep(vm, callee, call)
    if isinstance(callee, External) and vm.models.is_class(callee.name):
        instance = call.result = Object(call, vm.models.types_of(callee.name))
        instance.arguments = call
        return instance
    return result


def _for_each_batch(vm: Interpreter, call: Call, run: Callable[[], object]) -> None:
    batches = Data(None, (roles.LOADER,))
    manage(call.first, [batches])
    vm.for_each(batches, call.node, lambda _: run())


def _once(vm: Interpreter, call: Call, run: Callable[[], object]) -> None:
    run()


CALLERS = {"each-batch": _for_each_batch, "once": _once}
