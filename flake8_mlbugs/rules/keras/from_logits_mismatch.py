from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Targets
from flake8_mlbugs.domain.tensors import Scale, scale_trail
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import flip_from_logits
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import last_step, losses_in_use
from flake8_mlbugs.queries.values import Call, Value, applied_to
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB201", Level.ERROR, yields_to=["MLB202"], default_up_to=Extent.ELSEWHERE)
def from_logits_mismatch(program: Program) -> Iterator[Report]:
    """A Keras or TensorFlow cross-entropy gets logits where it expects probabilities, or the reverse.

    Keras's cross-entropies take probabilities unless they are told `from_logits=True`, and a loss that is
    named by a string always does. Given raw scores they clip them to the range 0 to 1 without a warning, so
    the gradients vanish and the model stays near chance.

    In the other direction, `tf.nn.*_with_logits` squashes a probability a second time. A Keras loss with
    `from_logits=True` warns, and recovers the logits only on TensorFlow, straight after the activation.

    ## Example
    ```python
    import keras

    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(3)])
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    ```

    ## Fix
    ```python
    import keras

    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(3)])
    model.compile(optimizer="adam", loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    ```

    ## When to ignore
    When the last layer's weights are constrained so that its outputs are probabilities. A softmax that is
    added only to a second model, for serving, is not reported.
    """
    for loss in program.shared(losses_in_use):
        if loss.from_logits is False and (scaled := last_step(loss, Scale.LOGITS, Scale.LOG_SOFTMAX)):
            activation = "sigmoid" if loss.targets is Targets.BINARY else "softmax"
            message = (
                f"raw logits ({program.where(scaled.at.written_at)}) feed {loss.label}, which takes "
                f"probabilities and clips the rest, so little is learnt; use from_logits=True or end in a "
                f"{activation}"
            )
            note = f"the last layer, with no {activation} after it"
        elif loss.from_logits and (scaled := last_step(loss, Scale.SOFTMAX, Scale.SIGMOID)):
            is_keras = loss.call.name.startswith("keras.")
            message = f"{scaled.kind.value} ({program.where(scaled.at.written_at)}) feeds {loss.label}" + (
                " with from_logits=True, which may squash it again; drop the activation or the flag"
                if is_keras
                else ", which squashes it again and flattens the gradients; pass the logits"
            )
            note = f"the {scaled.kind.value}"
        else:
            if loss.from_logits is False and (squashed := _squashed_elsewhere(program, loss.prediction)):
                yield Report(
                    loss.at,
                    f"{name_of(loss.prediction, 'it')} is named as logits and gets a {squashed.op} "
                    f"({program.where(squashed)}), but {loss.label} takes probabilities; use "
                    "from_logits=True",
                    [(squashed, f"the {squashed.op}")],
                )
            continue
        fix = None if scaled.guards else flip_from_logits(program, loss)
        yield Report(loss.at, message, scale_trail(scaled, loss.at, note), fix, cause=scaled.at.written_at)


def _squashed_elsewhere(program: Program, prediction: Value) -> Call | None:
    """With the last layer out of sight, both the name and another use must say that these are logits."""
    if prediction.scales or not hints.named(prediction, hints.LOGITS):
        return None
    return next(iter(applied_to(program, prediction, ops.SOFTMAX, ops.SIGMOID)), None)
