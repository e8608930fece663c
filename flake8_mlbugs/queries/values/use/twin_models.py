"""A new, tuned or best model that nothing uses, while an older one is scored or saved."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import Object, Value, entries_of
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import estimators, keras_models, ops, roles
from flake8_mlbugs.domain.events import (
    Constructed,
    Forward,
    ModelFitted,
    Predicted,
    Step,
    WeightsLoaded,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import held_by
from flake8_mlbugs.queries.values.use import reads
from flake8_mlbugs.queries.values.use.fates import Dropped, Fates, Trail
from flake8_mlbugs.queries.values.use.twins import Twin, follows, kind_of, named
from flake8_mlbugs.source.bindings import statements_in
from flake8_mlbugs.source.syntax import nodes_in

_MODELS = Trail(
    changing=frozenset({"fit", "compile", "set_params"}), glances=frozenset({"best_params_", "best_score_"})
)
_NETWORKS = Trail(changing=frozenset({"load_state_dict", "eval", "to", "cuda"}))
_SAVERS = (Op("joblib.dump"), Op("pickle.dump"), Op("dill.dump"), Op("sklearn.externals.joblib.dump"))


def _model_uses(program: Program) -> list[tuple[Call, Value]]:
    uses = [(each.at, each.model) for each in program.events(Predicted)]
    uses += [(each, estimators.itself(each.first)) for each in program.calls(*_SAVERS)]
    return sorted(uses, key=lambda each: each[0].born)


def _is_estimator(value: Value) -> bool:
    return isinstance(value, Object) and not {roles.ESTIMATOR, roles.PIPELINE}.isdisjoint(value.types)


def passed_over_models(program: Program) -> Iterator[Twin]:
    """A model is built, and perhaps fitted or tuned, and the next step takes an older one."""
    fits, uses = program.events(ModelFitted), program.shared(_model_uses)
    used, fates = {model for _, model in uses}, Fates(program, _MODELS)
    blamed: set[Value] = set()
    for built in reversed(program.events(Constructed)) if uses else ():
        newer = built.instance
        # A pipeline fits the very steps that it was given, so to use one of them is to use its work.
        if not _is_estimator(newer) or not used.isdisjoint(estimators.steps_in(newer)):
            continue
        own_fit = next((each.at for each in fits if each.model is newer), None)
        steps = (
            uses if own_fit else sorted([*uses, *((f.at, f.model) for f in fits)], key=lambda e: e[0].born)
        )
        at, older = next((each for each in steps if follows(each[0], own_fit or built.at)), (None, newer))
        if at is None or older.born >= newer.born or not _is_older_twin(program, older, newer, at):
            continue
        is_tuning = roles.SEARCH in newer.types
        if not (is_tuning and older in blamed) and (dropped := named(fates, built.at)):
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
    return repeats or (_is_estimator(older) and kind_of(older) == kind_of(newer) != "")


def _is_untuned(program: Program, model: Value, search: Value) -> bool:
    """Of the searched class, and given none of the searched settings: they may be copied in by hand."""
    made, last = search.arguments, estimators.final_estimator(model)
    if (
        not (made and last and last.arguments)
        or kind_of(model) != kind_of(search)
        or roles.SEARCH in model.types
    ):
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
        alike = [
            each
            for each in saves
            if each[0].entry is fit.at.entry and kind_of(each[1]) == kind_of(fit.model) != ""
        ]
        for save, model in alike if len({model for _, model in alike}) == 1 else ():
            uses = [at for at, each in program.shared(_model_uses) if each is model and at.op not in _SAVERS]
            is_compared = len(save.guards) > len(fit.at.guards) or any(follows(at, fit.at) for at in uses)
            if follows(save, fit.at) and model.born < fit.model.born and not is_compared:
                if _is_untuned(program, model, fit.model):
                    yield Twin("the tuned model", Dropped(fit.at, "", frozenset()), model, save)


def unused_restorations(program: Program) -> Iterator[Twin]:
    """The best weights are loaded into a second network, and the trained one is run."""
    loaded = [each.module for each in program.events(WeightsLoaded)]
    loaded += [each.result for each in program.calls(Op("keras.models.load_model")) if each.result]
    runs = _runs(program) if loaded else []
    for newer in loaded:
        if not (isinstance(newer, Object) and newer.origin) or any(model is newer for _, model in runs):
            continue
        at, older = next((each for each in runs if follows(each[0], newer.origin)), (None, newer))
        is_alike = keras_models.MODEL in newer.types or (isinstance(older, Object) and older.cls is newer.cls)
        if at and is_alike and older.born < newer.born and _is_trained(program, older):
            if dropped := named(Fates(program, _NETWORKS), newer.origin):
                yield Twin("the restored model", dropped, older, at)


def _runs(program: Program) -> list[tuple[Call, Value]]:
    runs = [*program.shared(_model_uses), *((each.at, each.module) for each in program.events(Forward))]
    return sorted(runs, key=lambda each: each[0].born)


def _is_trained(program: Program, model: Value) -> bool:
    is_fitted = any(each.model is model for each in program.events(ModelFitted))
    return is_fitted or any(model in (held_by(each.optimizer) or ()) for each in program.events(Step))


def forgotten_bests(program: Program) -> Iterator[Twin]:
    """A loop keeps its best model or weights, and what follows takes the last ones."""
    trainings: list[Site] = [each.at for each in (*program.events(Step), *program.events(ModelFitted))]
    loops = {loop.at.node: loop for at in trainings for loop in at.loops}
    for node, loop in loops.items():
        for copy, kept in loop.at.module.memo(_kept_under_a_comparison, node):
            uses = _runs(program) + [
                (each, each.first) for each in program.calls(ops.STATE_DICT, Op("torch.save"))
            ]
            later = (
                (at, model)
                for at, model in sorted(uses, key=lambda each: each[0].born)
                if at.born > loop.ended and follows(at, loop.at) and kept.id in model.names
                if not (isinstance(model, Object) and model.born > loop.ended)
            )
            at, model = next(later, (None, None))
            if at and model and not _restores(program, loop.ended):
                if dropped := named(Fates(program, Trail()), loop.at.on(copy)):
                    yield Twin("the best model", dropped, model, at)


def _restores(program: Program, since: int) -> bool:
    return any(each.born > since for each in program.calls(Op(".load_state_dict"), Op(".load_weights")))


def _kept_under_a_comparison(loop: ast.AST) -> list[tuple[ast.expr, ast.Name]]:
    """`best = model`, or a copy of it or its weights, under `if score > best_score`."""
    found = []
    for branch in statements_in(getattr(loop, "body", ()) if isinstance(loop, reads.LOOPS) else ()):
        if isinstance(branch, ast.If) and any(
            isinstance(each, ast.Compare) for each in nodes_in([branch.test])
        ):
            assigned = [each.value for each in branch.body if isinstance(each, ast.Assign)]
            values = [part for each in assigned for part in getattr(each, "elts", [each])]
            found += [(each, kept) for each in values if (kept := _copied_name(each))]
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
