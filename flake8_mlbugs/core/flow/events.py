"""The flow graph of events, and the queries that rules ask of it. Paths are joined, never enumerated."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, ClassVar

from flake8_mlbugs.core.flow.guards import Guard, compatible
from flake8_mlbugs.core.values.effort import spend

if TYPE_CHECKING:
    from flake8_mlbugs.core.values.sites import Loop, Region, Site

_KEY = attrgetter("key")


@dataclass(eq=False, repr=False)
class Note:
    """Something that happened at a site. Rules list notes by type."""

    at: Site


class Event(Note):
    """A note that is also a node of the flow graph, so that queries can find it before or after a site."""

    predecessors: tuple[Event, ...] = ()
    successors: tuple[Event, ...] = ()
    structural: ClassVar[bool] = False
    emitted = 0
    """When it joined the graph. Its site may be older."""

    def follow(self, earlier: Event) -> None:
        self.predecessors += (earlier,)
        earlier.successors += (self,)


class Junction(Event):
    """Where paths meet, or a run starts."""

    structural = True
    forked_from: tuple[Event, int, int] | None = None
    """Where branches meet again: the node that they all began at, and when they began and ended."""

    def __init__(self) -> None:
        pass


class Assumption(Event):
    """The start of a branch."""

    structural = True

    def __init__(self, guards: tuple[Guard, ...]) -> None:
        self.guards = guards


class LoopEdge(Event):
    """The way into a loop, out of it, or (`back`) round to its next iteration."""

    structural = True

    def __init__(self, loop: Loop, back: bool = False) -> None:
        self.loop = loop
        self.back = back


class Reach:
    """The first matching event on each path from a site."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.open = False
        """Whether some path reached the edge of the run, or of the loop asked for, with no match."""
        self.next_iteration: set[Event] = set()
        """Those of `events` that are reached only round a back edge."""


def before(
    at: Site, matches: Callable[[Event], bool], *, within: Region | None = None, wrap: bool = True
) -> Reach:
    """The last matching event on each path to `at`.

    Branches that contradict the guards of `at` are not taken. With `within`, a loop, paths stay inside it.
    With `wrap` off, paths do not go round the back edges of the loops that hold `at`.
    """
    return _search(at, [at.previous], matches, False, within, wrap)


def last_among(at: Site, events: Collection[Event]) -> Reach:
    """As `before`, for events that are known ahead. Branches that hold none of them are stepped over."""
    return _search(
        at, [at.previous], events.__contains__, False, None, True, sorted(e.emitted for e in events)
    )


def after(
    start: Site | Event, matches: Callable[[Event], bool], *, within: Region | None = None, wrap: bool = True
) -> Reach:
    """The next matching event on each path from a site or an event. The options are those of `before`."""
    at, node = (start.at, start) if isinstance(start, Event) else (start, start.previous)
    reach = _search(at, list(node.successors), matches, True, within, wrap)
    reach.open |= not node.successors
    return reach


def _search(
    at: Site,
    frontier: list[Event],
    matches: Callable[[Event], bool],
    forward: bool,
    within: Region | None,
    wrap: bool,
    times: Sequence[int] | None = None,
) -> Reach:
    """Search one iteration first, then round each enclosing loop, forgetting the guards born inside it."""
    reach = Reach()
    guards = at.guards
    crossed: set[Event] = set()
    while frontier:
        back_edges: list[LoopEdge] = []
        seen = set(frontier)
        tested = {each.key for each in guards}
        while frontier:
            node = frontier.pop()
            if not node.structural:
                if forward and within and node.at.born > within.ended > within.born:
                    reach.open = True  # a `break` or `return` has left it
                    continue
                if matches(node):
                    if node not in reach.events:
                        reach.events.append(node)
                        if crossed:
                            reach.next_iteration.add(node)
                    continue
            elif type(node) is Assumption:
                if not tested.isdisjoint(map(_KEY, node.guards)) and not compatible(node.guards, guards):
                    continue
            elif type(node) is LoopEdge:
                if node.back and within and node.loop.spans(within.born):
                    reach.open = True
                    continue
                if node.back and at.inside(node.loop) and node not in crossed:
                    back_edges.append(node)
                    continue
                if not node.back and node.loop is within:
                    reach.open = True
                    continue
            neighbours = node.successors if forward else node.predecessors
            if times is not None and type(node) is Junction and node.forked_from:
                start, began, ended = node.forked_from
                if bisect(times, began) == bisect(times, ended) and not began < at.born < ended:
                    neighbours = (start,)
            if not neighbours and type(node) is not DeadEnd:
                reach.open = True
            for each in neighbours:
                if each not in seen:
                    seen.add(each)
                    frontier.append(each)
        spend(len(seen))
        if wrap and back_edges:
            edge = max(back_edges, key=lambda each: each.loop.born)
            crossed.add(edge)
            guards = tuple(guard for guard in guards if guard.born < edge.loop.born)
            frontier = list(back_edges)
    return reach


class DeadEnd(Junction):
    """An exception or exit: a path that ends here misses nothing."""
