"""The one way to say "out of sight": an event with a reason, and a reach."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from flake8_mlbugs.core.flow.events import Event
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function, Method, Scope
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Const,
    Data,
    External,
    Object,
    Value,
    Wrapper,
    contents_of,
    is_placeholder,
    with_owners,
)
from flake8_mlbugs.index.digests import digest_of

_PICKS = frozenset({ops.ELEMENT, ops.GETITEM, ops.UNPACK, ops.CARRIED})


class Reason(Enum):
    """Why the analysis lost sight. The value is how reports say it."""

    CALL = "a call into code that is not modelled"
    DECORATOR = "a decorator that is not modelled"
    ITERATOR = "an iterator that is not modelled"
    MANAGER = "a context manager that is not modelled"
    CALLER = "the function's caller is not in sight"
    ORDER = "it is not known in which order this code takes turns with the rest"
    BY_HAND = "a use of gradients that is not modelled"
    RECURSION = "a recursive call"
    DEPTH = "the limit on nested calls"
    STEPS = "the limit on steps"
    REPEATS = "the limit on runs through one function"
    ALTERNATIVES = "the limit on a value's alternatives"
    STAR_IMPORTS = "the limit on `import *` statements"
    SCRIPTS = "the limit on other scripts that may write the file"
    CONFIG = "a config that could not be read"
    """The event's callee is a constant that says which, and why."""

    @property
    def is_limit(self) -> bool:
        return self in _LIMITS


_LIMITS = (
    Reason.DEPTH,
    Reason.STEPS,
    Reason.REPEATS,
    Reason.ALTERNATIVES,
    Reason.STAR_IMPORTS,
    Reason.SCRIPTS,
    Reason.CONFIG,
)


@dataclass(eq=False, repr=False)
class Unseen(Event):
    """Code out of sight ran, and may have done anything to what it can reach."""

    at: Call
    callee: Value
    reason: Reason
    holdings: Holdings
    reaches_all: bool = False

    def reaches(self, value: Value) -> bool:
        """Whether the code could get at `value`, by any chain of arguments, contents and closures."""
        if self.reaches_all:
            return True
        holders = self.holdings.leading_to(value)
        # A decorator holds its function, whose own doings are in sight.
        through_callee = self.callee in holders and self.reason is not Reason.DECORATOR
        return through_callee or not holders.isdisjoint(self.at.inputs)


class Holdings:
    """Which values lead to which. What unseen code is given stays with its result and its receiver."""

    def __init__(self) -> None:
        self._waiting: list[Unseen] = []
        self._keepers: set[Value] = set()
        self._holders: dict[Hashable, list[Hashable]] = {}
        self._opened: set[Value] = set()
        self._later_links: list[tuple[Hashable, Hashable]] = []
        """What is held and its holder, for each link since the first answer."""
        self._leading_to: dict[Value, tuple[set[Hashable], int]] = {}
        """Each answer, and how many of those links it has seen."""

    def add(self, unseen: Unseen) -> None:
        """Note the event once its call has a result."""
        self._waiting.append(unseen)
        self._keepers.update(_keepers(unseen))

    def keeps_anything(self, value: Value | None) -> bool:
        """Whether an unknown is, or is an item of, something that unseen code may have filled."""
        while value and value not in self._keepers:
            value = None if type(value) is Attribute else _taken_from(value)
        return value is not None

    def holds(self, holders: list[Value], value: Value) -> bool:
        """Whether code that is given `holders` could get at the value."""
        self._open([each for each in holders if each not in self._opened])
        return not self.leading_to(value).isdisjoint(holders)

    def leading_to(self, value: Value) -> set[Hashable]:
        if self._waiting:
            self._index()
        found, seen = self._leading_to.get(value) or (set(), -1)
        if seen == len(self._later_links):
            return found
        if seen < 0:
            # A closure holds a variable, whichever value that had at the time.
            queue: list[Hashable] = [*with_owners(value), *value.names]
        else:
            queue = [holder for held, holder in self._later_links[seen:] if held in found]
        found.update(queue)
        for each in queue:
            for holder in self._holders.get(each, ()):
                if holder not in found:
                    found.add(holder)
                    queue.append(holder)
        self._leading_to[value] = found, len(self._later_links)
        return found

    def _index(self) -> None:
        queue: list[Value] = []
        for unseen in self._waiting:
            given = [each for each in (unseen.callee, *unseen.at.inputs) if _can_hold(each)]
            queue += given
            for keeper in _keepers(unseen):
                self._link(_Kept(keeper), given)
                self._link(keeper, [_Kept(keeper)])
        self._waiting.clear()
        self._open(queue)

    def _open(self, queue: list[Value]) -> None:
        for value in queue:
            if value not in self._opened:
                self._opened.add(value)
                held = [each for each in _held(value) if isinstance(each, str) or _can_hold(each)]
                self._link(value, held)
                queue += [each for each in held if isinstance(each, Value)]
                source = _taken_from(value)
                while source:
                    self._link(value, [_Kept(source)])
                    source = _taken_from(source)

    def _link(self, holder: Hashable, held: Iterable[Hashable]) -> None:
        for each in held:
            self._holders.setdefault(each, []).append(holder)
            if self._leading_to:
                self._later_links.append((each, holder))


class _Kept(NamedTuple):
    """What unseen code may have stored in a value. Its parts lead to that, and not to the value itself."""

    keeper: Value


def _can_hold(value: Value) -> bool:
    return type(value) is not Const and type(value) is not External


def _keepers(unseen: Unseen) -> list[Value]:
    call = unseen.at
    if not (_can_hold(unseen.callee) or any(map(_can_hold, call.inputs))):
        return []
    receivers = call.args[:1] if call.is_method and len(call.inputs) > 1 else []
    return [*receivers, call.result] if call.result else receivers


def _taken_from(value: Value) -> Value | None:
    """The unknown that this is an attribute or an item of."""
    made = value.origin
    if made is None or not (type(value) is Attribute or made.op in _PICKS):
        return None
    source = made.first
    return None if isinstance(source, Object) and source.cls else source


def _held(value: Value) -> Iterable[Value | str]:
    if isinstance(value, Method):
        return value.function, value.receiver
    if isinstance(value, (Function, Class)):
        return _closed_over(value)
    held = contents_of(value)
    if isinstance(value, Wrapper) and value.origin:
        held += [value.inner, *value.origin.inputs]
    elif isinstance(value, Object) and value.cls:
        held += value.cls.lineage
    elif isinstance(value, Data):
        held += value.forgotten
        if value.origin and value.origin.op == ops.EITHER:
            held += value.origin.args
        held += [
            each
            for key, each in value.vars.items()
            if not is_placeholder(each, value) and not (isinstance(key, str) and key[:1] == "<")
        ]
    return held


def _closed_over(definition: Function | Class) -> Iterable[Value | str]:
    source = definition.at.module
    parts = definition.node.body if isinstance(definition, Class) else [definition.node]
    for name in {name for part in parts for name in digest_of(source, part).names}:
        scope: Scope | None = definition.closure if isinstance(definition, Function) else definition.parent
        while scope and (isinstance(scope, Class) or name not in scope.vars):
            scope = scope.parent
        if scope:
            yield name
            yield getattr(scope.vars[name], "target", None) or scope.vars[name]
