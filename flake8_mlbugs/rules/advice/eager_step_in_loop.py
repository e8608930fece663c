from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import GradientTaken, LayerCalled
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.tracing import runs_eagerly
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB804", Level.OPT_IN)
def eager_step_in_loop(program: Program) -> Iterator[Report]:
    """A TensorFlow training or inference step runs eagerly in a loop.

    Eager mode sends each operation through Python. `tf.function` records the step once as a graph, which
    TensorFlow optimises and replays.

    ## Example
    ```python
    import tensorflow as tf

    def train_step(x, y):
        with tf.GradientTape() as tape:
            loss = loss_fn(y, model(x, training=True))
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))

    for x, y in dataset:
        train_step(x, y)
    ```

    ## Fix
    ```python
    import tensorflow as tf

    @tf.function
    def train_step(x, y):
        with tf.GradientTape() as tape:
            loss = loss_fn(y, model(x, training=True))
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))

    for x, y in dataset:
        train_step(x, y)
    ```

    ## When to ignore
    While debugging, or when the step needs `.numpy()` or other Python work in its middle.
    """
    taped = [each.at for each in program.events(GradientTaken)]
    called = [each.at for each in program.events(LayerCalled) if _is_inference(each)]
    reported: list[Loop] = []
    for at, kind in (*((at, "training") for at in taped), *((at, "inference") for at in called)):
        if not at.loops or at.loops[-1] in reported or not runs_eagerly(at):
            continue
        reported.append(at.loops[-1])
        yield Report(
            at,
            f"this {kind} step runs eagerly on each round of the loop ({program.where(at.loops[0].at)}), one "
            "operation at a time; put it in a function under @tf.function",
            [(at.loops[0].at, "the loop")],
        )


def _is_inference(called: LayerCalled) -> bool:
    """A whole model, built before a loop over a data set."""
    loop = next(iter(called.at.loops), None)
    return (
        "keras.Model" in called.layer.types
        and loop is not None
        and loop.iterable is not None
        and not loop.spans(called.layer.born)
        and "tensorflow.data.Dataset" in loop.iterable.types
    )
