from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Tracing
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.tracing import enables_x64, is_jax_array, traced
from flake8_mlbugs.queries.values import ARITHMETIC, COMPARISONS, External, Value, constant, operands_through
from flake8_mlbugs.rules.base import Report, rule

_SMALL_INTEGERS = frozenset({"int8", "uint8", "int16", "uint16"})
_WIDE = frozenset({"float64", "int64", "uint64", "complex128"})
_BOUNDED = COMPARISONS | {
    ops.CLAMP,
    ops.MOD,
    ops.BITAND,
    ops.INVERT,
    ops.SIGN,
    ops.SIGMOID,
    ops.SOFTMAX,
    ops.TANH,
}
_BOUNDING_NAMES = (".minimum", ".one_hot", ".bernoulli", ".uniform", ".zeros", ".ones", ".eye", ".isnan")
_FORMULA_OPS = ARITHMETIC | {ops.ROUND, ops.FLOOR, ops.GETITEM, ops.RESHAPE}


@rule("MLB107", Level.OPT_IN)
def lossy_astype(program: Program) -> Iterator[Report]:
    """`astype` on a JAX array clamps, wraps round, or is ignored.

    To an 8- or 16-bit integer, JAX clamps floats (300.0 becomes 255, where NumPy gives 44) and wraps
    integers (300 becomes 44). A cast to a 64-bit type gives 32 bits unless `jax_enable_x64` is set.

    ## Example
    ```python
    import jax.numpy as jnp

    pixels = (jnp.linspace(0, 1.2, 9) * 255).astype(jnp.uint8)
    ```

    ## Fix
    ```python
    import jax.numpy as jnp

    pixels = jnp.clip(jnp.linspace(0, 1.2, 9) * 255, 0, 255).astype(jnp.uint8)
    ```

    ## When to ignore
    When the values are known to fit, or 64-bit mode is switched on in another file or by the environment.
    The rule cannot see either, which is why it is opt-in.
    """
    for call in program.calls(ops.CAST):
        array, dtype = call.first, call["dtype"]
        name = dtype.name.rpartition(".")[2] if isinstance(dtype, External) else constant(dtype)
        if name not in _SMALL_INTEGERS and name not in _WIDE:
            continue
        if not any(map(is_jax_array, operands_through(array, _FORMULA_OPS))) and not traced(
            array, call, tuple(Tracing)
        ):
            continue
        if name in _WIDE:
            if not (enables_x64(program.module) or enables_x64(call.module)):
                yield Report(
                    call,
                    f"astype({name}) gives 32 bits, because 64-bit mode is off; call "
                    'jax.config.update("jax_enable_x64", True) first, or ask for 32 bits',
                )
        elif not _is_bounded(array):
            yield Report(
                call,
                f"astype({name}) silently clamps floats and wraps integers that do not fit; "
                "clip to the range first, or use a wider type",
            )


def _is_bounded(array: Value) -> bool:
    return any(
        each.op in _BOUNDED or (each.origin and each.origin.name.endswith(_BOUNDING_NAMES) and each is array)
        for each in operands_through(array, _FORMULA_OPS)
    )
