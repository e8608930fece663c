from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import (
    GradientTaken,
    LayerCalled,
    Unset,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import pass_training_flag
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import (
    calls_on_tape,
    is_scored_evaluation,
    layer_that_follows,
    trained_calls,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import callee_text, is_passed_by_variable, name_of
from flake8_mlbugs.queries.training import keras_parts
from flake8_mlbugs.queries.values import constant
from flake8_mlbugs.rules.base import Report, rule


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
    if program.calls(Op("keras.backend.set_learning_phase")):
        return
    for gradient in program.events(GradientTaken):
        on_tape = calls_on_tape(program, gradient)
        unflagged = [each for each in on_tape if _lacks_flag(each) or _is_turned_off(program, each, on_tape)]
        trained = trained_calls(program, gradient) if unflagged else ()
        for called in unflagged:
            if called in trained and not _is_bootstrap(called, on_tape):
                yield from _report(program, called, gradient)
    for called in program.events(LayerCalled):
        if constant(called.training) is True and is_scored_evaluation(program, called):
            yield from _report(program, called, None)


def _report(program: Program, called: LayerCalled, gradient: GradientTaken | None) -> Iterator[Report]:
    if layer := layer_that_follows(called):
        name = callee_text(called.at, name_of(called.layer, "the model"))
        use, harm, trail = "evaluated with", "distorts the results", [(layer.at, f"the {layer.label}")]
        if gradient:
            use = "trained without"
            harm = "does nothing" if layer.label == "dropout" else "never learns the data's statistics"
            trail.append((gradient.at, "the gradient is taken here"))
        yield Report(
            called.at,
            f"{name} is {use} training=True, so its {layer.label} ({program.where(layer.at)}) {harm}; pass "
            f"training={bool(gradient)}",
            trail,
            pass_training_flag(program, called.at, bool(gradient)),
            cause=called.at,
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
    return constant(called.training) is False and is_passed_by_variable(called.at, "training")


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
