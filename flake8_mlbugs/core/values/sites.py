"""Where something happened: a place in the source, and the calls, loops and guards around it."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flake8_mlbugs.core.flow.events import Event
    from flake8_mlbugs.core.flow.guards import Guard
    from flake8_mlbugs.core.flow.unseen import Unseen
    from flake8_mlbugs.core.values.definitions import Function
    from flake8_mlbugs.core.values.kinds import Value
    from flake8_mlbugs.domain.events import Trace
    from flake8_mlbugs.source.modules import SourceModule

tick = itertools.count(1).__next__
"""The clock that orders sites, values and regions. Only differences mean anything."""


UNSEEN_AROUND = "unseen around"
"""Ambient: the unseen context managers and decorators that are in force."""
TRIED = "tried"
"""Ambient: the callee that is run only because nothing tells it from the others that a value may be."""


class Region:
    """A stretch of the run. What is born between `born` and `ended` was made inside it."""

    def __init__(self, parent: Region | None, at: Site | None) -> None:
        self.parent = parent
        self.at = at
        self.born = self.ended = tick()
        self.root: Region = parent.root if parent else self
        self.loops: list[Loop] = parent.loops if parent else []
        self.invocations: list[Invocation] = parent.invocations if parent else []

    def finish(self) -> None:
        self.ended = tick()

    def spans(self, born: int) -> bool:
        """Whether a value or site with this `born` was made inside the region."""
        return self.born < born and (born < self.ended or self.ended == self.born)


class Entry(Region):
    """Where a run starts: the module body, or a function that nothing in sight calls."""

    is_excerpt = False
    """It runs a loop of another file without what comes before, so that file's own code cannot be judged."""
    is_superseded = False
    """The same code was run again with better-known values, so what this run could not see is no gap."""

    def __init__(self, function: Function | None = None) -> None:
        super().__init__(None, None)
        self.function = function
        self.caller: Unseen | None = None
        """What stands before and after the run of a function."""
        self.overflows: list[Value] = []
        """The values that came to stand for more objects than a Choice may hold."""


class Loop(Region):
    """A loop or comprehension. Its body is run once and stands for every iteration."""

    at: Site

    def __init__(self, parent: Region, at: Site, iterable: Value | None) -> None:
        super().__init__(parent, at)
        self.loops = [self, *parent.loops]
        self.iterable = iterable
        """None for `while`."""
        self.item: Value | None = None
        self.replaced: list[tuple[Value, Value]] = []
        """Before and after, for each variable or attribute from outside that the body rebinds."""


class Invocation(Region):
    """A call into one of the project's functions."""

    at: Site

    def __init__(self, parent: Region, at: Site, function: Function) -> None:
        super().__init__(parent, at)
        self.invocations = [self, *parent.invocations]
        self.function = function
        self.arguments: dict[str, Value] = {}
        self.result: Value | None = None


class Resumed(Region):
    """The body of a `for`, run from a generator's `yield`: in the generator's loops, but not called by it."""

    def __init__(self, parent: Region, consumer: Region) -> None:
        super().__init__(parent, consumer.at)
        self.invocations = consumer.invocations


class Context:
    """Shared by all sites between two changes of region, guards or ambient settings."""

    __slots__ = ("ambient", "guards", "module", "region")

    def __init__(
        self, module: SourceModule, region: Region, guards: tuple[Guard, ...], ambient: Mapping[str, Any]
    ) -> None:
        self.module = module
        self.region = region
        self.guards = guards
        self.ambient = ambient


class Site:
    """One evaluation of a node. A helper called twice has two sites for each of its nodes."""

    def __init__(self, node: ast.AST, context: Context, previous: Event) -> None:
        self.node = node
        self.context = context
        self.previous = previous
        """The last event before this site: its place in the flow graph."""
        self.born = tick()

    @property
    def module(self) -> SourceModule:
        return self.context.module

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 1)

    @property
    def guards(self) -> tuple[Guard, ...]:
        """The conditions that hold here, outermost first, those of callers and early exits included."""
        return self.context.guards

    @property
    def ambient(self) -> Mapping[str, Any]:
        """What library context managers and wrappers have set; None where branches disagree."""
        return self.context.ambient

    def regions(self) -> Iterator[Region]:
        """Innermost first."""
        region: Region | None = self.context.region
        while region:
            yield region
            region = region.parent

    @property
    def loops(self) -> list[Loop]:
        """Innermost first, those of callers included."""
        return self.context.region.loops

    @property
    def invocations(self) -> list[Invocation]:
        """Innermost first."""
        return self.context.region.invocations

    @property
    def entry(self) -> Entry:
        root = self.context.region.root
        assert isinstance(root, Entry)
        return root

    def inside(self, region: Region) -> bool:
        # A module's or class's member is made when it is first read, but belongs to the time of import.
        return region.spans(self.born) and self.context.region.root is region.root

    def guards_within(self, region: Region) -> tuple[Guard, ...]:
        """The conditions that were taken on since `region` began."""
        return self.guards[len(region.at.guards) :] if region.at else self.guards

    def on(self, node: ast.AST) -> Site:
        """The same moment, pointing at another node of the same module."""
        site = Site(node, self.context, self.previous)
        site.born = self.born
        return site

    def under(self, guards: tuple[Guard, ...]) -> Site:
        """The same moment, seen from all the runs in which `guards` hold."""
        site = self.on(self.node)
        site.context = Context(self.module, self.context.region, guards, self.ambient)
        return site

    @property
    def written_at(self) -> Site:
        """Where the user spelled it. Only the call of a layer has another place."""
        return self

    @property
    def route(self) -> list[Site]:
        """The site, then the calls that lead to it, innermost first."""
        return [self, *(each.at for each in self.invocations)]

    @property
    def running_function(self) -> Function | None:
        """None in a module's body."""
        return self.invocations[0].function if self.invocations else self.entry.function

    @property
    def scope_node(self) -> ast.AST | None:
        """The syntax of the innermost running call, else of the module."""
        return self.invocations[0].function.node if self.invocations else self.module.tree

    @property
    def unseen_around(self) -> tuple[Unseen, ...]:
        """The unseen context managers and decorators in force here. Any may have changed any setting."""
        return self.context.ambient.get(UNSEEN_AROUND) or ()

    def invocations_within(self, stretch: Region | Trace) -> list[Invocation]:
        """The running calls that began inside a loop, call or trace, innermost first."""
        return [each for each in self.invocations if stretch.spans(each.born)]

    def invocations_apart_from(self, other: Site) -> list[Invocation]:
        """The running calls that `other` is not inside, innermost first."""
        return [each for each in self.invocations if not other.inside(each)]
