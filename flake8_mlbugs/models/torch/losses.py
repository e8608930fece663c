"""PyTorch's losses. Each is an operation named after its function, and gives a LossComputed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import ANY, Const, Data, Object, Value
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.models.torch.layers import as_operation, functional, layer
from flake8_mlbugs.models.torch.modules import APPLY, MODULE

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_LEGACY = "size_average reduce reduction"


def loss(
    op: Op,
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
loss(ops.CROSS_ENTROPY, "CrossEntropyLoss", f"{_CLASS_LOSS} label_smoothing", Scale.LOGITS)
loss(ops.NLL_LOSS, "NLLLoss", _CLASS_LOSS, Scale.LOG_SOFTMAX)
loss(ops.KL_DIV, "KLDivLoss", f"{_LEGACY} log_target", Scale.LOG_SOFTMAX)
loss(ops.BINARY_CROSS_ENTROPY, "BCELoss", f"weight {_LEGACY}", Scale.PROBABILITIES, binary=True)
loss(
    ops.BINARY_CROSS_ENTROPY_WITH_LOGITS,
    "BCEWithLogitsLoss",
    f"weight {_LEGACY} pos_weight",
    Scale.LOGITS,
    binary=True,
)
loss(
    ops.MULTILABEL_SOFT_MARGIN_LOSS,
    "MultiLabelSoftMarginLoss",
    f"weight {_LEGACY}",
    Scale.LOGITS,
    binary=True,
)
loss(ops.CTC_LOSS, "CTCLoss", "", Scale.LOG_SOFTMAX, inputs="input|log_probs target|targets")
loss(ops.POISSON_NLL_LOSS, "PoissonNLLLoss", "log_input full size_average eps reduce reduction")
loss(ops.MSE_LOSS, "MSELoss")
loss(ops.L1_LOSS, "L1Loss")
loss(ops.SMOOTH_L1_LOSS, "SmoothL1Loss", f"{_LEGACY} beta")
loss(ops.HUBER_LOSS, "HuberLoss", "reduction delta")

layer(ops.COSINE_SIMILARITY, "CosineSimilarity", "dim eps", inputs="x1 x2")
registry.operation(
    ops.SIMILARITY, functions="pytorch_msssim.{ssim,ms_ssim}", params="X Y", gives=roles.TENSOR
)


def other_library_loss(classes: str, op: Op, inputs: str, *, role: str = roles.LOSS) -> None:
    registry.declare_class(classes, bases=[MODULE, role])

    @registry.method(classes, APPLY)
    def apply(vm: Interpreter, call: Call) -> Value:
        return vm.derive(as_operation(vm, call, op, inputs), (roles.TENSOR,))


other_library_loss("timm.loss.{LabelSmoothing,SoftTarget}CrossEntropy", ops.CROSS_ENTROPY, "input|x target")
other_library_loss("timm.loss.BinaryCrossEntropy", ops.BINARY_CROSS_ENTROPY_WITH_LOGITS, "input|x target")
other_library_loss("timm.loss.AsymmetricLossSingleLabel", ops.CROSS_ENTROPY, "input|inputs target")
other_library_loss(
    "timm.loss.AsymmetricLossMultiLabel", ops.BINARY_CROSS_ENTROPY_WITH_LOGITS, "input|x target|y"
)
other_library_loss("torchcrf.CRF", ops.LOG_PROB, "emissions tags", role=roles.OPAQUE)
registry.operation(
    ops.BINARY_CROSS_ENTROPY_WITH_LOGITS,
    functions="torchvision.ops.sigmoid_focal_loss",
    params="input|inputs target|targets alpha gamma reduction",
    gives=roles.TENSOR,
)


@registry.method(ANY, "__call__", op=ops.UNKNOWN_LOSS, first=True)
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
    ops.ALL_REDUCE, functions="horovod.torch.{allreduce,allgather}", params="tensor", gives=roles.TENSOR
)


@registry.attribute(roles.LOSS, "__class__")
def _class_of_loss(vm: Interpreter, call: Call) -> Value | None:
    """Code that serves several losses may tell them by `__class__.__name__`."""
    made = call.first.arguments if isinstance(call.first, Object) else None
    if made is None or not made.name.startswith("torch.nn."):
        return None
    kind = Data(call)
    kind.vars["__name__"] = Const(made.name.rpartition(".")[2])
    return kind
