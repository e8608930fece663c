from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import TRACE, Tested, Tracer
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, quote
from flake8_mlbugs.queries.tracing import ABSTRACT, expects_tracers, may_be_container, traced
from flake8_mlbugs.queries.values import Call, Value, operands_through
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.jax._traces import tracer_trail

_FLAGS = frozenset(
    {"train", "training", "deterministic", "flag", "is", "use", "do", "should", "apply", "enable", "with"}
    | {"done", "verbose", "debug", "inference", "normalize", "normalise", "cond", "condition"}
)


@rule("MLB103", Level.ERROR, raises=["TracerBoolConversionError", "ConcretizationTypeError", "TypeError"])
def branch_on_traced_value(program: Program) -> Iterator[Report]:
    """Python's `if`, `while` or `assert` tests a traced value.

    Under `jit`, `vmap` and `lax` control flow a value has a shape and a dtype but no numbers, so Python
    cannot tell whether it is true, and JAX raises TracerBoolConversionError. The function works until
    someone compiles it, or until the branch that holds the test is first taken.

    ## Example
    ```python
    import jax

    @jax.jit
    def leaky(x):
        if x > 0:
            return x
        return 0.1 * x
    ```

    ## Fix
    ```python
    import jax
    import jax.numpy as jnp

    @jax.jit
    def leaky(x):
        return jnp.where(x > 0, x, 0.1 * x)
    ```

    ## When to ignore
    When the function only runs under `jax.disable_jit`. Static arguments, shapes, dtypes, `is None`, and
    functions under `grad` alone are not reported.
    """
    tests = [(each.at, [each.value]) for each in program.events(Tested) if TRACE in each.at.ambient]
    # The last operand of `and` or `or` is handed on untested.
    tests += [(each, each.args[:-1] or each.args) for each in program.calls(ops.AND, ops.OR, ops.NOT)]
    for at, values in tests:
        if at.ambient.get(TRACE) and (report := _first_traced(program, at, values)):
            yield report


def _first_traced(program: Program, at: Site, values: list[Value]) -> Report | None:
    for part in (part for value in values for part in operands_through(value, (ops.NOT, ops.AND, ops.OR))):
        found = traced(part, at, ABSTRACT)
        if not found or found.trace.library != "jax" or (may_be_container(part) and not _is_flag(part)):
            continue
        if expects_tracers(at, found.trace):
            return None
        is_argument = isinstance(part, Tracer) and found.trace.is_compilation
        advice = f"make {name_of(part, 'it')} a static argument, or " if is_argument else ""
        means = "& | ~" if isinstance(at, Call) else "jnp.where, lax.cond or lax.while_loop"
        return Report(
            at,
            f"{quote(at.node, 'this test')} is traced by {found.trace.label} "
            f"({program.where(found.trace.made)}), so Python cannot branch on it and JAX raises; "
            f"{advice}use {means}",
            tracer_trail(found, at),
            cause=at,
        )
    return None


def _is_flag(value: Value) -> bool:
    """An argument out of sight may be None or an empty dict, unless its name says that it is a switch."""
    words = hints.words(name_of(value, ""))
    return isinstance(value, Tracer) and bool(words) and (words[0] in _FLAGS or words[-1] in _FLAGS)
