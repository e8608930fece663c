"""Scores that do not add up over batches, and are averaged over them all the same."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.graph import nested_in, operands_through, unwrapped
from flake8_mlbugs.core.values.kinds import NONE, Const, Value
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import FORWARD, Compiled, MetricComputed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.units.batches import (
    MEANS,
    SAME_NUMBER,
    Extent,
    Total,
    Totals,
    has_single_samples,
    is_over_batches,
    listed,
    plain,
    uses_after,
    without_percent,
)
from flake8_mlbugs.queries.values.units.counts import is_of_one_batch

_OF_THE_WHOLE_SET = (
    "f1",
    "fbeta",
    "precision",
    "recall",
    "auc",
    "auroc",
    "matthews",
    "kappa",
    "balanced",
    "specificity",
)
_PICKS = SAME_NUMBER | {ops.UNPACK, ops.GETITEM}
_STEPS = {"validation_step": True, "test_step": True, "training_step": False}
"""Lightning's hooks, and whether what they log is averaged over the epoch by default."""
_SCORE_WORDS = frozenset(
    {"precision", "recall", "auc", "auroc", "fbeta", "fmeasure", "fscore", "sensitivity", "specificity"}
)


class Averaged(NamedTuple):
    score: Call
    label: str
    at: Site
    """Where the mean is taken."""


def averaged_scores(program: Program) -> Iterator[Averaged]:
    """F1, AUC, precision and recall of single batches, whose mean then stands for the epoch."""
    scores = {each.result: each for each in program.events(MetricComputed) if _needs_the_whole_set(each)}
    totals = program.shared(Totals)
    for mean in program.calls(ops.DIV, *MEANS) if program.events(Loop) else ():
        if FORWARD in mean.ambient or not mean.args:
            continue
        total = totals.of(without_percent(mean.first)) if mean.op == ops.DIV else listed(mean)
        if total is None or not is_over_batches(total.loop) or has_single_samples(program, total.loop):
            continue
        found = _score_in(totals, total, scores)
        if found and (not mean.inside(total.loop) or _outlives(program, mean, total.loop)):
            yield Averaged(*found, mean)
    for logged in program.calls(Op(".log"), Op(".log_dict")) if scores else ():
        hooks = [name for each in logged.invocations if (name := each.function.name) in _STEPS]
        if hooks and logged.const("on_epoch", _STEPS[hooks[0]]) is True:
            for value in nested_in(logged["value"] or logged["dictionary"] or NONE):
                if metric := scores.get(unwrapped(without_percent(value), _PICKS)):
                    yield Averaged(metric.at, metric.label, logged)


def _needs_the_whole_set(metric: MetricComputed) -> bool:
    """The micro average of single labels is the accuracy, and so is the weighted recall."""
    label = metric.label.lower()
    if label.endswith("curve") or not any(word in label for word in _OF_THE_WHOLE_SET):
        return False
    settings = metric.at.first.arguments if metric.at.is_method else metric.at
    if settings is None:
        return False
    # The wrappers of torchmetrics that take a `task` give the micro average by default.
    default = "micro" if settings.const("task") == "multiclass" and not metric.needs_scores else "macro"
    average = settings.const("average", default)
    if (average == "weighted" and label.startswith("recall")) or settings.const(
        "multidim_average"
    ) == "samplewise":
        return False
    return average not in ("micro", "samples") and (average is None or isinstance(average, str))


def _score_in(totals: Totals, total: Total, scores: dict[Value, MetricComputed]) -> tuple[Call, str] | None:
    term = without_percent(total.term)
    if term.origin and term.op == ops.MUL and len(term.origin.args) == 2:
        others = [
            each
            for each in term.origin.args
            if totals.extent(each, total.loop) not in (Extent.SIZE, Extent.ONE)
        ]
        term = without_percent(others[0]) if len(others) == 1 else term
    for option in term.options():
        if metric := scores.get(unwrapped(option, _PICKS)):
            is_of_the_batch = all(
                is_of_one_batch(each, total.loop) for each in (metric.truth, metric.prediction)
            )
            return (metric.at, metric.label) if is_of_the_batch else None
        if (
            (made := plain(option).origin)
            and (label := _written_by_hand(made))
            and is_of_one_batch(option, total.loop)
        ):
            return made, label
    return None


def _written_by_hand(ratio: Call) -> str | None:
    """`tp / (tp + fp)`, or `2 * p * r / (p + r)` of two of these. An IoU has three counts below the line."""
    if ratio.op != ops.DIV or len(ratio.args) != 2:
        return None
    above, below = (_operands(each, op) for each, op in zip(ratio.args, (ops.MUL, ops.ADD), strict=True))
    if len(below) != 2 or not set(above) <= set(below):
        return None
    if len(above) == 1 and all(
        each.origin and each.op == ops.SUM and len(each.origin.inputs) == 1 for each in below
    ):
        return "precision or recall"
    parts = [option.origin for each in below for option in each.options() if not isinstance(option, Const)]
    return "F1" if len(above) == 2 and all(each and _written_by_hand(each) for each in parts) else None


def _operands(value: Value, op: Op) -> list[Value]:
    found = (plain(each) for each in operands_through(plain(value), (op,)))
    return [each for each in found if each.op != op and not isinstance(each, Const)]


def _outlives(program: Program, mean: Call, loop: Loop) -> bool:
    """Whether a running mean, such as a meter's, is more than the text of a progress bar."""
    return any(without_percent(value) is mean.result for _, value in uses_after(program, loop))


def keras_batch_scores(program: Program) -> Iterator[tuple[Call, Function]]:
    """The plain functions among a model's metrics that are named for such a score. Keras averages them."""
    for compiled in program.events(Compiled):
        for metric in nested_in(compiled.at["metrics"] or NONE):
            words = hints.words(metric.name) if isinstance(metric, Function) else ()
            if (
                isinstance(metric, Function)
                and words
                and ("f1" in metric.name.lower() or not _SCORE_WORDS.isdisjoint(words))
            ):
                yield compiled.at, metric
