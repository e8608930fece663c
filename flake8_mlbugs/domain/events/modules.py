"""Roles and notes about how networks are put together."""

from __future__ import annotations

from dataclasses import dataclass

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value

WEIGHTED = "<has-weights>"
"""The role of a library layer or model that has parameters of its own."""
READY_MADE = "<ready-made-model>"
"""The role of a whole network from a model library."""
PRETRAINED = "<pretrained>"
"""The role of a ready-made model that comes with learnt weights."""


@dataclass(eq=False, repr=False)
class Applied(Note):
    """A module was called, at any depth."""

    at: Call
    module: Value


@dataclass(eq=False, repr=False)
class Repeated(Note):
    """A container ran layers that a loop had added. One round of them turned `start` into `end`."""

    start: Value
    end: Value


@dataclass(eq=False, repr=False)
class NotCalled(Note):
    """A statement names a method that only acts when called. The analysis goes on as if it had been."""

    at: Call
    owner: Value
    name: str
