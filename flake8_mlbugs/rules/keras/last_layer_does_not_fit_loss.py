from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import LossApplied, Targets, Trained
from flake8_mlbugs.domain.tensors import Scale, scale_trail
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import (
    labels_in,
    last_step,
    losses_in_use,
    scores_a_batch,
    standardiser_of,
    units_of,
    width_of,
)
from flake8_mlbugs.rules.base import Extent, Report, rule

_CLASSES = (Targets.ONE_HOT, Targets.SPARSE)


@rule("MLB202", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def last_layer_does_not_fit_loss(program: Program) -> Iterator[Report]:
    """A Keras model's last layer, its loss and its labels do not go together.

    | Task | Last layer | Loss | Labels |
    |---|---|---|---|
    | yes or no, once or several times | n units, sigmoid | `binary_crossentropy` | n zeros and ones |
    | one of n classes | n units, softmax | `categorical_crossentropy` | one-hot |
    | one of n classes | n units, softmax | `sparse_categorical_crossentropy` | class numbers |

    Other mixes raise, or train on the wrong quantity. A softmax over one unit is always 1, and a
    categorical loss over one unit is always 0. A ReLU or tanh gives neither probabilities nor free logits.
    A softmax, sigmoid or ReLU cannot reach the negative half of a standardised target.

    ## Example
    ```python
    import keras

    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1, activation="softmax")])
    model.compile(optimizer="adam", loss="binary_crossentropy")
    ```

    ## Fix
    ```python
    import keras

    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1, activation="sigmoid")])
    model.compile(optimizer="adam", loss="binary_crossentropy")
    ```

    ## When to ignore
    When you mean to score a softmax with a binary loss for each class, as some segmentation models do.
    """
    for loss in program.shared(losses_in_use):
        reports = (
            each(program, loss) for each in (_wrong_width, _wrong_activation, _wrong_labels, _wrong_range)
        )
        if report := next(filter(None, reports), None):
            yield report


def _wrong_width(program: Program, loss: LossApplied) -> Report | None:
    shape = loss.prediction.shape
    if shape is None or units_of(loss) != 1:
        return None
    softmax = last_step(loss, Scale.SOFTMAX)
    if softmax and softmax.at.const("dim", -1) == -1 and width_of(softmax.at.first) == 1:
        return Report(
            softmax.at.written_at,
            "a softmax over one unit is always 1, so the model cannot learn; use a sigmoid, or one unit for "
            "each class",
            [(loss.at, f"it feeds {loss.label}")],
            cause=softmax.at.written_at,
        )
    if loss.targets not in _CLASSES:
        return None
    made = shape.axes[-1].at or shape.at
    return Report(
        loss.at,
        f"{loss.label} gets one unit ({program.where(made)}), so there are no classes to choose between; use "
        "binary_crossentropy, or one unit for each class",
        [(made, "one unit")],
        cause=loss.prediction.scales[0].at.written_at if loss.prediction.scales else made,
    )


def _wrong_activation(program: Program, loss: LossApplied) -> Report | None:
    if loss.targets is Targets.OTHER:
        return None
    right = "sigmoid" if loss.targets is Targets.BINARY else "softmax"
    if scaled := last_step(loss, Scale.RELU, Scale.TANH):
        trained = any(each.model is loss.compiled for each in program.events(Trained))
        if scaled.kind is Scale.TANH and right == "sigmoid" and loss.compiled and not trained:
            # A GAN's generator is often compiled for form's sake.
            return None
        harm = "gives neither probabilities nor free logits"
        advice = "drop the activation" if loss.from_logits else f"use a {right}"
    elif loss.from_logits is not False:
        return None
    elif loss.targets in _CLASSES and (scaled := last_step(loss, Scale.SIGMOID)):
        harm = "scores each class alone, so the outputs do not sum to 1"
        advice = "use a softmax, or binary_crossentropy for several labels"
    elif right == "sigmoid" and (units_of(loss) or 0) > 2:
        scaled = last_step(loss, Scale.SOFTMAX)
        harm = "makes the classes compete, while the loss scores each alone"
        advice = "use categorical_crossentropy, or a sigmoid for several labels"
    if not scaled:
        return None
    return Report(
        loss.at,
        f"the {scaled.kind.value} ({program.where(scaled.at.written_at)}) before {loss.label} {harm}; "
        f"{advice}",
        scale_trail(scaled, loss.at, "the last activation"),
        cause=scaled.at.written_at,
    )


def _wrong_labels(program: Program, loss: LossApplied) -> Report | None:
    labels = labels_in(loss.target) if loss.target and loss.targets is not Targets.OTHER else None
    if labels is None:
        return None
    width, where = units_of(loss), program.where(labels.at)
    if labels.one_hot and loss.targets is Targets.SPARSE:
        problem = f"takes class numbers but gets one-hot labels ({where}); use categorical_crossentropy"
    elif not labels.one_hot and loss.targets is Targets.ONE_HOT and scores_a_batch(loss):
        problem = f"takes one-hot labels but gets class numbers ({where}); use the sparse form of the loss"
    elif not width:
        return None
    elif labels.one_hot and labels.classes not in (None, width):
        problem = f"gets {width} units for {labels.classes} classes ({where}); give each class one unit"
    elif labels.one_hot:
        return None
    elif loss.targets is Targets.BINARY and width > 1 and scores_a_batch(loss):
        problem = f"gets {width} units for one label ({where}); use one unit, or a sparse categorical loss"
    elif labels.classes and labels.classes > max(width, 2) and (width > 1 or loss.targets is Targets.BINARY):
        units = f"{width} units" if width > 1 else "one unit"
        problem = f"gets {units} for {labels.classes} classes ({where}); give each class one unit"
    else:
        return None
    return Report(loss.at, f"{loss.label} {problem}", [(labels.at, "the labels")], cause=loss.at)


def _wrong_range(program: Program, loss: LossApplied) -> Report | None:
    centred = standardiser_of(loss.target) if loss.target and loss.targets is Targets.OTHER else None
    scaled = last_step(loss, Scale.SOFTMAX, Scale.SIGMOID, Scale.RELU) if centred else None
    if not centred or not scaled:
        return None
    return Report(
        scaled.at.written_at,
        f"this {scaled.kind.value} is never negative, but the target of {loss.label} is standardised "
        f"({program.where(centred)}), so values below the mean cannot be predicted; drop the activation",
        [(centred, "the target is centred on 0 here"), (loss.at, f"it feeds {loss.label}")],
        cause=scaled.at.written_at,
    )
