"""A newer result that nothing uses, and the older one of its kind that is used in its place."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in
from flake8_mlbugs.core.values.kinds import Object, Value, entries_of
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import estimators, ops, roles
from flake8_mlbugs.domain.events import (
    SAMPLE_TRANSFORM,
    Constructed,
    Forward,
    LoaderBuilt,
    LossComputed,
    MetricComputed,
    ModelFitted,
    Predicted,
    Resampled,
    Step,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.use import reads
from flake8_mlbugs.queries.values.use.fates import Dropped, Fates, Trail
from flake8_mlbugs.source.bindings import statements_in
from flake8_mlbugs.source.syntax import nodes_in

_SIZES = frozenset({"shape", "len", "type", "dtype", "dtypes", "ndim"})
_DATA = Trail(glances=_SIZES | {"isnull", "isna", "duplicated"})
_MODELS = Trail(
    changing=frozenset({"fit", "compile", "set_params"}), glances=frozenset({"best_params_", "best_score_"})
)
_SAVERS = (Op("joblib.dump"), Op("pickle.dump"), Op("dill.dump"), Op("sklearn.externals.joblib.dump"))
_CLEANING = tuple(map(Op, split(".{dropna,fillna,drop_duplicates,interpolate,ffill,bfill,replace,clip}")))
_TREES = ("sklearn.ensemble.", "sklearn.tree.", "xgboost.", "lightgbm.", "catboost.")


class Twin(NamedTuple):
    """`dropped` holds the newer one, which `label` describes. At `used`, `older` stands in for it."""

    label: str
    dropped: Dropped
    older: Value
    used: Site
    is_misspelt: bool = False
    """The line to change is the one that drops the newer one."""


def _follows(later: Site, earlier: Site) -> bool:
    is_same_run = later.entry is earlier.entry and compatible(later.guards, earlier.guards)
    return later.born > earlier.born and is_same_run


def _named(fates: Fates, at: Site) -> Dropped | None:
    """A result that has a name was meant for something."""
    dropped = fates.of(at)
    return dropped if dropped and dropped.name.strip("_") else None


def _made_from(value: Value) -> Iterator[Value]:
    """Not behind a prediction, which is another kind of thing than its rows."""
    return ancestors(value, lambda each: () if each.op == ops.PREDICT else inputs_of(each))


# Predictions


def stale_predictions(program: Program) -> Iterator[Twin]:
    """Predictions are made and dropped, and those of another model or fit are scored next."""
    made = [each for each in program.events(Predicted) if each.target is None]
    scores, fates = program.events(MetricComputed), Fates(program, _DATA)
    for place, newer in enumerate(made if scores else ()):
        end = made[place + 1].at.born if place + 1 < len(made) else float("inf")
        following = [each for each in scores if each.at.born < end and _follows(each.at, newer.at)]
        if not (place and following and (dropped := _named(fates, newer.at))):
            continue
        for score in following:
            sources = {*_made_from(score.prediction), *_made_from(score.truth)}
            older = next((each for each in reversed(made[:place]) if each.result in sources), None)
            if older and _stands_in(program, older, newer, score):
                yield Twin("the new predictions", dropped, older.result, score.at)
                break


def _stands_in(program: Program, older: Predicted, newer: Predicted, score: MetricComputed) -> bool:
    fits = [each.at.born for each in program.events(ModelFitted) if each.model is newer.model]
    fitted = max((each for each in fits if each < newer.at.born), default=0)
    repeats = any(
        each.label == score.label
        and each.at.born < score.at.born
        and older.result in _made_from(each.prediction)
        for each in program.events(MetricComputed)
    )
    if older.model is newer.model and older.at.born > fitted:
        return repeats and older.features is not newer.features and older.at.name == newer.at.name
    is_scored_otherwise = any(
        each.model is newer.model
        and fitted < each.at.born < newer.at.born
        and each.features is newer.features
        for each in program.events(Predicted)
    )
    return not is_scored_otherwise and (repeats or older.features is newer.features)


def stale_outputs(program: Program) -> Iterator[Twin]:
    """A loop drops a network's output, and takes its loss from what an earlier loop left behind."""
    for loss in program.events(LossComputed):
        loop, given = next(iter(loss.at.loops), None), loss.prediction
        if loop is None or given.born > loop.born or not given.origin or not given.origin.loops:
            continue
        forwards = program.events(Forward)
        if given.origin.loops[0].spans(loop.born) or not any(each.result is given for each in forwards):
            continue
        for newer in program.events(Forward, loop):
            if _follows(loss.at, newer.at) and (dropped := _named(Fates(program, _DATA), newer.at)):
                yield Twin("the new output", dropped, given, loss.at)


# Models


def _model_uses(program: Program) -> list[tuple[Call, Value]]:
    uses = [(each.at, each.model) for each in program.events(Predicted)]
    uses += [(each, estimators.itself(each.first)) for each in program.calls(*_SAVERS)]
    return sorted(uses, key=lambda each: each[0].born)


