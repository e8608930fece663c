"""`LightningModule`: its hooks run as the Trainer runs them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.kinds import (
    NONE,
    OTHER_ENTRIES,
    TRUE,
    Attribute,
    Const,
    Data,
    Dict,
    List,
    Object,
    Some,
    Tuple,
    Value,
    constant,
    entries_of,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FRAMEWORK,
    GRAD,
    GradientsCleared,
    GradientsClipped,
    ModeSet,
    SchedulerDriven,
    Step,
    TrainerRun,
)
from flake8_mlbugs.models.frameworks._shared import ENTRY, backward, fresh_call, manage, run_hook, train_on
from flake8_mlbugs.models.torch.modules import MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

LIGHTNING_MODULE = "lightning.LightningModule"
_TRAINER = "lightning.Trainer"
_CONFIGURED = "<configured optimizers>"
_EVALUATION_HOOKS = frozenset(
    registry.split(
        "{validation,test,predict}_step {validation,test}_{step,epoch}_end "
        "on_{validation,test,predict}_{batch,epoch}_{start,end}"
    )
)

registry.declare_class(LIGHTNING_MODULE, bases=MODULE)
registry.declare_class(_TRAINER)
registry.alias("pytorch_lightning", "lightning.pytorch")
registry.alias("lightning.pytorch.{,core.,core.module.,core.lightning.}LightningModule", LIGHTNING_MODULE)
registry.alias("lightning.pytorch.{,trainer.,trainer.trainer.}Trainer", _TRAINER)


@method(_TRAINER, "fit validate test predict")
def _drive(vm: Interpreter, call: Call) -> None:
    """The call still escapes; the hooks are checked as entry points."""
    if call.name != "predict":
        vm.emit(TrainerRun(call, trains=call.name == "fit"))
    manage(call.args[0], call.inputs[1:])


@method(LIGHTNING_MODULE, ENTRY)
def _hook(vm: Interpreter, call: Call) -> Value | None:
    module = call.args[0]
    if not isinstance(module, Object):
        return None
    if call.name in _EVALUATION_HOOKS:
        vm.emit(ModeSet(call, module, False))
        with vm.ambient(**{FRAMEWORK: call, GRAD: call}):
            return run_hook(vm, call)
    if call.name not in ("configure_optimizers", "training_step"):
        return None
    with vm.ambient(**{FRAMEWORK: call}):
        optimizers, _ = _configured(vm, module, call)
        if call.name == "training_step":
            batches = Data(None, (roles.LOADER,))
            manage(module, [batches])
            vm.for_each(batches, call.node, lambda _: _train_batch(vm, module, optimizers, call))
    return NONE


def _train_batch(vm: Interpreter, module: Object, optimizers: list[Value], call: Call) -> None:
    _run_if_defined(vm, module, "on_train_batch_start", call)
    result = run_hook(vm, call)
    if _is_automatic(vm, module, call):
        for optimizer in optimizers:
            vm.emit(GradientsCleared(fresh_call(vm, call, [optimizer]), optimizer))
        train_on(vm, result, call)
        _run_if_defined(vm, module, "on_after_backward", call)
        for optimizer in optimizers:
            vm.emit(Step(fresh_call(vm, call, [optimizer]), optimizer))
    _run_if_defined(vm, module, "on_train_batch_end", call)


def _run_if_defined(vm: Interpreter, module: Object, hook: str, at: Call) -> Value | None:
    if not module.cls or not find_member(vm, module.cls.lineage, hook):
        return None
    call = vm.new_call(at.node, ops.UNNAMED, [])
    call.rest = (Some((Data(),)),)
    return vm.call_method(module, hook, call)


def _is_automatic(vm: Interpreter, module: Object, at: Call) -> bool | None:
    setting = vm.attribute(module, "automatic_optimization", at.node)
    if (
        isinstance(setting, Attribute)
        and setting.owner is module
        and not (module.incomplete or module.is_duck)
    ):
        setting = TRUE
    return bool(setting.value) if isinstance(setting, Const) else None


def _configured(vm: Interpreter, module: Object, at: Call) -> tuple[list[Value], list[Value]]:
    """The optimizers and schedulers that `configure_optimizers` gives; it runs once for each entry."""
    if _CONFIGURED not in module.vars:
        vm.store(module, _CONFIGURED, NONE)
        result = _run_if_defined(vm, module, "configure_optimizers", at) or Data()
        automatic = _is_automatic(vm, module, at)
        optimizers, schedulers = [], []
        for value, interval in _declared(result, "epoch"):
            manage(module, [value])
            if roles.SCHEDULER in value.types:
                schedulers.append(value)
                if automatic is not False:
                    vm.emit(SchedulerDriven(at, value, interval if automatic else None))
            else:
                optimizers.append(value)
        # With alternatives or unknowns among them, the place of each in the result is not known.
        known = len(result.options()) == 1 and all(roles.OPTIMIZER in each.types for each in optimizers)
        lists = Tuple(tuple(optimizers)), Tuple(tuple(schedulers)), Const(known)
        vm.store(module, _CONFIGURED, Tuple(lists))
    parts = [list(exact_items(each) or ()) for each in exact_items(module.vars[_CONFIGURED]) or (NONE, NONE)]
    return parts[0], parts[1]


def _declared(value: Value, interval: str | None, depth: int = 0) -> Iterator[tuple[Value, str | None]]:
    """Each optimizer or scheduler in any of the accepted forms, with the interval that applies to it."""
    for option in value.options() if depth < 6 else ():
        if isinstance(option, Dict):
            entries = entries_of(option)
            given = constant(entries["interval"], UNKNOWN) if "interval" in entries else "epoch"
            unsure = OTHER_ENTRIES in option.vars or constant(entries.get("frequency", Const(1))) != 1
            for key in ("optimizer", "lr_scheduler", "scheduler"):
                if key in entries:
                    # An interval beside "lr_scheduler", not inside it, is ignored by Lightning.
                    own = (
                        (given if isinstance(given, str) and not unsure else None)
                        if key == "scheduler"
                        else interval
                    )
                    yield from _declared(entries[key], own, depth + 1)
        elif isinstance(option, (Tuple, List)) and (sequence := sequence_of(option)):
            for item in sequence.flattened():
                yield from _declared(item, interval, depth + 1)
        elif not isinstance(option, Const):
            yield option, interval


@method(LIGHTNING_MODULE, "optimizers lr_schedulers")
def _configured_objects(vm: Interpreter, call: Call) -> Value:
    module = call.args[0]
    if isinstance(module, Object):
        found = _configured(vm, module, call)[call.name == "lr_schedulers"]
        stored = exact_items(module.vars[_CONFIGURED])
        if found and stored and constant(stored[2]):
            return found[0] if len(found) == 1 else List(call, tuple(found))
    unknown = Data(call)
    unknown.names = (call.name,)
    return unknown


method(LIGHTNING_MODULE, "manual_backward", params="self loss")(backward)


@method(LIGHTNING_MODULE, "clip_gradients", params="self optimizer gradient_clip_val")
def _clip(vm: Interpreter, call: Call) -> Value:
    vm.emit(GradientsClipped(call, call["optimizer"] or Data(), call["gradient_clip_val"]))
    return NONE


@method(LIGHTNING_MODULE, "log log_dict print save_hyperparameters toggle_optimizer untoggle_optimizer")
def _bookkeeping(vm: Interpreter, call: Call) -> Value:
    return NONE
