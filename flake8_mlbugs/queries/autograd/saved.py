"""What PyTorch's autograd keeps for the backward pass. The proofs run every spelling of each operation."""

from __future__ import annotations

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import AUTOCAST, GRAD
from flake8_mlbugs.queries.autograd.freezing import may_be_frozen
from flake8_mlbugs.queries.autograd.gradients import Gradients, Link, is_in_place
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.users import users_of

_SAVE_RESULT = frozenset({ops.SIGMOID, ops.TANH, ops.RELU, ops.SOFTMAX, ops.LOG_SOFTMAX, ops.EXP, ops.SQRT})
_SAVE_INPUT = frozenset(
    {ops.LOG, ops.POW, ops.SQUARE, ops.SIN, ops.COS, ops.ABS, ops.MSE_LOSS, ops.NORM, ops.NORMALIZE}
    | {ops.STD, ops.VAR}
)
_LAYERS = frozenset({ops.LINEAR, ops.CONV, ops.CONV_TRANSPOSE, ops.BATCH_NORM, ops.LAYER_NORM})
_PRODUCTS = frozenset({ops.MUL, ops.MATMUL})
SAVING_OPS = _SAVE_RESULT | _SAVE_INPUT | _LAYERS | _PRODUCTS | {ops.ACTIVATION}
_NEED_CONTIGUOUS = frozenset({ops.LINEAR, ops.MATMUL, ops.LAYER_NORM})
_STRIDED = frozenset({ops.TRANSPOSE, ops.PERMUTE, ops.MOVEAXIS, ops.REARRANGE, ops.GETITEM, ops.UNPACK})


def savers_of(program: Program, tensor: Value) -> list[Call]:
    """The operations that surely keep this very tensor, as their result or as an input."""
    if roles.PARAMETER in tensor.types or not (tensor.is_duck or roles.TENSOR in tensor.types):
        return []
    link, made = program.shared(Gradients).link, tensor.origin
    savers = [each for each in users_of(program, tensor, SAVING_OPS) if _saves_input(program, each, tensor)]
    if made and made.op in _SAVE_RESULT and not _is_relu6(made) and link(tensor) is Link.LIVE:
        savers.append(made)
    return [each for each in savers if GRAD not in each.ambient]


def _is_relu6(call: Call) -> bool:
    """It is `hardtanh`, which keeps its input; in place, a copy of that."""
    return call.name.lower().endswith("relu6")


def _saves_input(program: Program, call: Call, tensor: Value) -> bool:
    link = program.shared(Gradients).link
    if tensor not in call.args[:2] or is_in_place(call) or _may_copy_input(call, tensor):
        return False
    if call.op == ops.LAYER_NORM and call.layer is None:
        return tensor is call.first and link(tensor) is Link.LIVE
    if call.op in _LAYERS:
        # A linear layer needs its input only for the gradient of its weight.
        return call.layer is not None and not (call.op == ops.LINEAR and may_be_frozen(program, call.layer))
    if call.op in _PRODUCTS and len(call.args) == 2:
        return roles.TENSOR in tensor.types and link(call.args[call.args[0] is tensor]) is Link.LIVE
    saves = call.op in _SAVE_INPUT or (
        (call.op == ops.ACTIVATION or _is_relu6(call)) and _has_own_result(call)
    )
    return saves and link(tensor) is Link.LIVE


def _has_own_result(activation: Call) -> bool:
    """Whether `inplace` is surely off. Its position differs from one activation to the next."""
    made = activation.layer.arguments if activation.layer else None
    options = [*activation.args[1:], *(made.args if made else ())]
    return activation.const("inplace", False) is False and all(
        isinstance(each, Const) and each.value is not True for each in options
    )


def _may_copy_input(call: Call, tensor: Value) -> bool:
    """To pad it, to cast it, or to make it contiguous. The copy is then what is saved."""
    if call.op == ops.CONV and (call.const("padding") == "same" or call["padding_mode"]):
        return True
    if AUTOCAST in call.ambient and call.op != ops.MUL:
        return True
    return call.op in _NEED_CONTIGUOUS and tensor.op in _STRIDED
