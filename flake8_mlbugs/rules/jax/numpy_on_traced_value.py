from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import TRACE, Host, HostCall, Tracing
from flake8_mlbugs.domain.roles import NDARRAY
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.tracing import ABSTRACT, expects_tracers, may_be_container, traced
from flake8_mlbugs.queries.values import Value, split, unwrapped
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.jax._traces import extent_of_a_crash, tracer_trail

_READ_UNDER_GRAD = split("item tolist builtins.{int,bool,any,all,range,max,min} math.{floor,ceil}")
_ADVICE = {
    "builtins.range": "use lax.fori_loop, or make the bound a static argument",
    "builtins.any": "use jnp.any",
    "builtins.all": "use jnp.all",
    "builtins.max": "use jnp.maximum",
    "builtins.min": "use jnp.minimum",
}


@rule("MLB106", Level.ERROR, raises=["TracerArrayConversionError", "ConcretizationTypeError", "TypeError"])
def numpy_on_traced_value(program: Program) -> Iterator[Report]:
    """NumPy, `math`, `float` or `item` is given a traced value.

    These need numbers, and a tracer has none, so JAX raises TracerArrayConversionError or
    ConcretizationTypeError. The same code works on ordinary JAX arrays, which hides the bug until the
    function is put under `jit`, `vmap` or `grad`.

    ## Example
    ```python
    import jax
    import numpy as np

    @jax.jit
    def gaussian(x):
        return np.exp(-x * x)
    ```

    ## Fix
    ```python
    import jax
    import jax.numpy as jnp

    @jax.jit
    def gaussian(x):
        return jnp.exp(-x * x)
    ```

    ## When to ignore
    When the function only runs under `jax.disable_jit`. NumPy on shapes and constants is not reported, nor
    are `np.sum`, `np.mean`, `np.reshape` and others that call the array's own method.
    A crash behind an open test is in preview, unless the file's own run shows it.
    """
    yield from _tables_indexed(program)
    for note in program.events(HostCall):
        call = note.at
        if note.kind is not Host.CONVERSION:
            continue
        kinds = ABSTRACT if call.name in _READ_UNDER_GRAD else tuple(Tracing)
        if call.name in ("builtins.max", "builtins.min") and len(call.args) < 2:
            continue
        if call.name in ("builtins.any", "builtins.all") and may_be_container(call.first):
            continue
        found = next(filter(None, (traced(each, call, kinds) for each in call.args)), None)
        if not found or found.trace.library != "jax" or expects_tracers(call, found.trace):
            continue
        module, _, name = call.name.partition(".")
        advice = _ADVICE.get(call.name, "keep it an array, and convert it outside the traced function")
        if module in ("numpy", "math"):
            advice = f"use jnp.{name}"
        elif module == "scipy":
            advice = f"use jax.scipy.{name}"
        yield Report(
            call,
            f"{note.label} needs numbers, but gets a value traced by {found.trace.label} "
            f"({program.where(found.trace.made)}), so JAX raises; {advice}",
            tracer_trail(found, call),
            default_up_to=extent_of_a_crash(call),
        )


def _tables_indexed(program: Program) -> Iterator[Report]:
    for call in program.calls(ops.GETITEM):
        table, index = call.args
        if NDARRAY not in table.types or not call.ambient.get(TRACE) or not _is_surely_numpy(table, call):
            continue
        found = traced(index, call, ABSTRACT)
        if found and found.trace.library == "jax" and not expects_tracers(call, found.trace):
            yield Report(
                call,
                f"{name_of(table, 'the table')} is a NumPy array, which cannot be indexed by a value traced "
                f"by {found.trace.label} ({program.where(found.trace.made)}); convert it with jnp.asarray",
                tracer_trail(found, call),
            )


def _is_surely_numpy(table: Value, at: Site) -> bool:
    """`np_array * x` and `np.reshape(x, ...)` give a JAX array if `x` is one."""
    made = unwrapped(table, frozenset({ops.SETITEM, ops.CAST})).origin
    return bool(
        made and made.name.startswith("numpy.") and made.op in (ops.NEW, ops.TENSOR, ops.ARANGE, ops.LINSPACE)
    ) and not traced(table, at, tuple(Tracing))
