"""torchvision's data sets of labelled images."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import NONE, Const, Object, Tuple, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.models.torch.data import DATASET

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_LABELLED = "<labelled-images>"
_SEGMENTED = {
    "torchvision.datasets.VOCSegmentation": ("target_type", "semantic", "semantic"),
    "torchvision.datasets.Cityscapes": ("target_type", "instance", "semantic"),
    "torchvision.datasets.OxfordIIITPet": ("target_types", "category", "segmentation"),
}
"""The option that picks the target, its default, and its value for a map of class indices."""

registry.declare_class("torchvision.datasets.VisionDataset", bases=DATASET)
registry.declare_family("torchvision.datasets", "torchvision.datasets.VisionDataset")
registry.declare_class(_LABELLED, bases=DATASET)
for _names, _params in {
    "MNIST FashionMNIST KMNIST USPS CIFAR10 CIFAR100": "root train transform target_transform",
    "SVHN Flowers102 Food101 GTSRB": "root split transform target_transform",
    "STL10": "root split folds transform target_transform",
    "EMNIST ImageNet": "root split",
    "ImageFolder": "root transform target_transform",
    "FakeData": "size image_size num_classes transform target_transform",
    "VOCSegmentation": "root year image_set download transform target_transform",
    "Cityscapes": "root split mode target_type transform target_transform",
    "OxfordIIITPet": "root split target_types transforms transform target_transform",
}.items():
    registry.declare_class(
        [f"torchvision.datasets.{name}" for name in split(_names)], bases=_LABELLED, params=_params
    )
registry.alias("torchvision.datasets.{mnist,cifar,folder}", "torchvision.datasets")


@method(_LABELLED, "__init__")
def _keep_transforms(vm: Interpreter, call: Call) -> None:
    dataset = call.args[0]
    assert isinstance(dataset, Object) and dataset.arguments
    for name in ("transform", "target_transform"):
        vm.store(dataset, name, dataset.arguments[name] or NONE)


@method(_LABELLED, "__getitem__")
def _sample(vm: Interpreter, call: Call) -> Value | None:
    """The operations IMAGE, and LABEL or LABEL_MAP, of the data set, each through its transform."""
    dataset = call.args[0]
    image = vm.derive(vm.new_call(call.node, ops.IMAGE, [dataset]), ())
    op = _target_of(dataset)
    if op is None:
        return None
    label = vm.derive(vm.new_call(call.node, op, [dataset]), ("builtins.int",) if op == ops.LABEL else ())
    return Tuple((_through(vm, "transform", image, call), _through(vm, "target_transform", label, call)))


def _target_of(dataset: Value) -> Op | None:
    """None where the options ask for other targets, or for one transform of the pair."""
    made = dataset.arguments
    kind = next((each for each in dataset.types if each in _SEGMENTED), None)
    if made is None or kind is None:
        return ops.LABEL
    option, default, segmented = _SEGMENTED[kind]
    wanted = made.const(option, default)
    if made.const("transforms") is not None:
        return None
    return ops.LABEL_MAP if wanted == segmented else ops.LABEL if wanted == "category" else None


def _through(vm: Interpreter, attribute_name: str, value: Value, call: Call) -> Value:
    transform = vm.attribute(call.args[0], attribute_name, call.node)
    return value if isinstance(transform, Const) else vm.invoke(transform, [value], call)
