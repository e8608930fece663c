"""Events of Keras and TensorFlow, where the mode is an argument and gradients come from a tape."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from flake8_mlbugs.core.flow.events import Event, Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Value
from flake8_mlbugs.core.values.sites import Site

LAYER_CALL = "layer_call"
"""Ambient: the innermost LayerCalled that is running."""
TAPES = "tapes"
"""Ambient: the gradient tapes that are recording; None if unknown."""
DRIVEN = "driven"
"""Ambient: the Call of `compile`, `fit` or the like by which Keras itself runs the user's code."""


class Unset(Const):
    """What `training` reads as when no caller has passed it."""


@dataclass(eq=False, repr=False)
class LayerCalled(Note):
    """A layer or model was called. Only the outermost of nested calls is emitted."""

    at: Call
    layer: Value
    training: Value
    """As it was passed, inherited from the outer call, or defaulted."""
    frozen: bool
    """Whether `trainable` may be off for it."""
    outer: LayerCalled | None = None
    result: Value | None = None
    inner: list[LayerCalled] = field(default_factory=list)

    @property
    def root(self) -> LayerCalled:
        called = self
        while called.outer:
            called = called.outer
        return called


class Targets(Enum):
    """What a loss compares its prediction with."""

    BINARY = "binary"
    ONE_HOT = "one-hot"
    SPARSE = "sparse"
    OTHER = "other"


@dataclass(eq=False, repr=False)
class LossApplied(Note):
    """A Keras or TensorFlow loss got a prediction, directly or from a compiled model."""

    at: Site
    """Where the loss is called, or is named in `compile`."""
    call: Call
    label: str
    targets: Targets
    from_logits: bool | None
    prediction: Value
    target: Value | None
    compiled: Value | None
    """The model, if the loss was given to its `compile`."""
    classes_last: bool = True
    """Whether the classes are known to lie along the last axis."""


@dataclass(eq=False, repr=False)
class Compiled(Event):
    at: Call
    model: Value


@dataclass(eq=False, repr=False)
class Trained(Event):
    """`fit` or `train_on_batch` ran the training step that the last `compile` set up."""

    at: Call
    model: Value
    backend: str | None = "tensorflow"
    """None if a setting chooses it."""


@dataclass(eq=False, repr=False)
class GradientTaken(Note):
    """`tape.gradient(target, sources)`."""

    at: Call
    tape: Value
    target: Value
    sources: Value
    result: Value


@dataclass(eq=False, repr=False)
class GradientsApplied(Note):
    gradients: Value


@dataclass(eq=False, repr=False)
class MetricUsed(Note):
    """`action` is "update", "read" or "reset"."""

    at: Call
    metric: Value
    action: str