def _is_estimator(value: Value) -> bool:
    return isinstance(value, Object) and not {roles.ESTIMATOR, roles.PIPELINE}.isdisjoint(value.types)


def _kind(model: Value) -> str:
    last = estimators.final_estimator(model)
    return last.types[0] if isinstance(last, Object) and last.types else ""


def passed_over_models(program: Program) -> Iterator[Twin]:
    """A model is built, and perhaps fitted or tuned, and the next step takes an older one."""
    fits, uses = program.events(ModelFitted), program.shared(_model_uses)
    used, fates = {model for _, model in uses}, Fates(program, _MODELS)
    blamed: set[Value] = set()
    for built in reversed(program.events(Constructed)) if uses else ():
        newer = built.instance
        if newer in used or not _is_estimator(newer):
            continue
        own_fit = next((each.at for each in fits if each.model is newer), None)
        steps = (
            uses if own_fit else sorted([*uses, *((f.at, f.model) for f in fits)], key=lambda e: e[0].born)
        )
        at, older = next((each for each in steps if _follows(each[0], own_fit or built.at)), (None, newer))
        if at is None or older.born >= newer.born or not _is_older_twin(program, older, newer, at):
            continue
        is_tuning = roles.SEARCH in newer.types
        if not (is_tuning and older in blamed) and (dropped := _named(fates, built.at)):
            blamed.add(older)
            label = "the tuned model" if is_tuning else "the new model"
            yield Twin(label, dropped, older, at, is_misspelt=own_fit is None)


def _is_older_twin(program: Program, older: Value, newer: Value, at: Call) -> bool:
    if roles.SEARCH in newer.types:
        return _is_untuned(program, older, newer)
    repeats = any(
        model is older
        and earlier.born < newer.born
        and earlier.name == at.name
        and earlier.args[1:] == at.args[1:]
        for earlier, model in (
            *program.shared(_model_uses),
            *((f.at, f.model) for f in program.events(ModelFitted)),
        )
    )
    return repeats or (_is_estimator(older) and _kind(older) == _kind(newer) != "")


def _is_untuned(program: Program, model: Value, search: Value) -> bool:
    """Of the searched class, and given none of the searched settings: they may be copied in by hand."""
    made, last = search.arguments, estimators.final_estimator(model)
    if not (made and last and last.arguments) or _kind(model) != _kind(search) or roles.SEARCH in model.types:
        return False
    grids = (part for each in made.inputs for part in nested_in(each))
    searched = {str(key).rpartition("__")[2] for grid in grids for key in entries_of(grid)}
    is_set_later = any(each.first in (model, last) for each in program.calls(Op(".set_params")))
    given = last.arguments
    if is_set_later or given.open_keywords or given.args:
        return False
    was_scored = any(each is model and at.born < search.born for at, each in program.shared(_model_uses))
    return was_scored or (bool(searched) and not searched <= given.keywords.keys())


def untuned_saves(program: Program) -> Iterator[Twin]:
    """A search fits copies of its estimator. What is saved afterwards is the estimator as it was."""
    saves = [(each, estimators.itself(each.first)) for each in program.calls(*_SAVERS)]
    for fit in program.events(ModelFitted) if saves else ():
        if roles.SEARCH not in fit.model.types:
            continue
        alike = [each for each in saves if _kind(each[1]) == _kind(fit.model) != ""]
        for save, model in alike if len({model for _, model in alike}) == 1 else ():
            uses = [at for at, each in program.shared(_model_uses) if each is model and at.op not in _SAVERS]
            is_compared = len(save.guards) > len(fit.at.guards) or any(_follows(at, fit.at) for at in uses)
            if _follows(save, fit.at) and model.born < fit.model.born and not is_compared:
                if _is_untuned(program, model, fit.model):
                    yield Twin("the tuned model", Dropped(fit.at, "", frozenset()), model, save)


def forgotten_bests(program: Program) -> Iterator[Twin]:
    """A loop keeps its best model or weights, and what follows takes the last ones."""
    trainings: list[Site] = [each.at for each in (*program.events(Step), *program.events(ModelFitted))]
    loops = {loop.at.node: loop for at in trainings for loop in at.loops}
    uses = [*program.shared(_model_uses), *((each.at, each.module) for each in program.events(Forward))]
    uses += [(each, each.first) for each in program.calls(ops.STATE_DICT, Op("torch.save"))]
    for node, loop in loops.items():
        for statement, kept in loop.at.module.memo(_kept_under_a_comparison, node):
            later = (
                (at, model)
                for at, model in sorted(uses, key=lambda each: each[0].born)
                if at.born > loop.ended and _follows(at, loop.at) and kept.id in model.names
            )
            at, model = next(later, (None, None))
            if at and model and not _restores(program, loop.ended):
                if dropped := _named(Fates(program, Trail()), loop.at.on(statement.value)):
                    yield Twin("the best model", dropped, model, at)


def _restores(program: Program, since: int) -> bool:
    return any(each.born > since for each in program.calls(Op(".load_state_dict"), Op(".load_weights")))


