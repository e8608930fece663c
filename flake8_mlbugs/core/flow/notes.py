"""What plain Python does that rules care about."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from flake8_mlbugs.core.flow.events import Event, Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.kinds import Object, Value, contents_of, with_owners

_MAX_HOLDER_DEPTH = 3


@dataclass(eq=False, repr=False)
class Unseen(Event):
    """Code out of sight was called, and may have done anything to what it was given."""

    at: Call
    callee: Value

    def reaches(self, value: Value) -> bool:
        """Whether the unseen code could get at `value`, through arguments, their contents or closures."""
        wanted = with_owners(value)
        level = [*self.at.inputs, self.callee]
        for _ in range(_MAX_HOLDER_DEPTH):
            if any(each in wanted or self._may_close_over(each, value) for each in level):
                return True
            level = [
                held
                for each in level
                for held in ([each.receiver] if isinstance(each, Method) else contents_of(each))
            ]
        return False

    @staticmethod
    def _may_close_over(function: Value, value: Value) -> bool:
        if not isinstance(function, Function):
            return False
        scope, names = function.closure, set(value.names)
        while scope.parent and names.isdisjoint(scope.vars):
            scope = scope.parent
        if names.isdisjoint(scope.vars) and "self" not in function.closure.vars:
            return False
        return any(
            getattr(node, "id", None) in names or getattr(node, "attr", None) in names
            for node in ast.walk(function.node)
        )


@dataclass(eq=False, repr=False)
class Constructed(Event):
    """An instance of a library or project class is ready."""

    at: Call
    instance: Object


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
class Appended(Note):
    """`value` was added to a list or other collection."""

    owner: Value
    value: Value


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
class Tested(Note):
    """Python took the truth of a value: `if`, `while`, `assert`, a conditional expression."""

    value: Value


@dataclass(eq=False, repr=False)
class Unpacked(Note):
    """`a, b = value`; `at.node` is the tuple of targets."""

    value: Value
    parts: list[Value]
