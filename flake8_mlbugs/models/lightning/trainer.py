"""What sets the loops going: a call of the Trainer, or else a hook that is an entry point."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import (
    ANY,
    NONE,
    Choice,
    Const,
    Data,
    Entity,
    Object,
    Value,
)
from flake8_mlbugs.domain.events import (
    FRAMEWORK,
    GRAD,
    ModeSet,
    TrainerRun,
)
from flake8_mlbugs.models.frameworks._shared import ENTRY, manage, run_hook
from flake8_mlbugs.models.lightning.hooks import CALLBACK, DATA_MODULE, LIGHTNING_MODULE, TRAINER, hook_of
from flake8_mlbugs.models.lightning.loops import FITTED, Run
from flake8_mlbugs.models.torch.modules import learn_module

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_STAGES = {"validate": "validation", "test": "test", "predict": "predict"}
_STEPS = {f"{stage}_step": stage for stage in _STAGES.values()}
_EVALUATION_HOOKS = frozenset(
    registry.split(
        "{validation,test}_{step,epoch}_end on_{validation,test,predict}_{,batch_,epoch_}{start,end}"
    )
)
_FIT = "self model train_dataloaders|train_dataloader val_dataloaders datamodule"
_EVALUATE = "self model dataloaders * datamodule"
_LAST_MODULE = "<last module>"


@method(TRAINER, "fit", params=_FIT)
@method(TRAINER, _STAGES, params=_EVALUATE)
def _drive(vm: Interpreter, call: Call) -> Value | None:
    """The call escapes unless the module is in sight."""
    trainer = call.args[0]
    if call.name != "predict":
        vm.emit(TrainerRun(call, trains=call.name == "fit"))
    manage(trainer, call.inputs[1:])
    model = _given(call, "model") or (trainer.vars.get(_LAST_MODULE) if isinstance(trainer, Entity) else None)
    if model is None or not _is_in_sight(vm, model, f"{_STAGES.get(call.name, 'training')}_step"):
        return None
    if isinstance(trainer, Entity):
        vm.store(trainer, _LAST_MODULE, model)
    arms = model.without_constants() if isinstance(model, Choice) else [((), model)]
    vm.branch([(guards, partial(_run, vm, call, each)) for guards, each in arms], call.node)
    return Data(call)


@method(ANY, "fit", params=_FIT, first=True)
@method(ANY, _STAGES, params=_EVALUATE, first=True)
def _drive_by_unknown(vm: Interpreter, call: Call) -> Value | None:
    """An unknown that is given a Lightning module to fit is a Trainer, which a config may have built."""
    model = call["model"]
    return _drive(vm, call) if model and LIGHTNING_MODULE in model.types else None


def _given(call: Call, parameter: str) -> Value | None:
    value = call[parameter]
    return None if isinstance(value, Const) else value


def _is_in_sight(vm: Interpreter, model: Value, step: str) -> bool:
    present = [each for each in model.options() if not isinstance(each, Const)]
    return all(LIGHTNING_MODULE in each.types and hook_of(vm, each, step) for each in present)


def _run(vm: Interpreter, call: Call, module: Value) -> None:
    assert isinstance(module, Object)
    made = call.args[0].arguments
    listed = nested_in((made["callbacks"] if made else None) or NONE)
    callbacks = [each for each in listed if isinstance(each, Object) and each.cls]
    data = _given(call, "datamodule")
    first = _given(call, "train_dataloaders" if call.name == "fit" else "dataloaders")
    if first and any(DATA_MODULE in each.types for each in first.options()):
        data, first = first, None
    run = Run(vm, call, module, data, callbacks)
    if call.name == "fit":
        run.fit(first, _given(call, "val_dataloaders"))
    else:
        run.evaluate(_STAGES[call.name], first)


@method(LIGHTNING_MODULE, ENTRY)
def _module_hook(vm: Interpreter, call: Call) -> Value | None:
    module, entry = call.args[0], call.entry.function
    if not isinstance(module, Object) or entry is None:
        return None
    awaits_fit = FITTED not in module.vars and hook_of(vm, module, "training_step")
    if call.name in ("training_step", "configure_optimizers") or (
        awaits_fit and call.name == "validation_step"
    ):
        _fit_alone(vm, call, module)
    elif call.name in _STEPS:
        Run(vm, call, module).evaluate(_STEPS[call.name])
    else:
        if awaits_fit:
            # The steps may be inherited, and then they are no entry points of this file.
            vm.postponed.append(
                (entry, lambda: None if FITTED in module.vars else _fit_alone(vm, call, module))
            )
        return _in_evaluation(vm, call, module)
    return NONE


def _fit_alone(vm: Interpreter, call: Call, module: Object) -> None:
    vm.budget.begin(drives=True)
    Run(vm, call, module).fit()


@method(CALLBACK, ENTRY)
def _callback_hook(vm: Interpreter, call: Call) -> Value | None:
    if len(call.args) < 3 or not call.name.startswith("on_"):
        return None
    learn_module(call.args[2])
    return _in_evaluation(vm, call, call.args[2])


def _in_evaluation(vm: Interpreter, call: Call, module: Value) -> Value | None:
    if call.name not in _EVALUATION_HOOKS:
        return None
    vm.emit(ModeSet(call, module, False))
    with vm.ambient(**{FRAMEWORK: call, GRAD: call}):
        return run_hook(vm, call)
