"""optax's losses. Each gives a LossComputed, and reduces nothing but the class axis."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Value
from flake8_mlbugs.domain.events import LossComputed, LossShapes
from flake8_mlbugs.domain.roles import JAX_ARRAY
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.models.shapes.transfer import shape_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


_LOGITS, _ELEMENTS = "logits|input labels|target", "predictions|input targets|target"


def loss(
    names: str,
    params: str,
    expects: Scale | None = None,
    *,
    binary: bool = False,
    by_class: bool = False,
    broadcasts: bool = True,
) -> None:
    for name in registry.split(names):
        registry.alias(f"optax.{name}", f"optax.losses.{name}")

    @registry.function([f"optax.losses.{name}" for name in registry.split(names)], params=params)
    def computed(vm: Interpreter, call: Call) -> Value:
        prediction, target = call["input"] or Data(), call["target"]
        result = vm.derive(call, (JAX_ARRAY,))
        vm.emit(LossComputed(call, call.name.rpartition(".")[2], expects, prediction, target, result, binary))
        given, wanted = shape_of(prediction), shape_of(target)
        # optax has the classes last and PyTorch second, which is the same only for two axes.
        if given and wanted and (not by_class or (given.rank == 2 and call["axis"] is None)):
            vm.emit(LossShapes(call, given, wanted, by_class, broadcasts))
        return result


loss("softmax_cross_entropy safe_softmax_cross_entropy", _LOGITS, Scale.LOGITS)
loss(
    "softmax_cross_entropy_with_integer_labels",
    f"{_LOGITS} axis",
    Scale.LOGITS,
    by_class=True,
    broadcasts=False,
)
loss("sigmoid_binary_cross_entropy sigmoid_focal_loss", _LOGITS, Scale.LOGITS, binary=True)
loss("kl_divergence convex_kl_divergence", "log_predictions|input targets|target", Scale.LOG_SOFTMAX)
loss("huber_loss log_cosh", _ELEMENTS)
loss("l2_loss squared_error", _ELEMENTS, broadcasts=False)
