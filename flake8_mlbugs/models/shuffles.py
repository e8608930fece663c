"""Shuffles and permutations of NumPy and the standard library."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, NONE, Data, Value
from flake8_mlbugs.domain import hints, ops, roles

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_GENERATORS = ("numpy.random.RandomState", "numpy.random.Generator", "random.Random", ANY)


def _is_generator(value: Value) -> bool:
    if not value.is_duck:
        return True
    made_by = value.origin.name if value.origin else ""
    return made_by.endswith(("default_rng", "check_random_state")) or hints.named(value, ("rng", "random"))


def _shuffled(vm: Interpreter, call: Call) -> Data | None:
    """The operation "shuffle" of the rows and a value that stands for the call."""
    rows = call["x"]
    if rows is None or (call.is_method and not _is_generator(call.args[0])):
        return None
    types = rows.types if call.name.endswith("shuffle") else (roles.NDARRAY,)
    return vm.derive(vm.new_call(call.node, ops.SHUFFLE, [rows, Data(call)]), types)


@function("numpy.random.shuffle random.shuffle", params="x")
@method(_GENERATORS, "shuffle", params="self x")
def _shuffle_in_place(vm: Interpreter, call: Call) -> Value | None:
    rows, result = call["x"], _shuffled(vm, call)
    if result and isinstance(rows, Data):
        result.shape, result.scales = rows.shape, rows.scales
        vm.mutate(rows, result)
    return NONE if result else None


@function("numpy.random.permutation", params="x")
@method(_GENERATORS, "permutation", params="self x")
def _permutation(vm: Interpreter, call: Call) -> Value | None:
    return _shuffled(vm, call)
