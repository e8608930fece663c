"""Random draws of NumPy, and those of PyTorch that take no plain list of sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value, sequence_of
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Shape
from flake8_mlbugs.models.shapes.extents import axis_from, is_number, is_one_size, shape_from
from flake8_mlbugs.models.shapes.transfer import infers, is_absent, label, shape_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

SIZE_PLACES = {
    **dict.fromkeys(("random", "random_sample", "standard_normal"), 0),
    **dict.fromkeys(("choice", "exponential", "poisson"), 1),
    **dict.fromkeys(
        ("normal", "uniform", "randint", "integers", "binomial", "beta", "gamma", "laplace", "lognormal"), 2
    ),
}
"""Where each of NumPy's distributions takes `size`."""
_DRAWS = (*SIZE_PLACES, "rand", "randn")


def _is_generator(value: Value) -> bool:
    return value.origin is not None and value.origin.name in (
        "numpy.random.default_rng",
        "numpy.random.RandomState",
    )


@infers(*[Op(f"{owner}.{name}") for owner in ("numpy.random", "") for name in _DRAWS])
def _drawn(vm: Interpreter, call: Call) -> Shape | None:
    if (call.is_method and not _is_generator(call.args[0])) or not call.result:
        return None
    args, name = call.args[call.is_method :], label(call)
    if name in SIZE_PLACES:
        size = args[SIZE_PLACES[name]] if len(args) > SIZE_PLACES[name] else call["size"]
        if (
            size is None
            or is_absent(size)
            or (name == "choice" and call.is_method and not (args and is_number(args[0])))
        ):
            return None
        sequence = sequence_of(size)
        sizes = sequence.items if sequence else (size,) if is_one_size(size) else None
    else:
        sizes = (*args, *call.rest) or None
    if sizes is None:
        return None
    call.result.types = (roles.NDARRAY,)
    return shape_from(sizes, call)


@infers(Op("torch.randperm"))
def _permutation(vm: Interpreter, call: Call) -> Shape | None:
    if not call.args or not call.result:
        return None
    call.result.types = (roles.TENSOR,)
    return Shape([axis_from(call.args[0], call)], False, call)


@infers(Op("torch.multinomial"), Op(".multinomial"))
def _multinomial(vm: Interpreter, call: Call) -> Shape | None:
    weights, count = shape_of(call.first), call.args[1] if len(call.args) > 1 else call["num_samples"]
    if (
        not weights
        or not weights.axes
        or not count
        or not call.result
        or roles.TENSOR not in call.first.types
    ):
        return None
    call.result.types = (roles.TENSOR,)
    return weights.having([*weights.axes[:-1], axis_from(count, call)], call)
