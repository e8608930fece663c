"""Events of fitting, predicting and splitting rows. PyTorch training has the events of `training`."""

from __future__ import annotations

from dataclasses import dataclass

from flake8_mlbugs.core.flow.events import Event, Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value


@dataclass(eq=False, repr=False)
class ModelFitted(Event):
    """A predictive model was trained by one call, such as `fit`."""

    at: Call
    model: Value
    features: Value
    target: Value | None = None
    validation: Value | None = None
    """What it was told to validate on: `validation_data`, `eval_set`."""
    resumes: bool = False
    """It goes on from the weights that it has, as Keras does. scikit-learn starts afresh."""
    selects: bool = False
    """The validation data decides when it stops, or which weights are kept."""


@dataclass(eq=False, repr=False)
class StepFitted(Event):
    """A preprocessing step learnt from data: a scaler's `fit`, a Keras layer's `adapt`."""

    at: Call
    step: Value
    label: str
    """As the user knows it: "StandardScaler"."""
    features: Value
    target: Value | None = None


@dataclass(eq=False, repr=False)
class Predicted(Event):
    """A fitted model was run on rows: `predict`, or with a `target`, `score` and `evaluate`."""

    at: Call
    model: Value
    features: Value
    result: Value
    target: Value | None = None


@dataclass(eq=False, repr=False)
class RowsSplit(Event):
    """A library call set some of the rows of `sources` aside for evaluation."""

    at: Call
    label: str
    """As the user knows it: "train_test_split", "validation_split"."""
    sources: tuple[Value, ...]
    shuffled: bool | None = None
    folds: bool = False
    """Cross-validation: every row is held out in its turn."""
    internal: bool = False
    """The call also trains and scores, so the two sides are never seen: `cross_val_score`, a search."""
    keeps_groups: bool = False
    """Rows of one group stay on one side."""


@dataclass(eq=False, repr=False)
class Resampled(Note):
    """Rows were copied, synthesised or dropped to change the balance of the classes."""

    at: Call
    label: str
    features: Value
    adds_rows: bool


@dataclass(eq=False, repr=False)
class MetricComputed(Note):
    """A metric such as `accuracy_score`. The two arguments are as they were passed, right or wrong."""

    at: Call
    label: str
    truth: Value
    prediction: Value
    result: Value
    symmetric: bool = False
    """Swapping the arguments changes nothing."""
    needs_scores: bool = False
    """It ranks or weighs confidence, so hard labels defeat it."""
