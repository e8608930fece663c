"""The image transforms of torchvision and Albumentations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method, split
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.kinds import Data, Object, Value, sequence_of
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import SAMPLE_TRANSFORM
from flake8_mlbugs.models.torch.containers import in_turn

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_RANDOM = "<random-transform>"
_PIPELINE = "<transform-pipeline>"
_TO_TENSOR = "<transform-to-a-tensor>"
_BY_KEYWORD = "<albumentations-transform>"
_COIN = "<transform-that-only-tosses-a-coin>"


def _torchvision(names: str) -> list[str]:
    return [f"torchvision.transforms.{version}{name}" for name in split(names) for version in ("", "v2.")]


registry.declare_class([_RANDOM, _PIPELINE, _TO_TENSOR, _BY_KEYWORD], bases=SAMPLE_TRANSFORM)
registry.declare_class(_COIN, bases=_RANDOM, params="p")
registry.alias("torchvision.transforms.transforms", "torchvision.transforms")
registry.declare_class(_torchvision("Compose"), bases=_PIPELINE, params="transforms")
registry.declare_class(_torchvision("ToTensor PILToTensor"), bases=_TO_TENSOR)
registry.declare_class("torchvision.transforms.v2.ToImage", bases=_TO_TENSOR)
registry.declare_class(
    _torchvision("Normalize Resize CenterCrop Pad Grayscale ToPILImage ConvertImageDtype"),
    bases=SAMPLE_TRANSFORM,
)
registry.declare_class("torchvision.transforms.v2.ToDtype", bases=SAMPLE_TRANSFORM)
registry.declare_class(_torchvision("Random{HorizontalFlip,VerticalFlip,Grayscale,Invert}"), bases=_COIN)
registry.declare_class(
    _torchvision(
        "Random{Crop,ResizedCrop,Rotation,Affine,Perspective,Erasing,Apply,Choice,Posterize,Solarize} "
        "ColorJitter AutoAugment RandAugment TrivialAugmentWide AugMix ElasticTransform"
    ),
    bases=_RANDOM,
)
registry.declare_class(
    "torchvision.transforms.v2.{GaussianNoise,RandomZoomOut,RandomPhotometricDistort,ScaleJitter}",
    bases=_RANDOM,
)
registry.declare_class("albumentations.Compose", bases=[_PIPELINE, _BY_KEYWORD], params="transforms")
registry.declare_class("albumentations.{HorizontalFlip,VerticalFlip}", bases=[_COIN, _BY_KEYWORD])
registry.declare_class(
    "albumentations.Random{Crop,ResizedCrop,Rotate90,BrightnessContrast,Gamma} "
    "albumentations.{ShiftScaleRotate,Rotate,ColorJitter,GaussNoise,HueSaturationValue,CoarseDropout,OneOf}",
    bases=[_RANDOM, _BY_KEYWORD],
)


@method(SAMPLE_TRANSFORM, "__call__")
def _transform(vm: Interpreter, call: Call) -> Value | None:
    """The result is the operation AUGMENT or "image_transform", with the transform as the call's layer."""
    step = call.args[0]
    image = call["image"] if _BY_KEYWORD in step.types else call.args[1] if len(call.args) == 2 else None
    if image is None or not isinstance(step, Object):
        return None
    result = _apply(vm, step, image, call)
    if _BY_KEYWORD not in step.types:
        return result
    outputs = Data(vm.new_call(call.node, ops.IMAGE_TRANSFORM, [result]))
    outputs.vars["image",] = result
    return outputs


def _apply(vm: Interpreter, step: Value, image: Value, call: Call) -> Value:
    if not isinstance(step, Object) or step.cls or SAMPLE_TRANSFORM not in step.types or not step.arguments:
        if _BY_KEYWORD in call.args[0].types:
            return vm.operate(ops.IMAGE_TRANSFORM, [image], call)
        return vm.invoke(step, [image], call)
    if _PIPELINE in step.types:
        steps = sequence_of(step.arguments.first)
        if steps is None:
            return Data(vm.new_call(call.node, ops.IMAGE_TRANSFORM, [image]))
        return in_turn(vm, steps.items, image, call, lambda each, value: _apply(vm, each, value, call))
    made = vm.new_call(call.node, ops.AUGMENT if _is_random(step) else ops.IMAGE_TRANSFORM, [image])
    made.name, made.layer = step.types[0], step
    return vm.derive(made, (roles.TENSOR,) if _TO_TENSOR in step.types or roles.TENSOR in image.types else ())


def _is_random(step: Object) -> bool:
    chance = step.arguments.const("p", 0.5) if step.arguments else UNKNOWN
    if _COIN in step.types:
        return chance not in (0, 1, UNKNOWN)
    return _RANDOM in step.types and chance != 0