def _kept_under_a_comparison(loop: ast.AST) -> list[tuple[ast.Assign, ast.Name]]:
    """`best = model`, or a copy of it or its weights, under `if score > best_score`."""
    found = []
    for branch in statements_in(getattr(loop, "body", ()) if isinstance(loop, reads.LOOPS) else ()):
        if isinstance(branch, ast.If) and any(
            isinstance(each, ast.Compare) for each in nodes_in([branch.test])
        ):
            for statement in branch.body:
                if isinstance(statement, ast.Assign) and (kept := _copied_name(statement.value)):
                    found.append((statement, kept))
    return found


def _copied_name(node: ast.expr) -> ast.Name | None:
    match node:
        case ast.Name():
            return node
        case ast.Call(func=ast.Attribute(attr="state_dict" | "get_weights" | "copy", value=owner), args=[]):
            return _copied_name(owner)
        case ast.Call(func=ast.Attribute(attr="deepcopy") | ast.Name(id="deepcopy"), args=[given]):
            return _copied_name(given)
        case ast.DictComp(generators=[ast.comprehension(iter=ast.Call(func=ast.Attribute(value=owner)))]):
            return _copied_name(owner)
    return None


# Tables


def unused_preparations(program: Program) -> Iterator[Twin]:
    """Rows are cleaned, scaled or resampled, and a model is fitted on them as they were before."""
    fits = program.events(ModelFitted)
    if not fits:
        return
    fates = Fates(program, _DATA)
    for call, source, label in _preparations(program):
        later = [each for each in fits if _follows(each.at, call)]
        if not later or not (dropped := _named(fates, call)):
            continue
        for fit in later:
            behind = list(_made_from(fit.features))
            if source in behind and not _is_done_anyway(call, fit, behind):
                taken = [each.origin for each in behind if each.origin and source in each.origin.inputs]
                first = min(
                    (each for each in taken if each.born > call.born), key=lambda e: e.born, default=fit.at
                )
                yield Twin(label, dropped, source, first)
                break


def _preparations(program: Program) -> Iterator[tuple[Call, Value, str]]:
    for call in program.calls(*_CLEANING):
        yield call, _whole_table(call.first), "the cleaned table"
    for call in program.calls(ops.TRANSFORM):
        if roles.SCALER in call.first.types or call.first.types[:1] == ("sklearn.impute.SimpleImputer",):
            yield call, call.args[1], "the transformed rows"
    for each in program.events(Resampled):
        yield each.at, each.features, "the resampled rows"


def _whole_table(table: Value) -> Value:
    """`df`, for `df.copy().drop_duplicates()`."""
    while table.origin and table.op in (ops.COPY, *_CLEANING) and not table.names:
        table = table.origin.first
    return table


def _is_done_anyway(call: Call, fit: ModelFitted, behind: Iterable[Value]) -> bool:
    """Whether the rows or the model get a step of the same kind, or the model has no need of it."""
    steps = {each.op for each in behind if each.born > call.born or call.op not in _CLEANING}
    has_steps = roles.PIPELINE in fit.model.types or roles.SEARCH in fit.model.types
    if call.op == ops.TRANSFORM:
        is_indifferent = roles.SCALER in call.first.types and _kind(fit.model).startswith(_TREES)
        return ops.TRANSFORM in steps or is_indifferent or (has_steps and _has_steps(fit.model))
    if call.op == ops.RESAMPLED:
        return ops.RESAMPLED in steps or (has_steps and _has_steps(fit.model))
    return call.op in steps


def _has_steps(model: Value) -> bool:
    inner = model.arguments["estimator"] if model.arguments and roles.SEARCH in model.types else model
    return inner is None or roles.PIPELINE in inner.types


# Transforms


def unused_augmentations(program: Program) -> Iterator[Twin]:
    """A transform is built for one data set, and that gets the transform of another."""
    built = program.events(Constructed)
    transforms = [each for each in built if _is_transform(each.instance)]
    for newer in transforms if len(transforms) > 1 else ():
        may_matter = newer.instance.cls is not None or _augments(newer.instance)
        dropped = _named(Fates(program, _DATA), newer.at) if may_matter else None
        if not dropped or (program.events(Forward) and not _trains(program)):
            continue
        others = [each.instance for each in transforms if each.instance.cls is newer.instance.cls]
        given = [
            (data.at, older)
            for data in built
            for older in others
            if not _is_transform(data.instance) and any(older in each.options() for each in data.at.inputs)
        ]
        for at, older in () if any(_augments(each) for _, each in given) else given:
            is_shared = len({each.node for each, other in given if other is older}) > 1
            side = at.const("train", at.const("split"))
            if (side in (True, "train") or (is_shared and side is None)) and _differ(newer.at, older):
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


def wrong_twins(program: Program) -> Iterator[Twin]:
    for find in (
        *(stale_predictions, stale_outputs, passed_over_models, untuned_saves, forgotten_bests),
        *(unused_preparations, unused_augmentations),
    ):
        yield from find(program)
