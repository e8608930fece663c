from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import ItemSet, Tracing
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import update_with_at
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import imports, quote
from flake8_mlbugs.queries.tracing import is_jax_array, may_be_container, traced
from flake8_mlbugs.queries.values import SLICE, Const, Data, Tuple, Value, constant, unwrapped
from flake8_mlbugs.rules.base import Extent, Report, rule

_POSITIONS = (SLICE, ("builtins.int",), (JAX_ARRAY,))
_CONTAINERS = frozenset(
    {"state", "carry", "list", "tree", "cache", "dict", "stack", "model", "batch", "info"}
)


@rule("MLB101", Level.ERROR, raises=["TypeError"], default_up_to=Extent.SCRIPT)
def item_assignment_on_jax_array(program: Program) -> Iterator[Report]:
    """An item of a JAX array is assigned in place.

    JAX arrays are immutable, so `x[i] = v` raises a TypeError. It is easy to miss in a branch that seldom
    runs, or in a helper that was written for NumPy and is now called under `jit`.

    ## Example
    ```python
    import jax.numpy as jnp

    mask = jnp.zeros(8)
    mask[0] = 1.0
    ```

    ## Fix
    ```python
    import jax.numpy as jnp

    mask = jnp.zeros(8)
    mask = mask.at[0].set(1.0)
    ```

    ## When to ignore
    When the code shows the error on purpose. Dicts, lists, NumPy arrays, NNX variables, `jax.Ref` and
    Pallas references are not reported.
    """
    for note in program.events(ItemSet):
        if not isinstance(note.owner, Data) or _is_text(note.index):
            continue
        if (is_jax_array(_before_stores(note)) or _is_traced_array(note)) and not _may_be_reference(note):
            name = quote(getattr(note.at.node, "value", None), "x")
            source = _before_stores(note).origin
            yield Report(
                note.at,
                f"{name} is a JAX array, which is immutable, so assigning to an item raises TypeError; "
                f"write {name} = {name}.at[...].set(...)",
                [(source, "the array comes from here")] if source else [],
                update_with_at(program, note)
                if is_jax_array(note.owner) or _is_used_as_array(note)
                else None,
            )


def _is_text(index: Value) -> bool:
    return isinstance(constant(index), str) or index.op == ops.FORMAT


def _before_stores(note: ItemSet) -> Value:
    """Storing an array in a container does not make an array of it."""
    return unwrapped(note.owner, frozenset({ops.SETITEM}))


def _is_used_as_array(note: ItemSet) -> bool:
    owner = note.owner
    return (
        not may_be_container(owner) or isinstance(note.index, Tuple) or "shape" in getattr(owner, "vars", ())
    )


def _is_traced_array(note: ItemSet) -> bool:
    if not traced(_before_stores(note), note.at, tuple(Tracing)):
        return False
    if _is_used_as_array(note):
        return True
    # An argument out of sight may be a list, a dict or a mutable reference, and its name tends to say so.
    name = getattr(getattr(note.at.node, "value", None), "id", "")
    words = hints.words(name)
    is_position = isinstance(note.index, Const) or note.index.types in _POSITIONS
    is_plural = name.endswith("s")
    return bool(words) and is_position and not is_plural and _CONTAINERS.isdisjoint(words)


def _may_be_reference(note: ItemSet) -> bool:
    """Pallas kernels get mutable references, and often annotate them as arrays."""
    return imports(note.at.module, "pallas") or hints.named(note.owner, ("ref", "refs"))
