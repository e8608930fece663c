"""The losses, distributions and in-place methods in the tables exist, with the parameters assumed."""

import inspect

import pytest
import torch

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain import roles
from flake8_mlbugs.models import load_models

load_models()
CLASSES = [
    name
    for name, model in registry.SHIPPED.classes.items()
    if model.signature
    and (name.startswith("torch.distributions.") or (name.startswith("torch.") and roles.LOSS in model.bases))
]


@pytest.mark.parametrize("name", CLASSES)
def test_constructor_parameters_are_in_the_assumed_order(name):
    _, module, member = name.split(".")
    real = list(inspect.signature(getattr(getattr(torch, module), member)).parameters)
    assumed = list(registry.SHIPPED.classes[name].signature)
    assert real[: len(assumed)] == assumed


def test_in_place_methods_exist():
    names = [
        name
        for (owner, name), models in registry.SHIPPED.methods.items()
        if owner == roles.TENSOR and models and name.endswith("_") and not name.startswith("_")
    ]
    assert "masked_fill_" in names
    assert [name for name in names if not hasattr(torch.Tensor, name)] == []
