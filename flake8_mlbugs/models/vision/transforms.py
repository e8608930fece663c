"""The image transforms of torchvision, in both its versions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Tuple, Value
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import SAMPLE_TRANSFORM
from flake8_mlbugs.models.vision._pipelines import COIN, PIPELINE, RANDOM, TO_TENSOR, applied, moved_along

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_TRANSFORM = "<torchvision-transform>"
_MASK = "torchvision.tv_tensors.Mask"


def _declare(names: str, role: str = "", params: str = "", versions: str = "{,v2.}") -> None:
    classes = [f"torchvision.transforms.{versions}{name}" for name in split(names)]
    registry.declare_class(classes, bases=[_TRANSFORM, role], params=params)


registry.declare_class(_TRANSFORM, bases=SAMPLE_TRANSFORM)
registry.alias("torchvision.transforms.transforms", "torchvision.transforms")
_declare("Compose", PIPELINE, "transforms")
_declare("ToTensor PILToTensor", TO_TENSOR)
_declare("ToImage", TO_TENSOR, versions="v2.")
_declare("Normalize Resize CenterCrop Pad Grayscale ToPILImage ConvertImageDtype GaussianBlur")
_declare("ToDtype ToPureTensor RGB", versions="v2.")
_declare("Random{HorizontalFlip,VerticalFlip,Grayscale,Invert,Autocontrast,Equalize}", COIN)
_declare(
    "Random{Crop,ResizedCrop,Rotation,Affine,Perspective,Erasing,Apply,Choice,Posterize,Solarize} "
    "RandomAdjustSharpness ColorJitter AutoAugment RandAugment TrivialAugmentWide AugMix ElasticTransform",
    RANDOM,
)
_declare("GaussianNoise Random{ZoomOut,PhotometricDistort,Resize} ScaleJitter", RANDOM, versions="v2.")
registry.declare_class("torchvision.transforms.{,v2.}Lambda", params="lambd")


@method("torchvision.transforms.{,v2.}Lambda", "__call__")
def _own_function(vm: Interpreter, call: Call) -> Value | None:
    made = call.first.arguments
    return vm.invoke(made.first, call.args[1:], call) if made and len(call.args) == 2 else None


@method(_TRANSFORM, "__call__")
def _transform(vm: Interpreter, call: Call) -> Value | None:
    step, *inputs = call.args

    def own(inner: Value, image: Value) -> Value:
        return vm.invoke(inner, [image], call)

    if not step.arguments:
        return None
    if len(inputs) == 1:
        return applied(vm, step, inputs[0], call, own)
    if len(inputs) != 2 or call.rest or ".v2." not in step.types[0]:
        return None
    # The second version moves all its pictures by one draw, and spares only a `Mask` the rest.
    image, other = inputs
    is_mask = _MASK in other.types
    if not is_mask and roles.PILLOW_IMAGE not in other.types:
        return None

    def unseen(inner: Value, image: Value) -> Value:
        return vm.escape(inner, call.with_args([image]))

    leader = applied(vm, step, image, call, unseen)
    follower = other if is_mask else applied(vm, step, other, call, unseen)
    return Tuple((leader, moved_along(vm, follower, leader, call)))
