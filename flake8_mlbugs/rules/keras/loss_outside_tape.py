from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import GradientTaken
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import since
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import RECORDING, TapePath
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB203", Level.ERROR)
def loss_outside_tape(program: Program) -> Iterator[Report]:
    """The loss, or a term of it, is computed outside the `GradientTape` that differentiates it.

    A tape knows only the operations that run inside its `with` block. If the forward pass or the last
    `reduce_mean` is outside, every gradient is `None`. If one term is, such as a weight penalty, it still
    shows in the logged loss and has no effect on training. `predict` and `.numpy()` leave the tape
    wherever they stand.

    ## Example
    ```python
    import tensorflow as tf

    w = tf.Variable(tf.ones((4, 1)))
    penalty = tf.reduce_sum(tf.square(w))
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(x @ w - y)) + penalty
    gradient = tape.gradient(loss, w)
    ```

    ## Fix
    ```python
    import tensorflow as tf

    w = tf.Variable(tf.ones((4, 1)))
    with tf.GradientTape() as tape:
        penalty = tf.reduce_sum(tf.square(w))
        loss = tf.reduce_mean(tf.square(x @ w - y)) + penalty
    gradient = tape.gradient(loss, w)
    ```

    ## When to ignore
    When the term is meant to be a constant; `tf.stop_gradient` says so. Targets, such as those of
    Q-learning, are not reported.
    """
    for gradient in program.events(GradientTaken):
        if not (opened := gradient.tape.origin):
            continue
        path, tape = TapePath(gradient, opened), f"the GradientTape ({program.where(opened)})"
        if found := path.through_numpy():
            problem = f"is a NumPy array, which {tape} cannot follow"
            advice = "call the model, and keep to tensors"
        elif (found := path.after_the_block() or path.before_the_block()) and program.never(
            RECORDING, of=gradient.tape, between=since(found.at, lambda _: False, wrap=False)
        ):
            problem, advice = f"is computed outside {tape}", "move it into the with block"
        else:
            continue
        harm = "this term adds nothing to the gradients" if found.is_term else "every gradient is None"
        yield Report(
            found.at,
            f"{name_of(found.value, 'this value')} {problem}, so {harm}; {advice}",
            [(opened, "the tape"), (gradient.at, "the gradient is taken here")],
            cause=gradient.at,
        )
