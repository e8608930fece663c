"""Whether a number measures the model, and whether a scheduler would take it for the time."""

from __future__ import annotations

from collections.abc import Iterable

from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import Attribute, Choice, Object, Value, constant
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import FORWARD, LossComputed, MetricComputed
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import MEASURES

_METRICS = hints.LOSS | {"acc", "accuracy", "metric", "score", "auc", "dice", "iou", "miou", "psnr", "mae"}
_TIMES = frozenset({"epoch", "step", "steps", "iter", "iteration", "count"})
_NOT_TOLD_THE_EPOCH = ("ReduceLROnPlateau", "Unnamed", "SequentialLR", "ChainedScheduler", "LRScheduler")


def takes_the_epoch(scheduler: Value) -> bool:
    """Whether a library's scheduler is known to read the first argument of `step` as the epoch."""
    if not isinstance(scheduler, Object) or roles.SCHEDULER not in scheduler.types:
        return False
    kind, made = scheduler.types[0], scheduler.arguments
    if made and made.const("gamma") == 1:
        return False  # its rate is the same in every epoch
    if kind.startswith("timm."):
        return True
    if made and "name" in made.signature:
        name = constant(made["name"])
        return isinstance(name, str) and "plateau" not in name
    # The project's own subclass of the base has formulas of its own, and the base's `step`.
    return kind.rpartition(".")[2] not in _NOT_TOLD_THE_EPOCH or (
        kind.endswith(".LRScheduler") and scheduler.cls is not None
    )


def is_metric(program: Program, value: Value) -> bool:
    """Whether a number was computed from a network's output or a loss; if flow is silent, by its name."""
    if isinstance(value, Choice):
        # A number only stands in until the first score. None, or an epoch, is for another scheduler.
        given = [
            each
            for each in value.options()
            if not isinstance(constant(each), (int, float)) and each.op != ops.UNSTABLE
        ]
        return bool(given) and all(is_metric(program, each) for each in given)
    scores = {each.result for each in program.events(LossComputed)}
    scores.update(each.result for each in program.events(MetricComputed))
    sources = list(ancestors(value, _numbers))
    if any(each in scores or (each.origin and _is_output(each)) for each in sources):
        return True
    if any(each.op == ops.COUNTER for each in sources) and not any(map(_is_unknown, sources)):
        return False
    made = value.origin
    named = (
        [value, made.first] if made and made.op in (ops.ITEM, ops.DIV, ops.MEAN, ops.ATTRIBUTE) else [value]
    )
    return any(hints.named(each, _METRICS) for each in named) and not hints.named(value, _TIMES - {"epoch"})


def _is_output(value: Value) -> bool:
    made = value.origin
    forward = made.ambient.get(FORWARD) if made else None
    return forward is not None and value.born > forward.at.born and value.op not in (*MEASURES, ops.UNSTABLE)


def _is_unknown(value: Value) -> bool:
    return value.origin is not None and value.origin.unseen is not None


def _numbers(value: Value) -> Iterable[Value]:
    is_count = value.op in (*MEASURES, ops.COUNTER) or (
        isinstance(value, Attribute) and value.name == "shape"
    )
    return () if is_count or roles.MODULE in value.types else inputs_of(value)
