"""Events of gradient training."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from flake8_mlbugs.core.flow.events import Event, Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain.tensors import Scale

GRAD = "grad"
"""Ambient: absent while gradients are recorded, the Call that turned them off, or None if unknown."""
FORWARD = "forward"
"""Ambient: the innermost Forward that is running."""
AUTOCAST = "autocast"
"""Ambient: the Autocast that is in force."""
ACCUMULATE = "accumulate"
"""Ambient: the Call of a block in which a framework lets only every nth `step` and `zero_grad` act."""
FRAMEWORK = "framework"
"""Ambient: the Call by which a framework runs one of the user's hooks."""


class Autocast(NamedTuple):
    """`half` says whether it computes in float16; None if that is unknown."""

    at: Call
    half: bool | None


@dataclass(eq=False, repr=False)
class Forward(Event):
    """A network was called. Only the outermost of nested calls is emitted; `outer` links the others to it."""

    at: Call
    module: Value
    outer: Forward | None = None
    result: Value | None = None
    training: Value | None = None
    """What `self.training` reads as during this call."""

    @property
    def root(self) -> Forward:
        forward = self
        while forward.outer:
            forward = forward.outer
        return forward


@dataclass(eq=False, repr=False)
class LossComputed(Note):
    """A loss or distribution was given a prediction."""

    at: Call
    label: str
    """As the user knows it: "CrossEntropyLoss", "binary_cross_entropy"."""
    expects: Scale | None
    prediction: Value
    target: Value | None
    result: Value
    binary: bool = False
    """Each element is its own yes or no, so the matching activation is a sigmoid."""


@dataclass(eq=False, repr=False)
class Backward(Event):
    """Gradients of `loss` were added to those that the parameters hold."""

    at: Call
    loss: Value
    by_framework: bool = False
    """A framework runs it, and scales the loss if that is needed."""
    engine_optimizer: Value | None = None
    """The optimizer of the engine that was asked for it. Only the engine's `step` uses and clears them."""


@dataclass(eq=False, repr=False)
class Step(Event):
    """An optimizer updated its parameters."""

    at: Call
    optimizer: Value
    closure: Value | None = None
    by_trainer: bool = False
    """A library's loop made it, after it had called the user's hook."""


@dataclass(eq=False, repr=False)
class GradientsCleared(Event):
    """`target` is an optimizer, a module or a parameter."""

    target: Value


@dataclass(eq=False, repr=False)
class ModeSet(Event):
    """A module and all that it holds were put in train or eval mode; `training` is None if unknown."""

    at: Call
    module: Value
    training: bool | None


@dataclass(eq=False, repr=False)
class WeightsLoaded(Note):
    at: Call
    module: Value


@dataclass(eq=False, repr=False)
class GradientsClipped(Event):
    """`target` is a collection of parameters, a module or an optimizer."""

    at: Call
    target: Value
    limit: Value | None


@dataclass(eq=False, repr=False)
class GradientsRead(Event):
    """`owner.grad` was read, and may be changed in place or used for an update by hand."""

    owner: Value


@dataclass(eq=False, repr=False)
class Unscaled(Event):
    """A loss scaler divided an optimizer's gradients back to their true size."""

    at: Call
    optimizer: Value


@dataclass(eq=False, repr=False)
class ParametersGiven(Note):
    """An optimizer got parameters, or groups of them, from its constructor or `add_param_group`."""

    at: Call
    optimizer: Value
    parameters: Value


@dataclass(eq=False, repr=False)
class SchedulerMade(Event):
    """`horizon` is the parameter of `at` that says how many steps the schedule, or a stage of it, lasts."""

    at: Call
    scheduler: Value
    optimizer: Value | None
    horizon: str | None
    length: Value | None
    """The number given there; for a function of the step count, the Tuple of what it divides that by."""


@dataclass(eq=False, repr=False)
class SchedulerStep(Event):
    """`argument` is the epoch or metric that was passed, if one was."""

    at: Call
    scheduler: Value
    argument: Value | None


@dataclass(eq=False, repr=False)
class SchedulerDriven(Note):
    """A framework steps the scheduler after each "step" or "epoch"; `interval` is None if unknown."""

    scheduler: Value
    interval: str | None
    ignored: Site | None = None
    """A dictionary that asks for "step" in a place where the framework does not look."""


@dataclass(eq=False, repr=False)
class TrainerFed(Note):
    """A trainer runs its model on a data set. `at` is where that was handed over; it has the trainer."""

    at: Call
    model: Value
    data: Value
    trains: bool
    labelled: bool
    """Whether the model's outputs are compared with the rows' labels."""
    batch: Value | None = None
    """For training: what the collator makes of the rows."""


@dataclass(eq=False, repr=False)
class TrainerRun(Note):
    """A framework's trainer was set going: to train, or else to evaluate."""

    at: Call
    trains: bool
