"""Settings that a library accepts and then ignores, for want of another."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import (
    OTHER_ENTRIES,
    Const,
    Data,
    Dict,
    Value,
    constant,
    contents_of,
    entries_of,
)
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import estimators, roles
from flake8_mlbugs.domain.events import AttributeSet, Constructed
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.use.arguments import calls_named
from flake8_mlbugs.queries.values.use.reads import path_to, written_site
from flake8_mlbugs.source.syntax import nodes_in

FRACTIONS = ("subsample", "bagging_fraction", "sub_row", "bagging")
FREQUENCIES = ("subsample_freq", "bagging_freq")
_LIGHTGBM_MODELS = split("lightgbm.LGBM{Classifier,Regressor,Ranker,Model}")
_ONLY_LIGHTGBM = frozenset({"num_leaves", "min_child_samples", "feature_fraction", "bagging_fraction"})
_WARM_UPS = ("warmup_steps", "warmup_ratio", "num_warmup_steps")
_NO_WARM_UP = ("constant", "reduce_lr_on_plateau", "piecewise_constant")
_SCHEDULER_MAKERS = split(
    "transformers.{,optimization.}get_scheduler diffusers.{,optimization.}get_scheduler"
)
_RECURRENT = split("torch.nn.{RNN,GRU,LSTM}")


class Idle(NamedTuple):
    at: Site
    setting: str
    reason: str
    repair: str


def idle_settings(program: Program) -> Iterator[Idle]:
    libraries = program.libraries
    if "lightgbm" in libraries:
        yield from _bagging(program)
    if not libraries.isdisjoint(("transformers", "trl", "diffusers")):
        yield from _warm_ups(program)
    for call in calls_named(program, *_RECURRENT):
        layers = call["num_layers"]
        if _is_positive(call["dropout"]) and (layers is None or _is_written_one(call, layers)):
            reason = "it acts between layers, and there is only one"
            yield Idle(
                _at(call, "dropout"), "dropout", reason, "put nn.Dropout on the output, or add a layer"
            )
    for call in calls_named(program, "xgboost.XGBClassifier"):
        if constant(call.keywords.get("class_weight", Const(None)), True):
            repair = "use scale_pos_weight, or pass sample_weight to fit"
            yield Idle(_at(call, "class_weight"), "class_weight", "XGBoost has no such parameter", repair)


def _at(call: Call, keyword: str) -> Site:
    return call.on(call.node_of(keyword) or call.node)


def _is_positive(value: Value | None) -> bool:
    return isinstance(number := constant(value), (int, float)) and number > 0


def _is_written_one(call: Call, layers: Value) -> bool:
    """A class that takes its depth from the caller is right for the other depths."""
    return isinstance(layers, Const) and layers.value == 1 and layers.node is call.node_of("num_layers")


def _bagging(program: Program) -> Iterator[Idle]:
    told: list[tuple[Site, Mapping[str, Value]]] = list(_lightgbm_settings(program))
    if all(settings.keys().isdisjoint(FRACTIONS) for _, settings in told):
        told += _lightgbm_tables(program)
    for at, settings in told:
        given = next((each for each in FRACTIONS if each in settings), None)
        if given is None or all(constant(each) == 1 for each in _tried(settings[given])):
            continue
        if all(each not in settings or constant(settings[each]) == 0 for each in FREQUENCIES):
            frequency = FREQUENCIES[given != "subsample"]
            node = getattr(settings[given], "node", None)
            yield Idle(
                at.on(node) if node and path_to(at.module, node) else at,
                given,
                f"LightGBM samples rows only if {frequency} is above 0",
                f"add {frequency}=1",
            )


def _tried(value: Value) -> list[Value]:
    return contents_of(value) or [value]


def _lightgbm_settings(program: Program) -> Iterator[tuple[Call, Mapping[str, Value]]]:
    """All that each model is told, by its constructor, `set_params` and a search, if that is in sight."""
    for call in calls_named(program, "lightgbm.train", "lightgbm.cv"):
        for given in (call["params"] or Const(None)).options():
            if isinstance(given, Dict) and OTHER_ENTRIES not in given.vars:
                yield call, {str(key): value for key, value in entries_of(given).items()}
    searches = [each for each in program.events(Constructed) if _is_a_search(each)]
    for call in calls_named(program, *_LIGHTGBM_MODELS):
        changes = [each for each in program.calls(Op(".set_params")) if call.result in _models_in(each.first)]
        grids = [
            grid
            for search in searches
            if any(call.result in _models_in(each) for each in search.at.inputs)
            for grid in _grids_of(search.at)
        ]
        if any(each.open_keywords for each in (call, *changes)):
            continue
        if all(isinstance(each, Dict) and OTHER_ENTRIES not in each.vars for each in grids):
            told = [*call.keywords.items(), *(item for each in changes for item in each.keywords.items())]
            told += [(str(key), value) for grid in grids for key, value in entries_of(grid).items()]
            yield call, {key.rpartition("__")[2]: value for key, value in told}


def _lightgbm_tables(program: Program) -> Iterator[tuple[Site, Mapping[str, Value]]]:
    """Tables of LightGBM's own parameters that the run loses sight of, as a tuner's search space is.

    What else the model is told is then unknown, so the whole project must never name a frequency.
    """
    module = program.module
    if not any(each in module.source for each in FRACTIONS):
        return
    calls = list(calls_named(program, "lightgbm.train", "lightgbm.cv", *_LIGHTGBM_MODELS))
    told = [key for call in calls for given in call.args for key in entries_of(given)]
    if not {*told, *(key for call in calls for key in call.keywords)}.isdisjoint(FRACTIONS):
        return
    for node in nodes_in([module.tree] if module.tree else ()):
        keys = [getattr(each, "value", None) for each in node.keys] if isinstance(node, ast.Dict) else [None]
        if isinstance(node, ast.Dict) and None not in keys and not _ONLY_LIGHTGBM.isdisjoint(keys):
            if not program.shared(_names_a_frequency):
                for key, value in zip(node.keys, node.values, strict=True):
                    if isinstance(key, ast.Constant) and key.value in FRACTIONS:
                        given = Const(value.value) if isinstance(value, ast.Constant) else Data()
                        yield written_site(module, key), {str(key.value): given}


def _names_a_frequency(program: Program) -> bool:
    others = (module for each in FREQUENCIES for module in program.project.modules_holding(each))
    nodes = nodes_in([each.tree for each in (program.module, *others) if each.tree])
    return any(getattr(each, field, None) in FREQUENCIES for each in nodes for field in ("value", "arg"))


def _is_a_search(built: Constructed) -> bool:
    return roles.SEARCH in built.instance.types or built.at.name.endswith("SearchCV")


def _models_in(value: Value) -> list[Value]:
    return [step for each in value.options() for step in estimators.steps_in(each)]


def _grids_of(search: Call) -> list[Value]:
    names = ("param_grid", "param_distributions", "search_spaces")
    given = [*search.args[1:2], *(search.keywords[each] for each in names if each in search.keywords)]
    grids = [each for value in given for each in nested_in(value) if isinstance(each, Dict)]
    return [*grids] if grids else given


def _warm_ups(program: Program) -> Iterator[Idle]:
    for built in program.events(Constructed):
        if "transformers.TrainingArguments" in built.instance.types:
            changed = {each.name for each in program.events(AttributeSet) if each.owner is built.instance}
            if changed.isdisjoint(("lr_scheduler_type", *_WARM_UPS)):
                yield from _unwarmed(built.at, built.at["lr_scheduler_type"], built.at.keywords)
    for call in calls_named(program, *_SCHEDULER_MAKERS):
        place = 2 if call.name.startswith("transformers") else 3
        given = {**dict(zip(_WARM_UPS[2:], call.args[place:], strict=False)), **call.keywords}
        yield from _unwarmed(call, call.args[0] if call.args else call["name"], given)


def _unwarmed(call: Call, schedule: Value | None, given: Mapping[str, Value]) -> Iterator[Idle]:
    name = constant(schedule) or getattr(schedule, "name", "").rpartition("SchedulerType.")[2].lower()
    for setting in _WARM_UPS if name in _NO_WARM_UP else ():
        if setting in given and constant(given[setting], True):
            repair = (
                'use "constant_with_warmup"' if name == "constant" else "remove it, or pick another schedule"
            )
            yield Idle(_at(call, setting), setting, f'the "{name}" schedule has no warm-up', repair)
