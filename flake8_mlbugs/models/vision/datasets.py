"""torchvision's data sets of labelled images."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import NONE, Const, Object, Tuple, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.models.torch.data import DATASET

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_LABELLED = "<labelled-images>"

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
def _sample(vm: Interpreter, call: Call) -> Value:
    """The operations "image" and "label" of the data set, each through its transform."""
    dataset = call.args[0]
    image = vm.derive(vm.new_call(call.node, ops.IMAGE, [dataset]), ())
    label = vm.derive(vm.new_call(call.node, ops.LABEL, [dataset]), ("builtins.int",))
    return Tuple((_through(vm, "transform", image, call), _through(vm, "target_transform", label, call)))


def _through(vm: Interpreter, attribute_name: str, value: Value, call: Call) -> Value:
    transform = vm.attribute(call.args[0], attribute_name, call.node)
    return value if isinstance(transform, Const) else vm.invoke(transform, [value], call)
