"""The Hugging Face `Trainer`: it runs the whole loop, and trains on what `compute_loss` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain.events import FRAMEWORK, TrainerRun
from flake8_mlbugs.models.frameworks._shared import ENTRY, manage, run_hook, train_on

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

TRAINER = "transformers.Trainer"

registry.declare_class(TRAINER, params="model args")
registry.declare_class("transformers.Seq2SeqTrainer", bases=TRAINER)
registry.alias("transformers.trainer.Trainer", TRAINER)


@method(TRAINER, "__init__")
def _made(vm: Interpreter, call: Call) -> None:
    trainer = call.args[0]
    manage(trainer, call.inputs[1:])
    vm.escape(vm.models.external(TRAINER), call)


@method(TRAINER, "train evaluate predict")
def _run(vm: Interpreter, call: Call) -> Value:
    """These set the model's mode and step the optimizer and scheduler that the trainer was made with."""
    trainer = call.args[0]
    if call.name != "predict":
        vm.emit(TrainerRun(call, trains=call.name == "train"))
    made = trainer.arguments
    reaching = call.with_args([*call.args, *(made.inputs if made else ())])
    reaching.name, reaching.op, reaching.is_method = call.name, call.op, True
    return vm.escape(trainer, reaching)


@method(TRAINER, ENTRY)
def _hook(vm: Interpreter, call: Call) -> Value | None:
    if call.name != "compute_loss":
        return None
    with vm.ambient(**{FRAMEWORK: call}):
        result = run_hook(vm, call)
        train_on(vm, result, call)
    return result
