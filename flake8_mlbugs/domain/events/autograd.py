"""Events that change what autograd sees."""

from __future__ import annotations

from dataclasses import dataclass

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value


@dataclass(eq=False, repr=False)
class ChangedInPlace(Note):
    """A method such as `add_`, or a layer with `inplace=True`, overwrote `target`."""

    at: Call
    target: Value
    result: Value


@dataclass(eq=False, repr=False)
class GradientSwitched(Note):
    """`requires_grad` was set on a tensor, or on all of a module's parameters; `on` is None if unknown."""

    target: Value
    on: bool | None
