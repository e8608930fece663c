from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import SequenceAsArray, Tracing, recording_at
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import make_array
from flake8_mlbugs.queries.paths import Loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import argument_texts, callee_text, is_caught
from flake8_mlbugs.queries.tracing import traced
from flake8_mlbugs.queries.values import ARITHMETIC, Tuple, constant
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.jax._traces import extent_of_a_crash, trace_trail

MIN_UNROLLED_ITERATIONS = 100


@rule("MLB105", Level.WARNING)
def list_or_long_loop(program: Program) -> Iterator[Report]:
    """A Python list is passed where JAX wants an array, or a long Python loop is compiled.

    Unlike NumPy, `jnp.sum`, `jnp.mean` and most of their kin refuse lists and raise a TypeError. And under
    `jit` a Python loop is unrolled: a loop of 100 iterations or more gives a program that many times as
    long, whose compilation can take longer than the run.

    ## Example
    ```python
    import jax.numpy as jnp

    losses = [jnp.ones(()), jnp.zeros(())]
    mean = jnp.mean(losses)
    ```

    ```python
    import jax

    @jax.jit
    def relax(x):
        for _ in range(5000):
            x = 0.99 * x + 0.01
        return x
    ```

    ## Fix
    ```python
    import jax.numpy as jnp

    losses = [jnp.ones(()), jnp.zeros(())]
    mean = jnp.mean(jnp.stack(losses))
    ```

    ```python
    import jax

    @jax.jit
    def relax(x):
        return jax.lax.fori_loop(0, 5000, lambda _, x: 0.99 * x + 0.01, x)
    ```

    ## When to ignore
    When you have measured that the unrolled loop is faster. `jnp.stack`, `jnp.concatenate` and `jnp.array`
    take lists, and loops over layers or of unknown length are not reported.
    A crash behind an open test is in preview, unless the file's own run shows it.
    """
    for note in program.events(SequenceAsArray):
        call = note.at
        if any(guard.value.op == ops.ISINSTANCE for guard in call.guards) or is_caught(call, ["TypeError"]):
            continue
        yield Report(
            call,
            f"{callee_text(call, call.name)} is given {''.join(argument_texts(call)[:1]) or 'a sequence'}, a "
            f"Python {'tuple' if isinstance(note.sequence, Tuple) else 'list'}, and raises TypeError; "
            "wrap it in jnp.array or jnp.stack",
            [(note.sequence.origin, "the list")] if note.sequence.origin else [],
            make_array(call),
            default_up_to=extent_of_a_crash(call),
        )
    for loop in program.events(Loop):
        trace = recording_at(loop.at, "jax")
        count = _length(loop) if trace else 0
        if trace and count >= MIN_UNROLLED_ITERATIONS and _computes(program, loop):
            yield Report(
                loop.at,
                f"{trace.label} ({program.where(trace.made)}) unrolls all {count} iterations of this loop, "
                "which makes compilation slow; use lax.scan, lax.fori_loop or vmap",
                trace_trail(trace, loop.at),
            )


def _length(loop: Loop) -> int:
    """How often a loop runs; 0 if that is unknown."""
    iterable = loop.iterable
    if not iterable:
        return 0
    if iterable.origin and iterable.origin.name == "builtins.range":
        bounds = [each for each in map(constant, iterable.origin.args) if isinstance(each, int)]
        known = len(bounds) == len(iterable.origin.args) and 0 < len(bounds) <= 3 and bounds[2:] != [0]
        return len(range(*bounds)[: 2**31]) if known else 0
    shape = iterable.shape
    return (shape.sizes[0] or 0) if shape and shape.rank and JAX_ARRAY in iterable.types else 0


def _computes(program: Program, loop: Loop) -> bool:
    """Whether the body makes traced values, as opposed to a table of constants."""
    made = [new for _, new in loop.replaced]
    made += [
        call.result for call in program.calls(*ARITHMETIC, ops.GETITEM) if call.result and call.inside(loop)
    ]
    return any(traced(each, loop.at, [Tracing.RECORDED]) for each in made)
