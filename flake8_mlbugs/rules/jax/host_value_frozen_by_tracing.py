from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Host, HostCall, Trace, Tracing, recording_at, traces_at
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import starts_a_nonlocal
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.jax._traces import trace_trail


@rule("MLB110", Level.ERROR)
def host_value_frozen_by_tracing(program: Program) -> Iterator[Report]:
    """A traced function draws from NumPy's or Python's generator, or reads the clock.

    The call runs once, while JAX traces the function, and its result becomes a constant of the compiled
    code. Every step then gets the same noise, the same dropout mask or the same time, and nothing fails.
    Under `vmap`, all the rows share one draw.

    ## Example
    ```python
    import jax
    import numpy as np

    @jax.jit
    def jitter(x):
        return x + np.random.normal(size=x.shape)
    ```

    ## Fix
    ```python
    import jax

    @jax.jit
    def jitter(x, key):
        return x + jax.random.normal(key, x.shape)
    ```

    ## When to ignore
    When you want one random constant, such as a fixed projection. Callbacks, initialisers, and generators
    that are given their seed inside the function are not reported.
    """
    for note in program.events(HostCall):
        if note.kind not in (Host.RANDOM, Host.CLOCK):
            continue
        traces = [each for each in traces_at(note.at) if each.library == "jax"]
        batched = [each for each in traces if each.kind is Tracing.BATCHED and note.kind is Host.RANDOM]
        trace = recording_at(note.at, "jax") or next(iter(batched), None)
        if not trace or _initialises(note.at, trace):
            continue
        if note.kind is Host.CLOCK and starts_a_nonlocal(note.at):
            # A stopwatch: a host callback reads the later times.
            continue
        what = "draw" if note.kind is Host.RANDOM else "time"
        who = "row" if trace.kind is Tracing.BATCHED else "step"
        advice = "pass a key and use jax.random" if what == "draw" else "read the clock outside the function"
        yield Report(
            note.at,
            f"{note.label} runs once, while {trace.label} ({program.where(trace.made)}) traces, so every "
            f"{who} gets the same {what}; {advice}",
            trace_trail(trace, note.at),
        )


def _initialises(at: Site, trace: Trace) -> bool:
    names = [each.function.name for each in at.invocations_within(trace)]
    return any(word.startswith(("init", "setup")) for name in names for word in hints.words(name))
