"""What the pipelines of language models leave for the rules."""

from __future__ import annotations

from dataclasses import dataclass

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import Object, Value

BATCHED = "batched"
"""Ambient: whether the running callback of a data set has many rows or one; None if that is unknown."""
COLLATED = "<collated>"
"""Where a batch keeps what its collator returned."""


@dataclass(eq=False, repr=False)
class OwnLoss(Note):
    """A trainer ran the user's `compute_loss`, which gave `result` for `batch`."""

    at: Call
    trainer: Object
    hook: Function
    model: Value
    batch: Value
    result: Value
