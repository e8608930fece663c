"""Samples and batches: torchvision's data sets and transforms, and what a DataLoader adds."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Object, Value, constant, exact_items
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, Size
from flake8_mlbugs.models.shapes.extents import is_number, set_first_axis, size_of
from flake8_mlbugs.models.shapes.transfer import infers, label, shape_of
from flake8_mlbugs.models.torch.data import LOADER

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

Picture = tuple["Size | None", "Size | None", "Size | None"]
"""Channels, height and width."""
_UNSEEN: Picture = (None, None, None)
PICTURES: dict[str, Picture] = {
    **dict.fromkeys(("MNIST", "FashionMNIST", "KMNIST", "EMNIST"), (1, 28, 28)),
    **dict.fromkeys(("CIFAR10", "CIFAR100", "SVHN"), (3, 32, 32)),
    **dict.fromkeys(("ImageFolder", "ImageNet", "Flowers102", "Food101", "GTSRB"), (3, None, None)),
    "USPS": (1, 16, 16),
    "STL10": (3, 96, 96),
}
_TRANSFORMS = (ops.IMAGE_TRANSFORM, ops.AUGMENT)
_CROPS = ("CenterCrop", "RandomCrop", "RandomResizedCrop")
_KEEP_THE_SIZE = [
    "ToTensor",
    "PILToTensor",
    "ToImage",
    "ToDtype",
    "ConvertImageDtype",
    "Normalize",
    "ColorJitter",
    "AutoAugment",
    "RandAugment",
    "TrivialAugmentWide",
    "AugMix",
    "ElasticTransform",
    "GaussianNoise",
    "RandomHorizontalFlip",
    "RandomVerticalFlip",
    "RandomGrayscale",
    "RandomInvert",
    "RandomAffine",
    "RandomPerspective",
    "RandomErasing",
    "RandomPosterize",
    "RandomSolarize",
]
_LAST_BATCH = "<last batch>"


@infers(ops.BATCH)
def _batch(vm: Interpreter, call: Call) -> Shape | None:
    loader = call.args[-1]
    if not isinstance(loader, Object) or LOADER not in loader.types or not loader.arguments:
        return None
    sampler = loader.arguments["sampler"]
    if sampler and any(
        each.origin and each.origin.name.endswith("BatchSampler") for each in sampler.options()
    ):
        # The data set is asked for a list of samples at a time.
        return None
    sample, axis = call.args[0], _batch_axis(call, loader, loader.arguments)
    shape = Shape((), False, call) if sample.op == ops.LABEL or is_number(sample) else shape_of(sample)
    if shape is None or shape.open:
        assert isinstance(call.result, Data)
        set_first_axis(call.result, axis)
        return shape
    return shape.having([axis, *shape.axes], call)


def _batch_axis(call: Call, loader: Object, options: Call) -> Axis:
    """One for all the parts of a batch. The last may be short, so its size is never a number above 1."""
    last = loader.vars.get(_LAST_BATCH)
    if (
        last
        and last.shape
        and last.shape.at.node is call.node
        and last.shape.at.context.region is call.context.region
    ):
        return last.shape.axes[0]
    single = options.const("batch_size", 1) == 1 and options.const("batch_sampler") is None
    last = loader.vars[_LAST_BATCH] = Value()
    last.shape = Shape([Axis(1 if single else None, Role.BATCH, call)], False, call)
    return last.shape.axes[0]


@infers(*_TRANSFORMS)
def _transformed(vm: Interpreter, call: Call) -> Shape | None:
    if not call.result or roles.TENSOR not in call.result.types or not call.name.startswith("torchvision"):
        return None
    given = shape_of(call.first)
    if roles.TENSOR in call.first.types:
        if given is None or len(given.axes) < 3 or label(call) == "ToPILImage":
            return None
        return given.having([*given.axes[:-3], *_picture(call.result)], call)
    return Shape(_picture(call.result), False, call)


def _picture(image: Value) -> Picture:
    """What is known of an image, which until it becomes a tensor has no shape of its own."""
    made = image.origin
    if roles.TENSOR in image.types and (shape := image.shape) and len(shape.axes) >= 3 and not shape.guessed:
        channels, height, width = shape.axes[-3:]
        return channels.size, height.size, width.size
    if made is None:
        return _UNSEEN
    if made.op == ops.IMAGE:
        dataset = made.args[0]
        own_loader = isinstance(dataset, Object) and (
            dataset.cls or (dataset.arguments and dataset.arguments["loader"])
        )
        return _UNSEEN if own_loader else PICTURES.get(dataset.types[0].rpartition(".")[2], _UNSEEN)
    if made.op == Op(".convert"):
        mode = constant(made.args[-1])
        return 3 if mode == "RGB" else 1 if mode == "L" else None, None, None
    options = getattr(made.layer, "arguments", None)
    return (
        _after(label(made), options, _picture(made.first)) if made.op in _TRANSFORMS and options else _UNSEEN
    )


def _after(kind: str, options: Call, picture: Picture) -> Picture:
    channels, height, width = picture
    if kind in _KEEP_THE_SIZE or (
        kind == "RandomRotation" and len(options.args) < 3 and options["expand"] is None
    ):
        return picture
    if kind == "Grayscale":
        count = options.args[0] if options.args else options["num_output_channels"]
        return size_of(count) if count else 1, height, width
    if kind not in (*_CROPS, "Resize"):
        return (channels, None, None) if kind in ("Pad", "RandomRotation") else _UNSEEN
    size = options.args[0] if options.args else options["size"]
    sides = exact_items(size) or ((size,) if size and is_number(size) else ())
    if len(sides) == 2:
        return channels, size_of(sides[0]), size_of(sides[1])
    # One number is the shorter side for Resize, and both sides for a crop.
    if len(sides) == 1 and (kind in _CROPS or (height is not None and height == width)):
        return channels, size_of(sides[0]), size_of(sides[0])
    return channels, None, None
