"""`flax.linen.vmap` over parameters alone: copies of one module that all see the same input."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import declare_class, function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class
from flake8_mlbugs.core.values.kinds import Object, Value, Wrapper
from flake8_mlbugs.models.jax.layers import LINEN
from flake8_mlbugs.models.jax.stand_ins import stacked
from flake8_mlbugs.models.shapes.transfer import whole_number

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_ENSEMBLE = "<linen-ensemble>"
_MEMBER = "<member>"
_COUNT = "<count>"

declare_class(_ENSEMBLE, bases=LINEN)


@function("flax.linen.vmap", params="target variable_axes split_rngs in_axes out_axes axis_size")
def _ensemble_of(vm: Interpreter, made: Call) -> Value | None:
    target, count = made.first, made["axis_size"]
    if not isinstance(target, Class) or not count:
        return None
    if made.const("in_axes", 0) is not None or made.const("out_axes", 0) != 0:
        return None

    def construct(vm: Interpreter, call: Call) -> Value:
        ensemble = Object(call, vm.models.types_of(_ENSEMBLE))
        ensemble.vars.update({_MEMBER: vm.call(target, call.with_args(call.args)), _COUNT: count})
        return ensemble

    return Wrapper(made, target, construct)


@method(_ENSEMBLE, "__call__")
def _call_each(vm: Interpreter, call: Call) -> Value | None:
    ensemble, *args = call.args
    if not isinstance(ensemble, Object) or _MEMBER not in ensemble.vars:
        return None
    one = vm.call(ensemble.vars[_MEMBER], call.with_args(args))
    return stacked(vm, one, call, rows=whole_number(ensemble.vars[_COUNT]))
