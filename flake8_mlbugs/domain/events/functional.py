"""Events of functional programs, in which keys and states are values that the caller must pass on."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from flake8_mlbugs.core.flow.events import Event, Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value


class Use(Enum):
    """How a key was used up. The value is how messages say it."""

    DRAW = "drawn from"
    SPLIT = "split"
    INIT = "used to initialise"
    HANDED = "passed on"


@dataclass(eq=False, repr=False)
class KeyUsed(Event):
    """A random key was used up."""

    at: Call
    key: Value
    how: Use


@dataclass(eq=False, repr=False)
class StateCreated(Note):
    """The parameters of a model or the state of an optimizer were made: a new run begins."""

    at: Call


@dataclass(eq=False, repr=False)
class StateAdvanced(Event):
    """An optimizer computed the state that follows `old`, which it left as it was."""

    at: Call
    old: Value
    new: Value


@dataclass(eq=False, repr=False)
class SequenceAsArray(Note):
    """A function that takes only arrays was given a list or tuple."""

    at: Call
    sequence: Value
