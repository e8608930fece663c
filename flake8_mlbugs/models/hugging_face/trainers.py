"""`Trainer` and TRL's subclasses: they run the whole loop, and train on what `compute_loss` returns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.registry import method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import (
    Choice,
    Const,
    Data,
    Dict,
    Entity,
    Object,
    Tuple,
    Value,
    entries_of,
)
from flake8_mlbugs.core.values.sites import Context
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import FRAMEWORK, GRAD, ModeSet, OwnLoss, TrainerFed, TrainerRun
from flake8_mlbugs.index.digests import digest_of
from flake8_mlbugs.models.frameworks._shared import ENTRY, fresh_call, manage, run_hook, train_on
from flake8_mlbugs.models.hugging_face.fields import batch_from
from flake8_mlbugs.models.torch.workers import read_by_workers

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

TRAINER = "transformers.Trainer"
_ARGUMENTS = "transformers.TrainingArguments"
_OUTPUTS = "transformers.EvalPrediction"
_KEPT = ("model", "args", "data_collator", "train_dataset", "eval_dataset", "compute_metrics")
_READING_EVAL_DATA = frozenset({"evaluate", "eval_dataset", "get_eval_dataloader"})
_TRL = "{SFT,DPO,KTO,GRPO,RLOO,Reward,ORPO,CPO,GKD}"

registry.declare_class(TRAINER, params="model args data_collator train_dataset eval_dataset")
registry.declare_class("transformers.Seq2SeqTrainer", bases=TRAINER)
registry.declare_class(f"trl.{_TRL}Trainer", bases=TRAINER, params="model")
registry.declare_class(_ARGUMENTS, params="output_dir")
registry.declare_class(f"transformers.Seq2SeqTrainingArguments trl.{_TRL}Config", bases=_ARGUMENTS)
registry.declare_class([_OUTPUTS, "transformers.TrainerCallback"])
registry.alias("trl.experimental.{orpo,cpo,gkd}", "trl")  # where later versions keep these
registry.alias("transformers.trainer.Trainer", TRAINER)
registry.alias("transformers.training_args.TrainingArguments", _ARGUMENTS)
registry.alias("transformers.trainer_callback.TrainerCallback", "transformers.TrainerCallback")


def _given(call: Call, name: str) -> Value | None:
    """An argument that is in sight, and is not None."""
    place = call.signature.get(name, (None,))[0]
    value = call.args[place] if place is not None and place < len(call.args) else call.keywords.get(name)
    return None if isinstance(value, Const) else value


@method(TRAINER, "__init__")
def _made(vm: Interpreter, call: Call) -> None:
    trainer = call.args[0]
    manage(trainer, call.inputs[1:])
    if isinstance(trainer, Entity) and (made := trainer.arguments):
        trainer.vars["<given>"] = Tuple(tuple(made.inputs))
        trainer.vars.update({name: value for name in _KEPT if (value := _given(made, name))})
        settings, data = _given(made, "args"), _given(made, "train_dataset")
        if data and settings and settings.arguments:
            read_by_workers(vm, made, data, settings.arguments.keywords.get("dataloader_num_workers"))
        if _given(made, "peft_config"):
            # It puts new adapters on the model.
            vm.escape(vm.models.external(TRAINER), call)


def _held(vm: Interpreter, trainer: Value, name: str) -> Value | None:
    value = trainer.vars.get(name) if isinstance(trainer, Entity) else None
    return None if value is None or isinstance(value, Const) else vm.current(value)


def _override(vm: Interpreter, trainer: Value, name: str) -> Value | None:
    return find_member(vm, trainer.cls.lineage, name) if isinstance(trainer, Object) and trainer.cls else None


def _alternatives(data: Value) -> Iterator[tuple[tuple[Guard, ...], Value]]:
    """Each data set that the value may be, and when. One whose conditions were lost stands as an unknown."""
    if not isinstance(data, Choice):
        yield (data.origin.guards if data.origin else ()), data
        return
    for guards, each in data.without_constants():
        yield guards, each if guards else Data()


def _feed(vm: Interpreter, call: Call, parameter: str, batch: Value | None = None) -> None:
    """Say which rows reach the model, at the place where they were handed over."""
    trainer, trains = call.first, parameter == "train_dataset"
    source, data = call, _given(call, parameter)
    if data is None:
        source, data = trainer.arguments or call, _held(vm, trainer, parameter)
    if data is None or _override(vm, trainer, f"get_{parameter.partition('_')[0]}_dataloader"):
        return
    if source.entry is not call.entry:
        source = call
    # A dict of data sets is scored one by one.
    for whole in entries_of(data).values() if type(data) is Dict else (data,):
        for guards, each in _alternatives(whole):
            place = source.context
            context = Context(place.module, place.region, (*call.guards, *guards), place.ambient)
            keywords = {parameter: each} if source is not call else {}
            at = Call(
                source.node_of(parameter) or source.node, context, vm.tail, call.op, [trainer], keywords
            )
            at.name = call.name
            model = _held(vm, trainer, "model") or trainer
            vm.emit(TrainerFed(at, model, each, trains, call.name != "predict", batch))


def _evaluates_while_training(vm: Interpreter, trainer: Value) -> bool:
    own = _override(vm, trainer, "evaluate")
    if isinstance(own, Function) and _READING_EVAL_DATA.isdisjoint(
        digest_of(own.at.module, own.node).attributes
    ):
        return False
    settings = _held(vm, trainer, "args")
    made = settings.arguments if settings and _ARGUMENTS in settings.types else None
    if made is None:
        return settings is not None
    return any(made.const(name, "no") != "no" for name in ("eval_strategy", "evaluation_strategy"))


def _train_step(vm: Interpreter, call: Call) -> Value | None:
    """One batch goes through those of the collator, `compute_loss` and the model that are the user's."""
    trainer = call.first
    data, model = _held(vm, trainer, "train_dataset"), _held(vm, trainer, "model")
    if data is None:
        return None
    batch = batch_from(vm, data, data, _held(vm, trainer, "data_collator"), call)
    if model is None:
        return batch
    own_loss = _override(vm, trainer, "compute_loss")
    is_plain = (
        isinstance(model, Object) and model.cls and not any(t.startswith("trl.") for t in trainer.types)
    )
    if (
        roles.MODULE not in model.types
        or not (own_loss or is_plain)
        or _override(vm, trainer, "training_step")
    ):
        return batch

    def step() -> None:
        if own_loss:
            result = vm.invoke(own_loss, [trainer, model, batch], call, {"num_items_in_batch": Data()})
            if isinstance(trainer, Object) and isinstance(own_loss, Function):
                vm.emit(OwnLoss(call, trainer, own_loss, model, batch, result))
        else:
            fields = {str(name): value for name, value in entries_of(batch).items()}
            forward = vm.new_call(call.node, ops.UNNAMED, [], {**fields, "**": batch})
            forward.open_keywords = True
            result = vm.call(model, forward)
        train_on(vm, result, call)

    with vm.ambient(**{FRAMEWORK: call}):
        vm.emit(ModeSet(fresh_call(vm, call, [model]), model, True))
        vm.branch([((), step)], call.node)
    return batch


