"""The trails that the tracing rules share."""

from __future__ import annotations

from flake8_mlbugs.domain.events import Trace, Tracer
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.tracing import Traced, callable_name
from flake8_mlbugs.rules.base import Extent


def trace_trail(trace: Trace, at: Site) -> list[tuple[Site, str]]:
    """Where the function was wrapped, then the calls from there to `at`."""
    inner = at.invocations_within(trace)[:-1]
    steps: list[tuple[Site, str]] = [(trace.made, f"{trace.label} traces {callable_name(trace.function)}")]
    return steps + [(each.at, f"calls {each.function.name}()") for each in inner[::-1]]


def tracer_trail(found: Traced, at: Site) -> list[tuple[Site, str]]:
    steps = trace_trail(found.trace, at)
    if found.source.origin and not isinstance(found.source, Tracer):
        steps.append((found.source.origin, "this gives a traced value"))
    return steps


def extent_of_a_crash(at: Site) -> Extent:
    """Behind a test that is not settled, the callers out of sight may never take the path that raises."""
    return Extent.SCRIPT if at.guards else Extent.ELSEWHERE
