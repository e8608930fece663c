"""The interpreter's state, and how it forks and joins.

Writes go to live objects and into a journal. A branch is run, its writes are read off the journal and
undone, and the outcomes of all branches are joined. So a branch costs what it writes, not what exists.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from flake8_mlbugs.core.flow.events import Assumption, DeadEnd, Event, Junction, Note
from flake8_mlbugs.core.flow.guards import Guard, compatible, may_pass
from flake8_mlbugs.core.flow.joins import join, join_contents
from flake8_mlbugs.core.flow.notes import PLAIN_NOTES
from flake8_mlbugs.core.values.call import NO_KEYWORDS, Call
from flake8_mlbugs.core.values.definitions import Scope
from flake8_mlbugs.core.values.kinds import ITEMS, Alternative, Choice, Const, Data, Entity, TypeTest, Value
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Context, Entry, Site, tick
from flake8_mlbugs.source.modules import SourceModule

Holder = Entity | Scope
_Writes = dict[tuple[Holder, Hashable], Value]
_Note = TypeVar("_Note", bound=Note)
_FIRST_VERSION = "<first version>"
_LATEST_VERSION = "<latest version>"


class Fork:
    """A point to come back to. Holders born after it need no journal."""

    __slots__ = ("born", "context", "mark", "outer_born", "tail")

    def __init__(self, state: State) -> None:
        self.mark = len(state.journal)
        self.outer_born = state.fork_born
        self.context = state.context
        self.tail = state.tail
        self.born = state.fork_born = tick()


class Outcome:
    """How one path from a fork ended."""

    __slots__ = ("context", "tail", "value", "writes")

    def __init__(self, writes: _Writes, context: Context, tail: Event, value: Value | None) -> None:
        self.writes = writes
        self.context = context
        self.tail = tail
        self.value = value


class State:
    """Variables, guards, ambient settings and the growing flow graph."""

    def __init__(self, module: SourceModule) -> None:
        self.context = Context(module, Entry(), (), {})
        self.starts: list[Event] = []
        self.tail: Event = self.new_start()
        self.ml_seen = 0
        """Grows with each note that a library model makes, and each call into a learning library."""
        self.live = True
        """False after a return, break, continue or raise, until paths are joined again."""
        self.journal: list[tuple[Holder, Hashable, Value | None]] = []
        self.fork_born = 0
        self.notes: defaultdict[type, list[Any]] = defaultdict(list)
        self.calls: defaultdict[Op, list[Call]] = defaultdict(list)
        self.ranked: set[Value] = set()
        """What `<` or `>` has compared. Only their replacement is noted, to keep assignments cheap."""

    def new_start(self) -> Event:
        """The first node of a path that no other leads to."""
        self.starts.append(start := Junction())
        return start

    def site(self, node: ast.AST) -> Site:
        return Site(node, self.context, self.tail)

    def new_call(
        self, node: ast.AST, op: Op, args: list[Value], keywords: Mapping[str, Value] = NO_KEYWORDS
    ) -> Call:
        return Call(node, self.context, self.tail, op, args, keywords)

    def emit(self, note: _Note) -> _Note:
        """Record a note; an event also becomes the tail of the flow graph."""
        self.notes[type(note)].append(note)
        if type(note) not in PLAIN_NOTES:
            self.ml_seen += 1
        if isinstance(note, Event):
            note.emitted = tick()
            self.link(note)
        return note

    def link(self, node: Event) -> None:
        tail, self.tail = self.tail, node
        node.predecessors = (tail,)
        tail.successors += (node,)

    def stop(self) -> None:
        """End the present path, as an exception does."""
        self.link(DeadEnd())
        self.live = False

    def store(self, holder: Holder, key: Hashable, value: Value) -> None:
        if holder.born < self.fork_born:
            self.journal.append((holder, key, holder.vars.get(key)))
        holder.vars[key] = value

    def mutate(self, old: Data, new: Data) -> None:
        """`old` was changed in place: whoever reads it from now on gets `new`."""
        first = old.vars.get(_FIRST_VERSION, old)
        assert isinstance(first, Data)
        old.volatile = new.volatile = True
        new.vars[_FIRST_VERSION] = first
        new.names = old.names
        self.store(first, _LATEST_VERSION, new)

    def latest(self, value: Value) -> Value:
        """A value as it is now: its latest version, less the alternatives that the guards rule out."""
        if isinstance(value, Data) and value.vars:
            first = value.vars.get(_FIRST_VERSION, value)
            assert isinstance(first, Data)
            value = first.vars.get(_LATEST_VERSION, value)
        guards = self.context.guards
        if guards and type(value) is Choice and value.whole_under is not guards:
            possible = _possible(value, guards)
            if 0 < len(possible) < len(value.alternatives):
                assert value.origin
                narrowed = join(possible, value.origin)
                if isinstance(narrowed, Choice):
                    narrowed.names = value.names
                return narrowed
            value.whole_under = guards
        return value

    def assume(self, guards: tuple[Guard, ...]) -> None:
        if guards:
            context = self.context
            self.context = Context(context.module, context.region, context.guards + guards, context.ambient)
            self.link(Assumption(guards))

    def forget(self, guard: Guard) -> None:
        """What follows no longer hangs on an assumption."""
        context = self.context
        guards = tuple(each for each in context.guards if each is not guard)
        self.context = Context(context.module, context.region, guards, context.ambient)

    def set_ambient(self, settings: Mapping[str, Any]) -> None:
        context = self.context
        self.context = Context(context.module, context.region, context.guards, settings)

    @contextmanager
    def ambient(self, **settings: Any) -> Iterator[None]:
        """Run a block with ambient settings changed."""
        saved = self.context.ambient
        self.set_ambient({**saved, **settings})
        try:
            yield
        finally:
            self.restore_ambient(saved, settings)

    def restore_ambient(self, saved: Mapping[str, Any], keys: Iterable[str]) -> None:
        restored = dict(self.context.ambient)
        for key in keys:
            if key in saved:
                restored[key] = saved[key]
            else:
                restored.pop(key, None)
        self.set_ambient(restored)

    def outcome(self, fork: Fork, value: Value | None = None) -> Outcome:
        writes: _Writes = {}
        for holder, key, _ in self.journal[fork.mark :]:
            if holder.born < fork.born or not isinstance(holder, Scope):
                writes[holder, key] = holder.vars[key]
        return Outcome(writes, self.context, self.tail, value)

    def rewind(self, fork: Fork) -> None:
        """Undo everything since the fork, except in what was born since."""
        journal = self.journal
        while len(journal) > fork.mark:
            holder, key, old = journal.pop()
            if holder.born < fork.born:
                if old is None:
                    holder.vars.pop(key, None)
                else:
                    holder.vars[key] = old
        self.context, self.tail, self.live = fork.context, fork.tail, True

    def close(self, fork: Fork) -> None:
        """Keep the present state, and give up the chance to rewind to `fork`."""
        self.fork_born = fork.outer_born
        if not fork.outer_born:
            del self.journal[fork.mark :]

    def merge(self, fork: Fork, outcomes: Sequence[Outcome], node: ast.AST) -> Value | None:
        """Close the fork, and go on from the join of the outcomes. Gives the join of their values."""
        self.rewind(fork)
        self.close(fork)
        if not outcomes:
            self.live = False
            return None
        if len(outcomes) == 1:
            (only,) = outcomes
            self.context, self.tail = only.context, only.tail
            for (holder, key), written in only.writes.items():
                self.store(holder, key, written)
            return only.value
        self.tail = junction = Junction()
        junction.forked_from = fork.tail, fork.born, tick()
        for each in outcomes:
            self.tail.follow(each.tail)
        self.context = _joined_context(fork.context, outcomes)
        shared = len(self.context.guards)
        guards, values, has_writes = [], [], False
        for each in outcomes:
            guards.append(own := each.context.guards[shared:])
            if each.writes:
                has_writes = True
            if each.value:
                values.append((own, each.value))
        at = Site(node, self.context, self.tail)
        if has_writes:
            self._merge_writes(outcomes, guards, at)
        return join(values, at) if values else None

    def _merge_writes(self, outcomes: Sequence[Outcome], guards: list[tuple[Guard, ...]], at: Site) -> None:
        written: dict[tuple[Holder, Hashable], list[Alternative]] = {}
        for own, each in zip(guards, outcomes, strict=True):
            for place, value in each.writes.items():
                if value.volatile and isinstance(value, Data) and place[1] != _LATEST_VERSION:
                    # The join is a new value, so it has to take in what this branch changed in place.
                    first = value.vars.get(_FIRST_VERSION, value)
                    assert isinstance(first, Data)
                    value = each.writes.get((first, _LATEST_VERSION), value)
                written.setdefault(place, []).append((own, value))
        for place, alternatives in written.items():
            holder, key = place
            missing = len(outcomes) - len(alternatives)
            if missing and (old := holder.vars.get(key) or _unset(holder, key, alternatives[0][1])):
                own = _guards_without(place, outcomes, guards) if missing == 1 else ()
                alternatives += _left_by(own, old)
            joined = (join_contents if key == ITEMS else join)(alternatives, at)
            if not joined.names and isinstance(joined, Data) and isinstance(key, str) and key[:1] != "<":
                joined.names = (key,)
            self.store(holder, key, joined)

    def branch(
        self, arms: Iterable[tuple[tuple[Guard, ...], Callable[[], Value | None]]], node: ast.AST
    ) -> Value:
        """Run each arm under its guards, and join the states and the values."""
        fork = Fork(self)
        outcomes = []
        for guards, run in arms:
            if compatible(guards, fork.context.guards):
                self.assume(guards)
                value = run()
                if self.live:
                    outcomes.append(self.outcome(fork, value))
                self.rewind(fork)
        result = self.merge(fork, outcomes, node)
        self.live = True
        return result or Data()


def _possible(choice: Choice, guards: tuple[Guard, ...]) -> list[Alternative]:
    possible = [each for each in choice.alternatives if not each[0] or compatible(each[0], guards)]
    for guard in guards[-8:]:
        if guard.key is choice:
            possible = [each for each in possible if may_pass(each[1], guard)]
        elif type(test := guard.value) is TypeTest:
            possible = [each for each in possible if not test.rules_out(each[1], choice, guard.truth)]
    return possible


def _left_by(guards: tuple[Guard, ...], old: Value) -> list[Alternative]:
    """What the path that did not write holds: after `if isinstance(x, tuple): x = x[0]`, no tuple."""
    if type(old) is Choice and any(type(each.value) is TypeTest for each in guards):
        possible = _possible(old, guards)
        if 0 < len(possible) < len(old.alternatives):
            return [((*guards, *taken), each) for taken, each in possible]
    return [(guards, old)]


def _guards_without(
    place: tuple[Holder, Hashable], outcomes: Sequence[Outcome], guards: list[tuple[Guard, ...]]
) -> tuple[Guard, ...]:
    """Those of the one path that did not write to `place`."""
    number = 0
    while place in outcomes[number].writes:
        number += 1
    return guards[number]


def _unset(holder: Holder, key: Hashable, written: Value) -> Value | None:
    """What a path that did not write a new key leaves there; None if it may be taken as written."""
    if isinstance(holder, Scope) or key == _LATEST_VERSION:
        return None
    return Data() if isinstance(written, Const) or isinstance(holder, Data) else None


def _joined_context(base: Context, outcomes: Sequence[Outcome]) -> Context:
    first = outcomes[0].context
    guards, ambient = first.guards, first.ambient
    shared = len(guards)
    for each in outcomes[1:]:
        other = each.context
        count, limit = len(base.guards), min(shared, len(other.guards))
        while count < limit and other.guards[count] is guards[count]:
            count += 1
        shared = count
        if other.ambient is not ambient:
            ambient = {
                key: held if (held := ambient.get(key)) == other.ambient.get(key) else None
                for key in (*ambient, *other.ambient)
            }
    return Context(base.module, base.region, guards[:shared], ambient)
