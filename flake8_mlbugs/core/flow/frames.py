"""The running function, and the ways out of it."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flake8_mlbugs.core.flow.state import Fork, Outcome
    from flake8_mlbugs.core.values.definitions import Function
    from flake8_mlbugs.core.values.kinds import List, Value


class Exits:
    """The paths that have left early for one target: a function's end, a loop's end or its next round."""

    __slots__ = ("cleanups", "fork", "outcomes")

    def __init__(self, fork: Fork, cleanups: int) -> None:
        self.fork = fork
        self.cleanups = cleanups
        """How many cleanups were pending at the target; a jump runs the rest."""
        self.outcomes: list[Outcome] = []


class Frame:
    """One running function, or a module or class body."""

    returns: Exits | None = None
    breaks: Exits | None = None
    continues: Exits | None = None
    result: Value | None = None
    yielded: List | None = None
    consumer: Callable[[Value], object] | None = None
    """The body of the loop that a generator takes turns with."""
    pauses_at_yield = False
    """Set while a `contextmanager` runs up to its yield."""
    paused_at: ast.AST | None = None
    statement: ast.stmt | None = None
    """The one that began last."""
    network_frame: Frame | None = None
    """The outermost running method of a network, within an unbroken chain of calls in other files."""
    nesting = 0
    """How many parts deep in that network the receiver is."""
    steps_of_calls = 0

    def __init__(self, function: Function | None = None, receiver: Value | None = None) -> None:
        self.function = function
        self.receiver = receiver
        self.cleanups: list[Callable[[], object]] = []
        """The exits of open `with` blocks, and pending `finally` blocks."""
