"""What the training frameworks have in common."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    NONE,
    OTHER_ENTRIES,
    Choice,
    Const,
    Dict,
    Entity,
    Tuple,
    Value,
    entries_of,
)
from flake8_mlbugs.domain.events import Backward
from flake8_mlbugs.domain.roles import MANAGED

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

ENTRY = "<entry>"
"""The method that models how a framework calls a hook. Its call has the hook's name and unknown arguments."""


def manage(framework: Value, values: Iterable[Value]) -> None:
    """Not journalled: rules ask after the run."""
    for value in values:
        for each in {value, *value.options()}:
            if isinstance(each, Entity):
                each.vars[MANAGED] = framework


def fresh_call(vm: Interpreter, like: Call, args: list[Value]) -> Call:
    """A call at the place of `like`, but at the present moment."""
    call = vm.new_call(like.node, like.op, args)
    call.name = like.name
    return call


def run_hook(vm: Interpreter, call: Call) -> Value:
    """Run the user's method for an ENTRY call."""
    inner = call.with_args(call.args[1:])
    inner.context, inner.previous = vm.context, vm.tail
    return vm.call_method(call.args[0], call.name, inner)


def train_on(vm: Interpreter, result: Value, call: Call) -> None:
    """Backpropagate what a hook returned: the loss, or a mapping or tuple that starts with it."""
    ways = result.alternatives if isinstance(result, Choice) else (((), result),)
    if losses := [(guards, loss) for guards, each in ways if (loss := _loss_in(each))]:
        loss = result if tuple(losses) == ways else join(losses, call)
        vm.emit(Backward(fresh_call(vm, call, [loss]), loss, by_framework=True))


def _loss_in(result: Value) -> Value | None:
    if isinstance(result, Dict):
        # Entries whose keys are not known may hold it.
        return entries_of(result).get("loss") or (result if OTHER_ENTRIES in result.vars else None)
    if isinstance(result, Tuple):
        return next(result.flattened(), None)
    return None if isinstance(result, Const) else result


def backward(vm: Interpreter, call: Call) -> Value | None:
    """`framework.backward(loss)`."""
    loss = call["loss"]
    if loss is None:
        return None
    vm.emit(Backward(call, loss, by_framework=True))
    return NONE
