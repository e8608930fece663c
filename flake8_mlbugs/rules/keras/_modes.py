"""Whether the `training` argument of a model's call reaches a layer that cares."""

from __future__ import annotations

import ast
from typing import NamedTuple

from flake8_mlbugs.domain.events import LAYER_CALL, LayerCalled, Unseen, Unset
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import nodes_in
from flake8_mlbugs.queries.training import DROPS, NORMALISES, calls_in_graph, keras_parts
from flake8_mlbugs.queries.values import Function, Object, Value, constant

_MAX_CALLS = 2000
_RATES = ("dropout", "recurrent_dropout")


class ModeLayer(NamedTuple):
    at: Site
    label: str


def layer_that_follows(program: Program, called: LayerCalled) -> ModeLayer | None:
    """A dropout or batch-norm layer whose mode is that of the call, and not fixed inside the model."""
    calls = [(called, called.frozen)]
    for each, frozen in calls:
        if found := _mode_layer(each.layer, frozen):
            return found
        if len(calls) < _MAX_CALLS:
            calls += [
                (inner, frozen or inner.frozen)
                for inner in (*each.inner, *calls_in_graph(each.layer))
                if isinstance(inner.training, Unset) or inner.training is each.training
            ]
    return _not_reached(program, called, [each for each, _ in calls])


def _mode_layer(layer: Value, frozen: bool) -> ModeLayer | None:
    made = layer.arguments
    if made is None or layer.origin is None:
        return None
    rates = [made["rate"]] if DROPS in layer.types else [made.keywords.get(each) for each in _RATES]
    if any(rate and constant(rate, 1) for rate in rates):
        return ModeLayer(layer.origin, "dropout")
    if "keras.layers.Bidirectional" in layer.types and made.args:
        return _mode_layer(made.first, frozen)
    return ModeLayer(layer.origin, "batch norm") if NORMALISES in layer.types and not frozen else None


def _not_reached(program: Program, called: LayerCalled, following: list[LayerCalled]) -> ModeLayer | None:
    """A layer under `if training:`, or in a part of the model that was too long to follow."""
    unfollowed = [
        running.layer
        for each in program.events(Unseen)
        if isinstance(each.callee, Function) and (running := each.at.ambient.get(LAYER_CALL)) in following
    ]
    layers = [part for each in unfollowed for part in keras_parts(each)]
    if isinstance(called.training, Unset):
        layers += [layer for each in following for layer in _under_if_training(each.layer)]
    return next(filter(None, (_mode_layer(each, called.frozen) for each in layers)), None)


def _under_if_training(model: Value) -> list[Value]:
    own = model.cls.vars.get("call") if isinstance(model, Object) and model.cls else None
    if not isinstance(own, Function) or not isinstance(model, Object):
        return []
    return [
        model.vars[node.attr]
        for branch in nodes_in([own.node])
        if isinstance(branch, ast.If) and getattr(branch.test, "id", None) == "training"
        for node in nodes_in(branch.body)
        if isinstance(node, ast.Attribute) and node.attr in model.vars
    ]