def _outputs(vm: Interpreter, call: Call, data: Value) -> Object:
    """What the model gave for all rows, and their labels."""
    outputs = Object(call, (_OUTPUTS,))
    model = _held(vm, call.first, "model") or call.first
    outputs.vars["predictions"] = Data(vm.new_call(call.node, ops.PREDICT, [model, data]))
    outputs.vars["label_ids"] = Data(vm.new_call(call.node, ops.GETITEM, [data, Const("labels")]))
    return outputs


@method(_OUTPUTS, "__unpack__")
def _unpack(vm: Interpreter, call: Call) -> Value | None:
    outputs, count = call.args
    if not isinstance(outputs, Object) or "label_ids" not in outputs.vars or not isinstance(count, Const):
        return None
    parts = (outputs.vars["predictions"], outputs.vars["label_ids"], Data(call))
    return Tuple(parts[: count.value]) if count.value in (2, 3) and isinstance(count.value, int) else None


def _score(vm: Interpreter, call: Call, parameter: str) -> None:
    _feed(vm, call, parameter)
    data = _given(call, parameter) or _held(vm, call.first, parameter)
    metrics = _held(vm, call.first, "compute_metrics")
    # A subclass may hand it anything.
    is_plain = isinstance(call.first, Object) and not call.first.cls
    if data and is_plain and isinstance(metrics, Function) and metrics.node not in vm.reached:
        with vm.ambient(**{FRAMEWORK: call, GRAD: call}):
            vm.branch([((), partial(vm.invoke, metrics, [_outputs(vm, call, data)], call))], call.node)


@method(TRAINER, "train")
@method(TRAINER, "evaluate", params="self eval_dataset")
@method(TRAINER, "predict", params="self test_dataset")
def _run(vm: Interpreter, call: Call) -> Value:
    """These set the model's mode and step the optimizer and scheduler that the trainer was made with."""
    trainer = call.args[0]
    if call.name != "predict":
        vm.emit(TrainerRun(call, trains=call.name == "train"))
    if call.name != "train":
        _score(vm, call, "test_dataset" if call.name == "predict" else "eval_dataset")
    else:
        _feed(vm, call, "train_dataset", _train_step(vm, call))
        if _evaluates_while_training(vm, trainer):
            _score(vm, call, "eval_dataset")
    made = trainer.arguments
    reaching = vm.new_call(call.node, call.op, [*call.args, *(made.inputs if made else ())], call.keywords)
    reaching.name, reaching.is_method = call.name, True
    return vm.escape(trainer, reaching)


@method(TRAINER, "save_model save_state save_metrics log_metrics push_to_hub create_model_card")
def _saves(vm: Interpreter, call: Call) -> Value:
    return Data(call)


@method(TRAINER, ENTRY)
def _hook(vm: Interpreter, call: Call) -> Value | None:
    if call.name != "compute_loss":
        return None
    with vm.ambient(**{FRAMEWORK: call}):
        result = run_hook(vm, call)
        train_on(vm, result, call)
    trainer, hook = call.first, _override(vm, call.first, call.name)
    if isinstance(trainer, Object) and isinstance(hook, Function) and call.args[2:]:
        vm.emit(
            OwnLoss(call, trainer, hook, _held(vm, trainer, "model") or call.args[1], call.args[2], result)
        )
    return result
