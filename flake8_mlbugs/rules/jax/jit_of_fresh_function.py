from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Trace, recording_at
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Loop, Site, is_sweep
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.tracing import (
    is_benchmark,
    is_cached,
    is_fresh,
    is_of_a_new_object,
    runs_once,
    starts_a_run,
    trains,
)
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB109", Level.WARNING, default_up_to=Extent.SCRIPT)
def jit_of_fresh_function(program: Program) -> Iterator[Report]:
    """`jit` is applied to a new function object on each iteration.

    JAX caches compiled code by the identity of the function. A lambda, nested `def`, `partial`, bound method
    or `grad(f)` is a new object each time that its line runs, so each iteration traces and compiles again,
    which is usually slower than no `jit` at all.

    ## Example
    ```python
    import jax

    def loss(w):
        return (w**2).sum()

    for step in range(1000):
        w = w - 0.1 * jax.jit(jax.grad(loss))(w)
    ```

    ## Fix
    ```python
    import jax

    def loss(w):
        return (w**2).sum()

    gradient = jax.jit(jax.grad(loss))
    for step in range(1000):
        w = w - 0.1 * gradient(w)
    ```

    ## When to ignore
    When each iteration needs a program of its own. `jit(f)` on the same `f` traces once, and a function that
    is compiled for a whole inner loop or run pays for itself, so these are not reported.
    """
    for trace in program.events(Trace):
        made = trace.made
        if trace.library != "jax" or not trace.is_compilation or recording_at(made, "jax"):
            continue
        loop = next(iter(made.loops), None)
        if not loop or next(iter(trace.at.loops), None) is not loop or not is_fresh(trace, loop):
            continue
        if is_sweep(loop) or is_benchmark(loop) or starts_a_run(program, loop):
            continue
        if _serves_a_whole_run(program, made, loop):
            continue
        if runs_once(made, loop) or is_cached(made, loop) or is_of_a_new_object(trace, loop):
            continue
        yield Report(
            made,
            f"{trace.label} gets a new function on each iteration of the loop at {program.where(loop.at)}, "
            "so it compiles again every time; apply it once, outside the loop, and pass what changes as "
            "arguments",
            [(loop.at, "the loop"), (trace.at, "compiled and called here")],
        )


def _serves_a_whole_run(program: Program, made: Site, loop: Loop) -> bool:
    """Each iteration calls a function that compiles, and then has a training loop of its own."""
    calls = made.invocations_within(loop)
    return any(
        inner.born > made.born and trains(program, inner)
        for each in calls
        for inner in program.events(Loop, each)
    )
