"""Where rows reach a model, to train it or to be run through it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import Data, Object, Tuple, Value, sequence_of
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    FORWARD,
    LAYER_CALL,
    TRACE,
    Forward,
    LoaderBuilt,
    MetricComputed,
    ModelFitted,
    Predicted,
    RowsSplit,
    StepFitted,
    TrainerFed,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes.evaluation import Usage
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.row_sets import Cut, Rows
from flake8_mlbugs.queries.rows.trace import Trace
from flake8_mlbugs.queries.rows.tracer import Tracer

_HAND_WRITTEN = (ops.STD, Op(".fillna"), ops.MIN, ops.MAX, ops.MEAN)
"""The operations of scaling or filling by hand."""
_IN_MEMORY = (Op("torch.utils.data.TensorDataset"), Op("torch.utils.data.Subset"))
_IN_A_NETWORK = (TRACE, LAYER_CALL)


class Use(NamedTuple):
    """`features` train `model`, or are run through it."""

    at: Call
    model: Value | None
    features: Value
    trace: Trace
    trains: bool
    target: Value | None = None
    result: Value | None = None
    split: RowsSplit | None = None
    """The split that the call makes by itself."""


def model_uses(program: Program) -> list[Use]:
    """In the order of the run. Use through `program.shared`."""
    trace = program.shared(Tracer).trace
    uses = []
    for fit in program.events(ModelFitted):
        uses.append(Use(fit.at, fit.model, fit.features, trace(fit.features), True, fit.target))
        for features, target in validation_sets(fit):
            uses.append(Use(fit.at, fit.model, features, trace(features), False, target))
    for fed in program.events(TrainerFed):
        uses.append(
            Use(fed.at, fed.model, fed.data, trace(fed.data), fed.trains, fed.data if fed.labelled else None)
        )
    for run in program.events(Predicted):
        uses.append(Use(run.at, run.model, run.features, trace(run.features), False, run.target, run.result))
    for split in program.events(RowsSplit):
        if split.internal and split.sources:
            features, *others = split.sources
            target = others[0] if others else None
            uses.append(Use(split.at, None, features, trace(features), True, target, split=split))
    if forwards := program.events(Forward):
        trained = program.shared(Usage).trained
        for each in forwards:
            if given := each.at.inputs[1:]:
                uses.append(
                    Use(each.at, each.module, given[0], trace(given[0]), each in trained, None, each.result)
                )
    return sorted(uses, key=lambda use: use.at.born)


def validation_sets(fit: ModelFitted) -> Iterator[tuple[Value, Value | None]]:
    """The features and target of `(X, y)`, of each pair in a list, or of a dataset."""
    listed = sequence_of(fit.validation)
    if fit.validation is None:
        return
    if listed is None:
        yield fit.validation, None
    elif isinstance(fit.validation, Tuple) and listed.source is None and listed.items:
        yield listed.items[0], listed.items[-1]
    else:
        for each in listed.flattened():
            pair = sequence_of(each)
            if not pair or not pair.items:
                yield each, None
            elif isinstance(pair.items[0], Data):
                yield pair.items[0], pair.items[-1]


def scores_of(program: Program) -> dict[Value, list[Value]]:
    """For the result of each use, the scores that were computed from it. Use through `program.shared`."""
    results = {use.result: use for use in program.shared(model_uses) if use.result}
    scores = {result: [result] for result, use in results.items() if use.target}
    first = min((use.at.born for use in results.values()), default=0)

    def sources(value: Value) -> Iterable[Value]:
        is_older = isinstance(value, Data) and value.born < first
        return () if is_older or value in results else inputs_of(value)

    for metric in program.events(MetricComputed) if results else ():
        for value in ancestors(Tuple((metric.truth, metric.prediction)), sources):
            if value in results:
                scores.setdefault(value, []).append(metric.result)
    return scores


def evaluations(program: Program) -> list[tuple[Use, Use | None]]:
    """Each run of a model, with the latest training of that model before it. Use through `program.shared`."""
    found = []
    trainings: dict[Value | None, list[Use]] = {}
    for use in program.shared(model_uses) if program.shared(handles_rows) else ():
        if use.trains:
            trainings.setdefault(use.model, []).append(use)
        else:
            earlier = (
                each for each in reversed(trainings.get(use.model, ())) if each.at.entry is use.at.entry
            )
            found.append(
                (use, next((each for each in earlier if compatible(each.at.guards, use.at.guards)), None))
            )
    return found


def have_the_same_rows(use: Use, fit: Use) -> bool:
    """One item of a stream stands for all its items, so it is the same one only within one iteration."""
    rows = use.trace.rows
    if rows is None or rows is not fit.trace.rows or use.trace.window != fit.trace.window:
        return False
    is_item = any(each.cut is Cut.ONE and each.at and each.at.op != ops.BATCH for each in rows.upwards())
    return not is_item or (bool(use.at.loops) and use.at.loops[-1] in fit.at.loops)


def pairs(program: Program) -> list[tuple[Call, Value, Value]]:
    """Where features and their target are handed over together. Use through `program.shared`."""
    found = [(fit.at, fit.features, fit.target) for fit in program.events(ModelFitted) if fit.target]
    for split in program.events(RowsSplit):
        if len(split.sources) > 1 and (split.internal or split.label == "train_test_split"):
            found.append((split.at, split.sources[0], split.sources[1]))
    datasets = program.calls(Op("torch.utils.data.TensorDataset"))
    return found + [(call, call.args[0], call.args[1]) for call in datasets if len(call.args) == 2]


def handles_rows(program: Program) -> bool:
    """Whether anything in the file could leak. Most PyTorch scripts stop here."""
    if any(map(program.events, (RowsSplit, StepFitted, ModelFitted, TrainerFed))):
        return True
    datasets = [each.at.first for each in program.events(LoaderBuilt)]
    if len(set(datasets)) < len(datasets) or len(program.calls(*_IN_MEMORY)) > 1:
        return True
    return any(
        not call.loops and not call.ambient.get(FORWARD) and call.ambient.keys().isdisjoint(_IN_A_NETWORK)
        for call in program.calls(*_HAND_WRITTEN)
    )


def runs_by_place(program: Program) -> dict[object, list[tuple[Use, Use | None]]]:
    """The evaluations that each call in the source makes. Use through `program.shared`."""
    found: dict[object, list[tuple[Use, Use | None]]] = {}
    for run in program.shared(evaluations):
        found.setdefault(run[0].at.node, []).append(run)
    return found


def unseen_split(use: Use, fit: Use) -> Rows | None:
    """The cut by which unseen code took the scored or the training rows from rows that they share."""
    paths = use.trace.rows.parting_from(fit.trace.rows) if use.trace.rows and fit.trace.rows else None
    firsts = [path[0] for path in paths or ()]
    return next((each for each in firsts if each.cut is Cut.UNSEEN and each.at and each.at.unseen), None)


def is_scored(program: Program, use: Use) -> bool:
    """Whether a score is computed from what the model gives."""
    return use.result in program.shared(scores_of)


def is_prepared_in_sight(program: Program, use: Use) -> bool:
    """Whether all that was done to the rows is known, back to a split or a file. Unseen code is a gap."""
    if program.limits_met and any(map(_is_cut_short, ancestors(use.features))):
        return False
    for rows in use.trace.rows.upwards() if use.trace.rows and not use.trace.opaque else ():
        if rows.cut is Cut.UNSEEN:
            program.hold_back(use.at, rows.at.unseen if rows.at else None)
            return False
        if rows.split:
            return True
        if rows.parent is None:
            return rows.at is not None and rows.at.op in (ops.READ, ops.UNPACK)
    return False


def _is_cut_short(value: Value) -> bool:
    unseen = value.origin.unseen if value.origin else None
    return bool(unseen and unseen.reason.is_limit) or (isinstance(value, Object) and value.incomplete)


def origin_of_rows(trace: Trace, at: Site) -> list[tuple[Site, str]]:
    """The trail to where the held-out rows at a site were set aside, read or handed in."""
    cuts = list(trace.rows.upwards()) if trace.rows else []
    split = next((each.split for each in cuts if each.split and each.held_out), None)
    if split:
        return [(split.at, "the rows are held out here")]
    picks = [each.at for each in cuts if each.cut in (Cut.SLICE, Cut.SOURCE) and each.at]
    function = at.entry.function
    origin = picks[0] if picks else at.route[-1] if not function else function.at
    return [(origin, f"the {trace.side_text} rows come from here")]
