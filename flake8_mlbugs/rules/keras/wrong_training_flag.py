from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.domain import ops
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
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import pass_training_flag
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import reads_held_out_data
from flake8_mlbugs.queries.paths import is_epoch_loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, quote
from flake8_mlbugs.queries.training import SYMBOLIC, called_by, holds, keras_parts
from flake8_mlbugs.queries.values import Tuple, Value, ancestors, constant
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.keras._modes import layer_that_follows
from flake8_mlbugs.rules.keras._tapes import differentiable_inputs, recorded, watched

_SAMPLING = frozenset({"mc", "monte", "uncertainty", "bayesian", "stochastic", "sample", "samples"})


@rule("MLB204", Level.ERROR)
def wrong_training_flag(program: Program) -> Iterator[Report]:
    """A custom loop trains a Keras model without `training=True`, or evaluates it with the flag.

    `fit` passes the flag, but a plain `model(x)` runs in inference mode, also under a `GradientTape`. Dropout
    then does nothing, and batch norm neither uses the batch's statistics nor updates its own. With the flag
    left on for evaluation, dropout makes the scores random and batch norm learns from the test data.

    ## Example
    ```python
    import tensorflow as tf
    from tensorflow.keras import Sequential, layers

    model = Sequential([layers.Dense(8), layers.Dropout(0.5), layers.Dense(1)])
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - y))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))
    ```

    ## Fix
    ```python
    import tensorflow as tf
    from tensorflow.keras import Sequential, layers

    model = Sequential([layers.Dense(8), layers.Dropout(0.5), layers.Dense(1)])
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x, training=True) - y))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))
    ```

    ## When to ignore
    When you fine-tune with fixed batch statistics. `training=False` on a model with pretrained weights says
    so, and is not reported. Nor is Monte Carlo dropout, which calls the model on one input again and again.
    """
    if not program.events(LayerCalled) or program.calls(Op("keras.backend.set_learning_phase")):
        return
    for gradient in program.events(GradientTaken):
        yield from _trained_without(program, gradient)
    for called in program.events(LayerCalled):
        if constant(called.training) is True and _is_evaluation(program, called):
            if layer := layer_that_follows(program, called):
                yield Report(
                    called.at,
                    f"{_text(called)} is evaluated with training=True, so its {layer.label} "
                    f"({program.where(layer.at)}) distorts the results; pass training=False",
                    [(layer.at, f"the {layer.label}")],
                    pass_training_flag(program, called.at, False),
                    cause=called.at,
                )


def _trained_without(program: Program, gradient: GradientTaken) -> Iterator[Report]:
    on_tape = [each for each in program.events(LayerCalled) if recorded(each.at, gradient.tape)]
    unflagged = [each for each in on_tape if _lacks_flag(each) or _is_turned_off(program, each, on_tape)]
    unflagged = [each for each in unflagged if layer_that_follows(program, each)]
    applied = (
        each.gradients for each in program.events(GradientsApplied) if each.at.born >= gradient.at.born
    )
    if not unflagged or not any(gradient.result in ancestors(each) for each in applied):
        return
    models = watched(gradient)
    feeding = {called_by(each) for each in ancestors(gradient.target, _predictions)}
    for called in unflagged:
        if (
            called in feeding
            and not _is_bootstrap(called, on_tape)
            and any(holds(each, called.layer) for each in models)
        ):
            if layer := layer_that_follows(program, called):
                harm = "does nothing" if layer.label == "dropout" else "never learns the data's statistics"
                yield Report(
                    called.at,
                    f"{_text(called)} is trained without training=True, so its {layer.label} "
                    f"({program.where(layer.at)}) {harm}; pass training=True",
                    [(layer.at, f"the {layer.label}"), (gradient.at, "the gradient is taken here")],
                    pass_training_flag(program, called.at, True),
                    cause=called.at,
                )


def _predictions(value: Value) -> list[Value]:
    """A loss's target, and the best next value of Q-learning, are no predictions."""
    call = value.origin
    if call and call.op == ops.KERAS_LOSS and (prediction := call["input"]):
        return [prediction]
    return (
        []
        if call and call.op == ops.MAX and LAYER_CALL not in call.ambient
        else [*differentiable_inputs(value)]
    )


def _is_bootstrap(called: LayerCalled, on_tape: list[LayerCalled]) -> bool:
    """The value of the next state, beside a proper call on the present one."""
    return any(hints.named(each, ("next", "target")) for each in called.at.args[1:]) and any(
        each.layer is called.layer and constant(each.training) is True for each in on_tape
    )


def _lacks_flag(called: LayerCalled) -> bool:
    """Left out, or False by way of a helper's parameter."""
    if isinstance(called.training, Unset):
        return True
    return constant(called.training) is False and isinstance(called.at.node_of("training"), ast.Name)


def _is_turned_off(program: Program, called: LayerCalled, on_tape: list[LayerCalled]) -> bool:
    """`training=False` is meant for pretrained statistics, and beside a call that has the flag on."""
    if constant(called.training) is not False or program.calls(Op(".load_weights"), Op(".restore")):
        return False
    if any(each.layer is called.layer and constant(each.training) is not False for each in on_tape):
        return False
    return not any(
        each.origin.name.startswith("keras.applications.")
        for each in keras_parts(called.layer)
        if each.origin
    )


def _is_evaluation(program: Program, called: LayerCalled) -> bool:
    at, result = called.at, called.result
    if at.ambient.get(TAPES, ()) != () or result is None or SYMBOLIC in result.types or not at["training"]:
        return False
    functions = [each.function.name for each in at.invocations]
    if DRIVEN in at.ambient and "test_step" not in functions:
        return False
    words = [set(hints.words(name)) for name in functions]
    if any(not _SAMPLING.isdisjoint(each) for each in words):
        return False
    if at.loops and not any(at.loops[0].spans(each.born) for each in at.args[1:]):
        if not is_epoch_loop(at.loops[0], at):
            return False
    named = next((each for each in words if each & (hints.EVALUATION | hints.TRAINING)), set())
    if not (named and named.isdisjoint(hints.TRAINING)) and not reads_held_out_data(
        Forward(at, called.layer)
    ):
        return False
    scored = [
        *(each.prediction for each in program.events(LossApplied)),
        *(value for each in program.events(MetricUsed) for value in each.at.inputs[1:]),
        *(
            each.first
            for each in program.calls(ops.ARGMAX, ops.SQUARE, ops.ABS)
            if LAYER_CALL not in each.ambient
        ),
    ]
    later = Tuple(tuple(each for each in scored if each.born > at.born))
    return any(called_by(each) is called for each in ancestors(later))


def _text(called: LayerCalled) -> str:
    return quote(getattr(called.at.node, "func", None), name_of(called.layer, "the model"))
