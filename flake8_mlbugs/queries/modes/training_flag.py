"""Keras's `training` argument: which layers it reaches, and whether a call trains or evaluates."""

from __future__ import annotations

import ast
from typing import NamedTuple

from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Object, Tuple, Value, constant
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import (
    DRIVEN,
    LAYER_CALL,
    TAPES,
    Forward,
    GradientsApplied,
    GradientTaken,
    LayerCalled,
    LossApplied,
    MetricUsed,
    Unset,
)
from flake8_mlbugs.domain.keras_models import (
    DROPS,
    NORMALISES,
    SYMBOLIC,
    called_by,
    calls_in_graph,
    holds,
)
from flake8_mlbugs.queries.modes.evaluation import reads_held_out_data
from flake8_mlbugs.queries.paths.loop_kinds import is_epoch_loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.tapes import recorded, tape_inputs, watched
from flake8_mlbugs.source.syntax import nodes_in

_SAMPLING = frozenset({"mc", "monte", "uncertainty", "bayesian", "stochastic", "sample", "samples"})
_RATES = ("dropout", "recurrent_dropout")


class ModeLayer(NamedTuple):
    at: Site
    label: str


def layer_that_follows(called: LayerCalled) -> ModeLayer | None:
    """A dropout or batch-norm layer whose mode is that of the call, and not fixed inside the model."""
    calls, seen = [(called, called.frozen)], {called}
    for each, frozen in calls:
        if found := _mode_layer(each.layer, frozen):
            return found
        for inner in (*each.inner, *calls_in_graph(each.layer)):
            if inner not in seen and (isinstance(inner.training, Unset) or inner.training is each.training):
                seen.add(inner)
                calls.append((inner, frozen or inner.frozen))
    if not isinstance(called.training, Unset):
        return None
    skipped = (layer for each, _ in calls for layer in _under_if_training(each.layer))
    return next(filter(None, (_mode_layer(each, called.frozen) for each in skipped)), None)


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


def calls_on_tape(program: Program, gradient: GradientTaken) -> list[LayerCalled]:
    return [
        each for each in program.events(LayerCalled, gradient.at.entry) if recorded(each.at, gradient.tape)
    ]


def trained_calls(program: Program, gradient: GradientTaken) -> set[LayerCalled]:
    """The calls whose predictions a gradient goes back through, to weights that are then updated."""
    updates = program.events(GradientsApplied, gradient.at.entry)
    if not any(
        each.at.born >= gradient.at.born and gradient.result in ancestors(each.gradients) for each in updates
    ):
        return set()
    models, feeding = (
        watched(gradient),
        {called_by(each) for each in ancestors(gradient.target, _predictions)},
    )
    return {called for called in feeding if called and any(holds(each, called.layer) for each in models)}


def _predictions(value: Value) -> list[Value]:
    """A loss's target, and the best next value of Q-learning, are no predictions."""
    call = value.origin
    if call and call.op == ops.KERAS_LOSS and (prediction := call["input"]):
        return [prediction]
    return [] if call and call.op == ops.MAX and LAYER_CALL not in call.ambient else [*tape_inputs(value)]


def is_scored_evaluation(program: Program, called: LayerCalled) -> bool:
    """Whether a call off any tape is scored on held-out data. Repeating one input is Monte Carlo dropout."""
    at, result = called.at, called.result
    if at.ambient.get(TAPES, ()) != () or result is None or SYMBOLIC in result.types or not at["training"]:
        return False
    functions = [each.function.name for each in at.invocations]
    if DRIVEN in at.ambient and "test_step" not in functions:
        return False
    words = [set(hints.words(name)) for name in functions]
    if any(not _SAMPLING.isdisjoint(each) for each in words):
        return False
    inputs = [each for each in at.inputs[1:] if each is not called.training]
    if at.loops and inputs and not any(at.loops[0].spans(each.born) for each in inputs):
        if not is_epoch_loop(at.loops[0], at):
            return False
    named = next((each for each in words if each & (hints.EVALUATION | hints.TRAINING)), set())
    if not (named and named.isdisjoint(hints.TRAINING)) and not reads_held_out_data(
        Forward(at, called.layer)
    ):
        return False
    scored = [
        *(each.prediction for each in program.events(LossApplied, at.entry)),
        *(value for each in program.events(MetricUsed, at.entry) for value in each.at.inputs[1:]),
        *(
            each.first
            for each in program.calls(ops.ARGMAX, ops.SQUARE, ops.ABS)
            if LAYER_CALL not in each.ambient
        ),
    ]
    later = Tuple(tuple(each for each in scored if each.born > at.born))
    return any(called_by(each) is called for each in ancestors(later))
