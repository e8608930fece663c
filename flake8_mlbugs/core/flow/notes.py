"""What plain Python does that rules care about."""

from __future__ import annotations

from dataclasses import dataclass

from flake8_mlbugs.core.flow.events import Event, Note
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Object, Value


@dataclass(eq=False, repr=False)
class Constructed(Event):
    """An instance of a library or project class is ready."""

    at: Call
    instance: Object


@dataclass(eq=False, repr=False)
class Dispatched(Note):
    """A method was called on whichever of several objects `choice` is. Each is run as a branch."""

    choice: Value


@dataclass(eq=False, repr=False)
class Discarded(Note):
    """An expression statement whose value is dropped. In a notebook it may be shown."""

    value: Value


@dataclass(eq=False, repr=False)
class AttributeSet(Event):
    """`owner.name = value`, also by `setattr`."""

    owner: Value
    name: str
    value: Value


@dataclass(eq=False, repr=False)
class ItemSet(Note):
    """`owner[index] = value`."""

    owner: Value
    index: Value
    value: Value


@dataclass(eq=False, repr=False)
class ItemPicked(Note):
    """`owner[index]`, for a list and an index that is no literal. The item itself does not tell of it."""

    owner: Value
    index: Value


@dataclass(eq=False, repr=False)
class Appended(Note):
    """`value` was added to a list or other collection."""

    owner: Value
    value: Value


@dataclass(eq=False, repr=False)
class Extended(Note):
    """All of `added` was added to a list or a set, by a method or by `+=`."""

    owner: Value
    added: Value


@dataclass(eq=False, repr=False)
class Augmented(Note):
    """`target op= operand`; `at.args` are the old value and the operand."""

    at: Call
    result: Value


@dataclass(eq=False, repr=False)
class OuterSet(Note):
    """A `global` or `nonlocal` variable was assigned."""

    name: str
    scope: Value
    value: Value


@dataclass(eq=False, repr=False)
class Replaced(Note):
    """A variable, attribute or entry was given `new`, after `<` or `>` had ranked what it held."""

    old: Value
    new: Value


@dataclass(eq=False, repr=False)
class Tested(Note):
    """Python took the truth of a value: `if`, `while`, `assert`, a conditional expression."""

    value: Value


@dataclass(eq=False, repr=False)
class Unpacked(Note):
    """`a, b = value`; `at.node` is the tuple of targets."""

    value: Value
    parts: list[Value]


@dataclass(eq=False, repr=False)
class Multiplied(Note):
    """`sequence * count`, where the sequence holds `items` with an identity: each is now in it many times."""

    items: tuple[Value, ...]
    count: Value
    result: Value


PLAIN_NOTES = frozenset(
    {Constructed, Dispatched, Discarded, AttributeSet, ItemSet, ItemPicked, Appended, Extended}
    | {Augmented, OuterSet, Replaced, Tested, Unpacked, Multiplied, Unseen}
)
"""Those that any Python makes, with no library."""
