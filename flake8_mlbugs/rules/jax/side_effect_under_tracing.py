from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Host, Tracing
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import updates_itself
from flake8_mlbugs.queries.tracing import Effect, host_calls, outer_effects, traced
from flake8_mlbugs.queries.values import Dict, Object, Tuple, Value, ancestors, constant, contents_of
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.jax._traces import trace_trail, tracer_trail


@rule("MLB102", Level.WARNING, yields_to=("MLB110",))
def side_effect_under_tracing(program: Program) -> Iterator[Report]:
    """A traced function changes outer state, or prints a traced value.

    The Python body of a function under `jit`, `pmap` or `lax` control flow runs once, on tracers. A counter
    stops at 1, a list gets one tracer instead of a number for each step, and `print` shows `Traced<...>`
    one time.

    ## Example
    ```python
    import jax

    losses = []

    @jax.jit
    def step(w):
        loss = (w**2).sum()
        losses.append(loss)
        return w - 0.1 * w
    ```

    ## Fix
    ```python
    import jax

    @jax.jit
    def step(w):
        loss = (w**2).sum()
        jax.debug.print("loss {}", loss)
        return w - 0.1 * w, loss
    ```

    ## When to ignore
    When the effect is meant to happen once for each compilation. Local containers, callbacks, the arguments
    of `nnx.jit`, `print("compiling")`, printed shapes, and counters or caches named as such are not reported.
    A logger is often used to note the shapes of each compilation, so that form is in preview.
    """
    for effect in outer_effects(program, "jax"):
        leaks = traced(effect.value, effect.at, tuple(Tracing)) is not None
        if leaks or _accumulates(effect):
            stored = " and keeps a tracer instead of numbers" if leaks else ""
            yield Report(
                effect.at,
                f"{effect.target} lives outside the function that {effect.trace.label} traces, so it is "
                f"changed only while tracing{stored}; return the value and store it in the caller",
                trace_trail(effect.trace, effect.at),
            )
    for note, trace in host_calls(program, "jax", Host.OUTPUT):
        shown = [part for each in note.at.inputs for part in ancestors(each, _shown_parts)]
        found = next(filter(None, (traced(each, note.at, [Tracing.RECORDED]) for each in shown)), None)
        if found and not any("trac" in str(constant(each, "")).lower() for each in shown):
            yield Report(
                note.at,
                f"{note.label} runs only while {trace.label} traces, and shows a tracer instead of numbers; "
                "use jax.debug.print, or return the value",
                tracer_trail(found, note.at),
                default_up_to=Extent.ELSEWHERE if note.at.name == "builtins.print" else Extent.NONE,
            )


def _shown_parts(value: Value) -> Iterable[Value]:
    if value.origin and value.op == ops.FORMAT:
        return value.origin.inputs
    return contents_of(value) if isinstance(value, (Dict, Tuple)) else ()


def _accumulates(effect: Effect) -> bool:
    """Setting a flag or building a layer once is harmless. Counting and appending are not."""
    if effect.appends:
        return not isinstance(effect.value, Object) or isinstance(effect.value, Dict)
    return effect.value.op in (ops.ADD, ops.SUB) or updates_itself(effect.at)
