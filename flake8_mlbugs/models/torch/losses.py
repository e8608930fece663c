"""PyTorch's losses. Each is an operation named after its function, and gives a LossComputed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, Data, Value
from flake8_mlbugs.domain import hints, roles
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.models.torch.layers import as_operation, functional, layer
from flake8_mlbugs.models.torch.modules import APPLY, MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_LEGACY = "size_average reduce reduction"


def loss(
    op: str,
    cls: str,
    params: str = _LEGACY,
    expects: Scale | None = None,
    *,
    binary: bool = False,
    inputs: str = "input target",
) -> None:
    layer(op, cls, params, inputs=inputs, role=roles.LOSS)
    functional(op, op, f"{inputs} {params}")

    @registry.refine(op)
    def computed(vm: Interpreter, call: Call, result: Data) -> None:
        label = call.name.rpartition(".")[2]
        vm.emit(LossComputed(call, label, expects, call["input"] or Data(), call["target"], result, binary))


_CLASS_LOSS = "weight size_average ignore_index reduce reduction"
loss("cross_entropy", "CrossEntropyLoss", f"{_CLASS_LOSS} label_smoothing", Scale.LOGITS)
loss("nll_loss", "NLLLoss", _CLASS_LOSS, Scale.LOG_SOFTMAX)
loss("kl_div", "KLDivLoss", f"{_LEGACY} log_target", Scale.LOG_SOFTMAX)
loss("binary_cross_entropy", "BCELoss", f"weight {_LEGACY}", Scale.PROBABILITIES, binary=True)
loss(
    "binary_cross_entropy_with_logits",
    "BCEWithLogitsLoss",
    f"weight {_LEGACY} pos_weight",
    Scale.LOGITS,
    binary=True,
)
loss(
    "multilabel_soft_margin_loss", "MultiLabelSoftMarginLoss", f"weight {_LEGACY}", Scale.LOGITS, binary=True
)
loss("ctc_loss", "CTCLoss", "", Scale.LOG_SOFTMAX, inputs="input|log_probs target|targets")
loss("poisson_nll_loss", "PoissonNLLLoss", "log_input full size_average eps reduce reduction")
loss("mse_loss", "MSELoss")
loss("l1_loss", "L1Loss")
loss("smooth_l1_loss", "SmoothL1Loss", f"{_LEGACY} beta")
loss("huber_loss", "HuberLoss", "reduction delta")

layer("cosine_similarity", "CosineSimilarity", "dim eps", inputs="x1 x2")
registry.operation("similarity", functions="pytorch_msssim.{ssim,ms_ssim}", params="X Y", gives=roles.TENSOR)


def _other_library(classes: str, op: str, inputs: str, *, role: str = roles.LOSS) -> None:
    registry.declare_class(classes, bases=[MODULE, role])

    @registry.method(classes, APPLY)
    def apply(vm: Interpreter, call: Call) -> Value:
        return vm.derive(as_operation(call, op, inputs), (roles.TENSOR,))


_other_library("timm.loss.{LabelSmoothing,SoftTarget}CrossEntropy", "cross_entropy", "input|x target")
_other_library("timm.loss.BinaryCrossEntropy", "binary_cross_entropy_with_logits", "input|x target")
_other_library("torchcrf.CRF", "log_prob", "emissions tags", role=roles.OPAQUE)
registry.operation(
    "binary_cross_entropy_with_logits",
    functions="torchvision.ops.sigmoid_focal_loss",
    params="input|inputs target|targets alpha gamma reduction",
    gives=roles.TENSOR,
)


@registry.method(ANY, "__call__", op="unknown_loss", first=True)
def _unknown_loss(vm: Interpreter, call: Call) -> Value | None:
    """A callable named like a loss, given tensors, touches no mode or gradient."""
    callee, *args = call.args
    if "target" in call.keywords:
        args += [call.keywords[name] for name in ("input", "target") if name in call.keywords]
    if (
        len(args) < 2
        or not hints.named(callee, hints.LOSS)
        or any(hints.named(each, hints.MODEL | hints.OPTIMIZER) for each in args)
    ):
        return None
    if not all(isinstance(each, Data) for each in args):
        return None
    call.args, call.layer, call.is_method = args, callee, False
    return vm.derive(call, ())


registry.operation(
    "all_reduce", functions="horovod.torch.{allreduce,allgather}", params="tensor", gives=roles.TENSOR
)
