"""What the tracing rules share: how a trace is named, its trail, and code that expects tracers."""

from __future__ import annotations

import ast

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Trace, Tracer
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.syntax import is_enclosed
from flake8_mlbugs.queries.tracing import Traced, callable_name
from flake8_mlbugs.queries.values import Value, ancestors, library_name

_ASKS_ABOUT_TRACERS = frozenset({"tracer", "tracing", "traced", "concrete", "jit", "jitted", "isscalar"})


def trace_trail(trace: Trace, at: Site) -> list[tuple[Site, str]]:
    """Where the function was wrapped, then the calls from there to `at`."""
    inner = at.invocations_within(trace)[:-1]
    steps: list[tuple[Site, str]] = [(trace.made, f"{trace.label} traces {callable_name(trace.function)}")]
    return steps + [(each.at, f"calls {each.function.name}()") for each in inner[::-1][:3]]


def tracer_trail(found: Traced, at: Site) -> list[tuple[Site, str]]:
    steps = trace_trail(found.trace, at)
    if found.source.origin and not isinstance(found.source, Tracer):
        steps.append((found.source.origin, "this gives a traced value"))
    return steps


def expects_tracers(at: Site, trace: Trace) -> bool:
    """Whether the code checks for tracers, or catches the error, before it gets here."""
    for guard in at.guards[len(trace.at.guards) :]:
        for each in ancestors(guard.value, lambda value: () if isinstance(value, Tracer) else _tested(value)):
            name = library_name(each)
            if each.op == ops.ISINSTANCE or not _ASKS_ABOUT_TRACERS.isdisjoint(hints.words(name)):
                return True
    route = [at, *(each.at for each in at.invocations_within(trace))]
    return any(is_enclosed(each, ast.Try) for each in route)


def _tested(value: Value) -> list[Value]:
    return value.origin.args if value.origin and value.op in (ops.NOT, ops.AND, ops.OR, ops.EITHER) else []
