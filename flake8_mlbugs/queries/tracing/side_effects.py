"""What a traced function does that its recording leaves out: host calls, and changes to outer state."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.notes import Appended, AttributeSet, ItemSet, OuterSet
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Dict, List, Object, Value, contents_of, outermost_owner
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints
from flake8_mlbugs.domain.events import TRACE, Host, HostCall, Trace, recording_at
from flake8_mlbugs.domain.hints import name_of
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.wording import receiver_text
from flake8_mlbugs.source.syntax import quote

_ABOUT_TRACING = frozenset(
    {"trace", "traces", "traced", "tracing", "retrace", "retraces", "compile", "compiles", "compiled"}
    | {"compilation", "compilations", "recompiles", "cache", "cached", "memo"}
)


class Effect(NamedTuple):
    """Python state from outside `trace` was changed inside it."""

    at: Site
    trace: Trace
    target: str
    """As the user spelled it."""
    value: Value
    owner: Value | None
    """None for a `global` or `nonlocal` variable."""

    @property
    def appends(self) -> bool:
        """Whether a method such as `append` made the change, as opposed to an assignment."""
        return isinstance(self.at.node, ast.Call)


def host_calls(program: Program, library: str, *kinds: Host) -> Iterator[tuple[HostCall, Trace]]:
    """The host calls of these kinds that one of the library's traces runs only once."""
    for call in program.events(HostCall):
        if call.kind in kinds and (trace := recording_at(call.at, library)):
            yield call, trace


def outer_effects(program: Program, library: str) -> Iterator[Effect]:
    """The changes to outer state that happen only while tracing.

    Counters of compilations and caches, told by their names, are meant to work that way and are left out.
    """
    if not program.events(Trace):
        return
    for at, owner, holder, target, value in _changes(program):
        trace = recording_at(at, library)
        if not trace or not trace.made_outside(holder) or _is_own(holder, trace):
            continue
        if _ABOUT_TRACING.isdisjoint(hints.words(target)) and not _is_lent(program, at, owner, value):
            yield Effect(at, trace, target, value, owner)


def _is_lent(program: Program, at: Site, owner: Value | None, value: Value) -> bool:
    """`model.params = params` hands an argument to the library's method that is called next."""
    return isinstance(at.node, ast.Attribute) and any(
        value in call.arguments.values()
        and any(each.at.born > at.born and each.at.first is owner for each in program.events(Unseen, call))
        for call in at.invocations[:1]
    )


def _changes(program: Program) -> Iterator[tuple[Site, Value | None, Value, str, Value]]:
    for variable in program.events(OuterSet):
        yield variable.at, None, variable.scope, variable.name, variable.value
    for field in program.events(AttributeSet):
        if TRACE in field.at.ambient and isinstance(field.owner, Object):
            yield field.at, field.owner, field.owner, quote(field.at.node, field.name), field.value
    for added in program.events(Appended):
        if TRACE in added.at.ambient:
            target = receiver_text(added.at, name_of(added.owner, "a list"))
            yield added.at, added.owner, added.owner, target, added.value
    for item in program.events(ItemSet):
        if TRACE in item.at.ambient and isinstance(item.owner, (Dict, List)):
            yield item.at, item.owner, item.owner, quote(item.at.node, "an item"), item.value
    for escape in program.events(Unseen):
        call = escape.at
        if TRACE in call.ambient and call.op == Op(".append") and len(call.args) == 2:
            yield call, call.first, call.first, receiver_text(call, "a list"), call.args[1]


def _is_own(holder: Value, trace: Trace) -> bool:
    holder = outermost_owner(holder)
    current: Trace | None = trace
    while current:
        if any(holder in ancestors(each, contents_of) for each in current.own):
            return True
        current = current.outer
    return False
