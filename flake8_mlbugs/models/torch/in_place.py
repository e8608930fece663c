"""Tensor methods that overwrite their receiver, their out-of-place twins, and `requires_grad_`."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeGuard

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.kinds import ANY, Attribute, Choice, Data, Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import ChangedInPlace, GradientSwitched
from flake8_mlbugs.models.torch.modules import MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_TENSORS = (roles.TENSOR, ANY)
_SAME_OPERATION = (
    *(ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.POW, ops.NEG, ops.ABS, ops.EXP, ops.LOG, ops.SQRT),
    *(ops.SIGMOID, ops.TANH, ops.RELU, ops.ROUND, ops.FLOOR, ops.CEIL, ops.SIGN),
)
_OVERWRITES = (
    "zero fill copy fill_diagonal normal uniform bernoulli clamp_min clamp_max addcmul addcdiv lerp renorm "
    "masked_fill masked_scatter scatter scatter_add index_fill index_add index_copy index_put nan_to_num"
)


def _is_computed(value: Value) -> TypeGuard[Data]:
    """A weight or gradient keeps its identity, which is how optimizers and modules are linked to it."""
    is_result = isinstance(value, Data) and value.origin and not isinstance(value, (Attribute, Choice))
    return bool(is_result) and roles.PARAMETER not in value.types


def _overwrite(vm: Interpreter, call: Call) -> Value | None:
    target = call.first
    if not isinstance(target, Data):
        return None
    result = vm.derive(call, target.types or (roles.TENSOR,))
    result.shape = target.shape
    vm.emit(ChangedInPlace(call, target, result))
    if _is_computed(target):
        vm.mutate(target, result)
    return result


for _op in _SAME_OPERATION:
    registry.method(_TENSORS, f"{_op}_", params="self other", op=_op)(_overwrite)
for _op in (ops.SIGMOID, ops.TANH, ops.RELU, ops.EXP, ops.LOG):
    registry.function(f"torch.{_op}_", params="input", op=_op)(_overwrite)
registry.function("torch.nn.functional.relu_", params="input", op=ops.RELU)(_overwrite)
registry.function("torch.nn.functional.{elu,leaky_relu,hardtanh}_", params="input", op=ops.ACTIVATION)(
    _overwrite
)
registry.function("torch.{clamp_,clip_}", params="input min max", op=ops.CLAMP)(_overwrite)
registry.method(_TENSORS, "clamp_ clip_", params="self min max", op=ops.CLAMP)(_overwrite)
registry.method(_TENSORS, [f"{name}_" for name in _OVERWRITES.split()], op=ops.OVERWRITE)(_overwrite)


@registry.refine(ops.SIGMOID, ops.SOFTMAX, ops.LOG_SOFTMAX, ops.EXP, ops.LOG, ops.CLAMP)
def _written_to_out(vm: Interpreter, call: Call, result: Data) -> None:
    if call.keywords and isinstance(target := call.keywords.get("out"), Data) and target.scales:
        vm.mutate(target, result)


@registry.refine(ops.RELU, ops.ACTIVATION, ops.DROPOUT)
def _inplace_layer(vm: Interpreter, call: Call, result: Data) -> None:
    if (len(call.args) > 1 or "inplace" in call.keywords) and call.const("inplace") is True:
        vm.emit(ChangedInPlace(call, call.first, result))


@registry.method((roles.TENSOR, MODULE, ANY), "requires_grad_", params="self requires_grad|mode", first=True)
def _requires_grad(vm: Interpreter, call: Call) -> Value | None:
    target, on = call.args[0], call.const("requires_grad", True)
    vm.emit(GradientSwitched(call, target, None if on is UNKNOWN else bool(on)))
    return None if MODULE in target.types else target


@registry.method(_TENSORS, "detach_", op=ops.DETACH)
def _detach_in_place(vm: Interpreter, call: Call) -> Value:
    target = call.args[0]
    vm.emit(GradientSwitched(call, target, False))
    if not _is_computed(target):
        return target
    result = vm.derive(call, target.types)
    vm.mutate(target, result)
    return result
