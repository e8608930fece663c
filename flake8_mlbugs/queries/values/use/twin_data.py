"""Prepared rows, or a transform, that nothing uses, while training takes the older one."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import Object, Value
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import (
    SAMPLE_TRANSFORM,
    Constructed,
    Forward,
    LoaderBuilt,
    ModelFitted,
    Resampled,
    RowsSplit,
    Step,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.use.fates import Dropped, Fates
from flake8_mlbugs.queries.values.use.twins import DATA, Twin, follows, kind_of, made_from, named
from flake8_mlbugs.source.syntax import nodes_in

_CLEANING = tuple(map(Op, split(".{dropna,fillna,drop_duplicates,interpolate,ffill,bfill,replace,clip}")))
_WRITERS = (Op(".to_csv"), Op(".to_parquet"))
_CLEAN = frozenset({"clean", "cleaned", "cleansed", "filtered", "trimmed", "deduped"})
_LABELS = {ops.TRANSFORM: "the transformed rows", ops.RESAMPLED: "the resampled rows"}
_TREES = ("sklearn.ensemble.", "sklearn.tree.", "xgboost.", "lightgbm.", "catboost.")


class _Taker(NamedTuple):
    """Rows are fitted on, split or written out."""

    at: Call
    rows: Value
    model: Value | None = None


def unused_preparations(program: Program) -> Iterator[Twin]:
    """Rows are cleaned, scaled or resampled, and the work goes on with them as they were before."""
    takers = [_Taker(each.at, each.features, each.model) for each in program.events(ModelFitted)]
    takers += [_Taker(each.at, each.sources[0]) for each in program.events(RowsSplit) if each.sources]
    takers += [_Taker(each, each.first) for each in program.calls(*_WRITERS)]
    for call, source, dropped in _dropped_preparations(program) if takers else ():
        for taker in takers:
            behind = list(made_from(taker.rows)) if follows(taker.at, call) else []
            if source in behind and not _is_done_anyway(call, taker, behind):
                taken = [each.origin for each in behind if each.origin and source in each.origin.inputs]
                later = [each for each in taken if each.born > call.born]
                first = min(later, key=lambda each: each.born, default=taker.at)
                yield Twin(_LABELS.get(call.op, "the cleaned table"), dropped, source, first)
                break


def _dropped_preparations(program: Program) -> Iterator[tuple[Call, Value, Dropped]]:
    cleanings = program.calls(*_CLEANING)
    made = [(each, _whole_table(each.first)) for each in cleanings]
    made += [(each, each.args[1]) for each in program.calls(ops.TRANSFORM) if _scales_or_fills(each.first)]
    made += [(each.at, each.features) for each in program.events(Resampled)]
    fates = Fates(program, DATA)
    yield from ((call, source, dropped) for call, source in made if (dropped := named(fates, call)))
    # A copy is cleaned in place, or some rows are picked under a name that says why.
    for call in program.calls(ops.COPY, ops.GETITEM) if "pandas" in program.libraries else ():
        is_said = call.result is not None and hints.named(call.result, _CLEAN)
        if (
            roles.FRAME in call.first.types
            and (is_said or call.op == ops.COPY)
            and (dropped := named(fates, call))
        ):
            work = set(nodes_in(dropped.statements))
            if is_said or any(each.node in work for each in cleanings):
                yield call, _whole_table(call.first), dropped


def _scales_or_fills(step: Value) -> bool:
    return roles.SCALER in step.types or "sklearn.impute.SimpleImputer" in step.types


def _whole_table(table: Value) -> Value:
    """`df`, for `df.copy().drop_duplicates()`."""
    while table.origin and table.op in (ops.COPY, *_CLEANING) and not table.names:
        table = table.origin.first
    return table


def _is_done_anyway(call: Call, taker: _Taker, behind: Iterable[Value]) -> bool:
    """Whether the rows or the model get a step of the same kind, or the model may have no need of it."""
    if call.op not in _LABELS:
        return any(each.op in _CLEANING and each.born > call.born for each in behind)
    model = taker.model
    if model is None or any(each.op == call.op for each in behind):
        return True
    is_indifferent = roles.SCALER in call.first.types and kind_of(model).startswith(_TREES)
    return is_indifferent or _has_steps(model)


def _has_steps(model: Value) -> bool:
    inner = model.arguments["estimator"] if model.arguments and roles.SEARCH in model.types else model
    return inner is None or roles.PIPELINE in inner.types


def unused_augmentations(program: Program) -> Iterator[Twin]:
    """A transform is built for one data set, and that gets the transform of another."""
    built = program.events(Constructed)
    transforms = [each for each in built if _is_transform(each.instance)]
    if len(transforms) < 2:
        return
    made = {each.instance for each in transforms}
    takers = [
        (each.at, handed)
        for each in built
        if each.instance not in made
        if (handed := made.intersection(option for value in each.at.inputs for option in value.options()))
    ]
    for newer in transforms:
        may_matter = newer.instance.cls is not None or _augments(newer.instance)
        if not may_matter or (program.events(Forward) and not _trains(program)):
            continue
        others = [each.instance for each in transforms if each.instance.cls is newer.instance.cls]
        given = [(at, older) for at, handed in takers for older in others if older in handed]
        for at, older in () if any(_augments(each) for _, each in given) else given:
            is_shared = len({each.node for each, other in given if other is older}) > 1
            side = at.const("train", at.const("split"))
            if (side in (True, "train") or (is_shared and side is None)) and _differ(newer.at, older):
                if dropped := named(Fates(program, DATA), newer.at):  # last, since it searches the project
                    yield Twin("the other transform", dropped, older, at)
                break


def _is_transform(value: Object) -> bool:
    """A library's, or an object of the project's that is called and is no network."""
    if value.cls is None:
        return SAMPLE_TRANSFORM in value.types
    return value.types == ("builtins.object",) and any(
        "__call__" in each.pending for each in value.cls.lineage
    )


def _differ(made: Call, other: Value) -> bool:
    return other.origin is None or ast.dump(other.origin.node) != ast.dump(made.node)


def _augments(pipeline: Value) -> bool:
    steps = (
        part for each in (pipeline.arguments.inputs if pipeline.arguments else ()) for part in nested_in(each)
    )
    return any("<random-transform>" in each.types for each in steps)


def _trains(program: Program) -> bool:
    shuffles = any(each.at.const("shuffle") is True for each in program.events(LoaderBuilt))
    return shuffles or bool(program.events(Step))
