"""Train and eval mode."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.events import before
from flake8_mlbugs.core.flow.guards import guards_for
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.run.registry import attribute, method
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Data, Entity, Flag, Value, contents_of
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import FORWARD, FRAMEWORK, ModeSet
from flake8_mlbugs.models.torch.modules import MODULES, is_module, learn_module

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@method(MODULES, "train eval", params="self mode")
def _set_mode(vm: Interpreter, call: Call) -> Value | None:
    module, mode = call.args[0], call.const("mode", call.name == "train")
    sure = is_module(module)
    if len(call.inputs) > 2 or (not sure and (len(call.inputs) > 1 and not isinstance(mode, bool))):
        return None
    if mode is UNKNOWN and (given := call["mode"]) and given.op != ops.TRAINING:
        # `model.train(phase == "train")` goes with every other test of the phase.
        arms = [(guards_for(given, truth), partial(_emit_mode, vm, call, truth)) for truth in (True, False)]
        vm.branch(arms, call.node)
        return module
    if call.name == "train" and not sure and hints.named(module, hints.DRIVER):
        return None
    learn_module(module)
    _emit_mode(vm, call, None if mode is UNKNOWN else bool(mode))
    return module


def _emit_mode(vm: Interpreter, call: Call, training: bool | None) -> None:
    at = call.with_args(call.args)
    at.context, at.previous, at.name = vm.context, vm.tail, call.name
    vm.emit(ModeSet(at, call.args[0], training))


@attribute(MODULES, "training", op=ops.TRAINING)
def _training(vm: Interpreter, call: Call) -> Value:
    forward = vm.context.ambient.get(FORWARD)
    holder = forward.root if forward else None
    if holder is None:
        if FRAMEWORK in call.ambient and (flag := _flag(call, call, call.args[0])).truth is not None:
            return flag
        entry_key = f"<training {call.entry.born}>"
        owner = call.args[0]
        return owner.vars.setdefault(entry_key, Data(call)) if isinstance(owner, Entity) else Data(call)
    holder.training = holder.training or _flag(call, holder.at, holder.module)
    training: Value = holder.training
    return training


def _flag(read: Call, at: Call, module: Value) -> Flag:
    """Settled if, on every path to `at`, the last thing done to the whole network set one mode."""
    flag = Flag(read)
    # A network whose method is running, as `model.predict(x)` or a hook is, passes its mode on to its parts.
    running = {next(iter(each.arguments.values()), module) for each in at.invocations}
    wholes = {module}
    wholes.update(
        each for each in running if roles.MODULE in each.types and module in ancestors(each, contents_of)
    )
    last = before(
        at,
        lambda each: (
            type(each) is ModeSet or (type(each) is Unseen and not wholes.isdisjoint(each.at.inputs))
        ),
        wrap=False,
    )
    switches = [each for each in last.events if type(each) is ModeSet and each.module in wholes]
    if not last.open and len(switches) == len(last.events) and len({each.training for each in switches}) == 1:
        flag.truth = switches[0].training
    return flag
