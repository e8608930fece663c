"""Models that predict quantities, and are scored as if they picked classes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import nested_in, unwrapped
from flake8_mlbugs.core.values.kinds import NONE, Value, constant, library_name
from flake8_mlbugs.domain import estimators, ops, roles
from flake8_mlbugs.domain.events import (
    Compiled,
    LossApplied,
    MetricComputed,
    ModelFitted,
    Predicted,
    RowsSplit,
)
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.operations import UNCHANGED
from flake8_mlbugs.queries.rows.order.cells import Cells, source_of

_ACCURACIES = frozenset({"accuracy", "acc", "keras.metrics.Accuracy"})
_DISTANCES = ("squared", "absolute", "huber", "logcosh", "mse", "mae", "msle", "mape")
_TORCH_DISTANCES = (ops.MSE_LOSS, ops.L1_LOSS, ops.SMOOTH_L1_LOSS, ops.HUBER_LOSS)
_UNBOUNDED = (Scale.LOGITS, Scale.RELU)
_CLASS_LABELS = (ops.ONE_HOT, ops.DUMMIES, ops.CLASS_NUMBERS, ops.GT, ops.GE, ops.EQ)
_NOISE = UNCHANGED | {ops.ADD, ops.CLAMP}


class Misscored(NamedTuple):
    """`at` asks for the accuracy of what `trained` shows to be a `task`."""

    at: Call
    task: str
    trained: Call


def accuracies_of_quantities(program: Program) -> Iterator[Misscored]:
    yield from _compiled(program)
    yield from _of_regressors(program)
    for loss in program.calls(*_TORCH_DISTANCES):
        output, target = (unwrapped(loss[name] or NONE, UNCHANGED) for name in ("input", "target"))
        for test in (
            program.calls_in(loss.loops[0] if loss.loops else loss.entry, ops.EQ)
            if output.scale in _UNBOUNDED
            else ()
        ):
            if {unwrapped(each, UNCHANGED - {ops.CAST}) for each in test.args} == {output, target}:
                yield Misscored(test, "regression", loss)


def _compiled(program: Program) -> Iterator[Misscored]:
    compiles = program.events(Compiled)
    for compiled in compiles:
        call = compiled.at
        metrics = call["metrics"] or (call.args[3] if call.args[3:] else NONE)
        if not any((constant(each) or library_name(each)) in _ACCURACIES for each in nested_in(metrics)):
            continue
        end = min(
            (each.at.born for each in compiles if each.model is compiled.model and each.at.born > call.born),
            default=None,
        )
        fits = [
            each
            for each in program.events(ModelFitted)
            if each.model is compiled.model
            and call.born < each.at.born
            and (end is None or each.at.born < end)
        ]
        # With no fit in sight, only a function hands the model to someone who may train it.
        if not (_is_shown(program, compiled.model, fits) if fits else call.running_function):
            continue
        if rebuilds := next((each for each in fits if _is_reconstruction(each)), None):
            yield Misscored(call, "reconstruction", rebuilds.at)
        elif _regresses(program, compiled) and not any(_has_class_labels(each.target) for each in fits):
            yield Misscored(call, "regression", fits[0].at if fits else call)


def _is_shown(program: Program, model: Value, fits: list[ModelFitted]) -> bool:
    """A network of Q-values is fitted in silence, and nothing reads its metrics."""
    if any(
        each.at.name != "train_on_batch" and each.at.const("verbose", 1) not in (0, False) for each in fits
    ):
        return True
    keys = (constant(each.args[1]) for each in program.calls(ops.GETITEM))
    is_read = any(isinstance(each, str) and each.removeprefix("val_") in _ACCURACIES for each in keys)
    return is_read or any(each.model is model and each.target for each in program.events(Predicted))


def _is_reconstruction(fit: ModelFitted) -> bool:
    """The target is the input, perhaps before noise was added. One-hot rows do have an accuracy."""
    if fit.target is None or _has_class_labels(fit.target):
        return False
    return unwrapped(fit.features, _NOISE) is unwrapped(fit.target, _NOISE)


def _regresses(program: Program, compiled: Compiled) -> bool:
    """A distance as the loss, and an output that is no probability."""
    loss = compiled.at["loss"] or NONE
    name = str(constant(loss) or library_name(loss)).lower().replace("_", "")
    if not any(word in name for word in _DISTANCES):
        return False
    outputs = [
        each.prediction
        for each in program.events(LossApplied)
        if each.compiled is compiled.model and each.call.born > compiled.at.born
    ]
    return bool(outputs) and outputs[0].scale in _UNBOUNDED


def _has_class_labels(target: Value | None) -> bool:
    made = source_of(Cells(target)).made if target else None
    return made is not None and (
        made.op in _CLASS_LABELS or (made.op == ops.TRANSFORM and roles.ENCODER in made.first.types)
    )


def _of_regressors(program: Program) -> Iterator[Misscored]:
    for split in program.events(RowsSplit):
        call = split.at
        settings = call.first.arguments if call.is_method else call
        if split.internal and settings and settings.const("scoring") == "accuracy":
            if made := _regressor(settings["estimator"]):
                yield Misscored(settings, "regression", made)
    for metric in program.events(MetricComputed):
        made = (
            unwrapped(metric.prediction, UNCHANGED - {ops.CAST}).origin
            if metric.label == "accuracy_score"
            else None
        )
        if made and made.op == ops.PREDICT and (built := _regressor(made.first)):
            yield Misscored(metric.at, "regression", built)


def _regressor(model: Value | None) -> Call | None:
    last = estimators.final_estimator(estimators.itself(model)) if model else None
    return last.origin if last and roles.REGRESSOR in last.types else None
