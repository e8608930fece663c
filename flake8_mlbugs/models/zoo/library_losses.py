"""Losses of model libraries that take logits, always or by a flag."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Value
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.models.torch.losses import other_library_loss
from flake8_mlbugs.models.torch.modules import APPLY, MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_SMP = "segmentation_models_pytorch.losses"
_SQUASH_BY_FLAG = "monai.losses.{Dice,GeneralizedDice,Tversky,DiceCE,DiceFocal}Loss"
_SQUASH_BY_DEFAULT = f"{_SMP}.{{Dice,Jaccard,Tversky,Focal}}Loss"

other_library_loss("flash_attn.losses.cross_entropy.CrossEntropyLoss", ops.CROSS_ENTROPY, "input target")
other_library_loss(f"{_SMP}.SoftCrossEntropyLoss", ops.CROSS_ENTROPY, "input|y_pred target|y_true")
other_library_loss(
    f"{_SMP}.SoftBCEWithLogitsLoss", ops.BINARY_CROSS_ENTROPY_WITH_LOGITS, "input|y_pred target|y_true"
)
registry.operation(
    ops.BINARY_CROSS_ENTROPY_WITH_LOGITS,
    functions="fvcore.nn.sigmoid_focal_loss{,_jit}",
    params="input|inputs target|targets alpha gamma reduction",
    gives=roles.TENSOR,
)
registry.declare_class([_SQUASH_BY_FLAG, _SQUASH_BY_DEFAULT], bases=[MODULE, roles.LOSS])


def _scored(vm: Interpreter, call: Call, label: str, *, takes_logits: bool) -> Value:
    """Given probabilities of either kind, it squashes them again."""
    scores, result = call["input"] or Data(), vm.derive(call, (roles.TENSOR,))
    expects, binary = Scale.LOGITS if takes_logits else None, scores.scale is Scale.SIGMOID
    vm.emit(LossComputed(call, label, expects, scores, call["target"], result, binary))
    return result


@registry.method([_SQUASH_BY_FLAG, _SQUASH_BY_DEFAULT], APPLY, params="self input|y_pred target|y_true")
def _overlap(vm: Interpreter, call: Call) -> Value | None:
    if (made := call.first.arguments) is None:
        return None
    if made.name.startswith(_SMP):
        takes_logits = len(made.args) < 2 and made.const("from_logits", True) is True
    else:
        takes_logits = True in (made.const("softmax"), made.const("sigmoid"))
    return _scored(vm, call, made.name.rpartition(".")[2], takes_logits=takes_logits)


@registry.method("transformers.PreTrainedModel", "loss_function", params="self logits|input labels|target")
def _loss_function(vm: Interpreter, call: Call) -> Value:
    return _scored(vm, call, "loss_function", takes_logits=True)
