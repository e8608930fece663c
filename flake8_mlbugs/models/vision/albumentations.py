"""The transforms of Albumentations, which take their pictures by keyword and give a dict."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import SAMPLE_TRANSFORM
from flake8_mlbugs.models.vision._pipelines import COIN, PIPELINE, RANDOM, TO_TENSOR, applied, moved_along

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_TRANSFORM = "<albumentations-transform>"


def _declare(names: str, role: str = "", params: str = "") -> None:
    classes = [f"albumentations.{name}" for name in split(names)]
    registry.declare_class(classes, bases=[_TRANSFORM, role], params=params)


registry.SHIPPED.transparent.add("albumentations")
registry.declare_class(_TRANSFORM, bases=SAMPLE_TRANSFORM)
registry.alias(
    "albumentations.{augmentations,core,composition,transforms,geometric,crops,resize}", "albumentations"
)
registry.alias("albumentations.pytorch.transforms", "albumentations.pytorch")
_declare("Compose", PIPELINE, "transforms")
_declare("pytorch.ToTensorV2 ToTensorV2", TO_TENSOR)
_declare("Normalize ToFloat Resize {Longest,Smallest}MaxSize CenterCrop Crop PadIfNeeded")
_declare("HorizontalFlip VerticalFlip Transpose", COIN)
_declare(
    "Random{Crop,ResizedCrop,SizedCrop,Scale,Rotate90,BrightnessContrast,Gamma} ShiftScaleRotate Rotate "
    "SafeRotate Affine Perspective ElasticTransform {Grid,Optical}Distortion D4 ColorJitter GaussNoise "
    "{Advanced,Glass,Zoom}Blur Defocus Downscale Emboss Equalize FancyPCA ImageCompression InvertImg "
    "Posterize MultiplicativeNoise Random{Fog,Rain,Shadow,Snow,SunFlare,ToneCurve} Solarize "
    "UnsharpMask ToSepia "
    "Random{Brightness,Contrast} Flip Cutout {Grid,Pixel}Dropout "
    "HueSaturationValue RGBShift {,Gaussian,Motion,Median}Blur CLAHE Sharpen ISONoise CoarseDropout OneOf",
    RANDOM,
)


@method(_TRANSFORM, "__call__")
def _transform(vm: Interpreter, call: Call) -> Value | None:
    image, mask = call["image"], call.keywords.get("mask")
    if image is None or not call.first.arguments:
        return None
    result = applied(
        vm, call.first, image, call, lambda _, held: vm.operate(ops.IMAGE_TRANSFORM, [held], call)
    )
    outputs = Data(vm.new_call(call.node, ops.IMAGE_TRANSFORM, [result]))
    outputs.vars["image",] = result
    if mask:
        outputs.vars["mask",] = moved_along(vm, mask, result, call)
    return outputs
