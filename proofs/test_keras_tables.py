"""What the Keras tables say of a class is true of the installed one."""

import inspect
import os
import re
import subprocess
import sys
from operator import attrgetter

import keras
import pytest

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain.keras_models import NORMALISES, WEIGHTED
from flake8_mlbugs.models import load_models

load_models()


def declared(prefix, role):
    return [
        name
        for name in registry.SHIPPED.classes
        if name.startswith(prefix) and role in registry.SHIPPED.types_of(name)
    ]


@pytest.mark.parametrize("name", ["VGG16", "MobileNetV2"])
def test_batch_norm_in_applications(name):
    model = getattr(keras.applications, name)(include_top=False, weights=None, input_shape=(32, 32, 3))
    has_one = any(isinstance(each, keras.layers.BatchNormalization) for each in model.layers)
    assert has_one == (f"keras.applications.{name}" in declared("keras.applications.", NORMALISES))


def test_weighted_layers_build_weights():
    names = declared("keras.layers.", WEIGHTED)
    assert names
    for name in names:
        cls = getattr(keras.layers, name.rpartition(".")[2])
        assert cls.build is not keras.Layer.build, name


def test_training_reaches_inner_layers_that_are_not_given_it():
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.drop = keras.layers.Dropout(0.5, seed=0)

        def call(self, x):
            return self.drop(x)

    ones = keras.ops.ones((1, 64))
    assert keras.ops.min(Net()(ones, training=True)) == 0
    assert keras.ops.min(Net()(ones)) == 1


def declared_classes(prefix):
    return [
        name for name in registry.SHIPPED.classes if name.startswith(prefix) and name != "keras.losses.Loss"
    ]


def real(name):
    return attrgetter(name.removeprefix("keras."))(keras)


def assert_positions(name, declared):
    actual = list(inspect.signature(real(name)).parameters)
    for place, spellings in declared.values():
        assert actual[place] in spellings, name


@pytest.mark.parametrize("name", declared_classes("keras.applications."))
def test_each_application(name):
    build = real(name)
    assert_positions(name, registry.SHIPPED.classes[name].signature)
    assert inspect.signature(build).parameters["classifier_activation"].default == "softmax"
    # The second version of ResNet has its blocks in the module of the first.
    module = inspect.getmodule(
        keras.applications.ResNet50 if "ResNet" in name and "Inception" not in name else build
    )
    normalises = "BatchNormalization(" in inspect.getsource(module)
    assert normalises == (NORMALISES in registry.SHIPPED.types_of(name))


@pytest.mark.parametrize("name", declared_classes("keras.losses."))
def test_positions_of_a_loss_class(name):
    assert_positions(name, registry.SHIPPED.classes[name].signature)


@pytest.mark.parametrize(
    "name",
    [
        each
        for each in registry.SHIPPED.functions
        if re.fullmatch(r"keras\.(losses|metrics|ops)\.\w+_crossentropy", each)
    ],
)
def test_positions_of_a_cross_entropy(name):
    for model in registry.SHIPPED.functions[name]:
        assert_positions(name, model.signature)


def test_a_replaced_activation_takes_effect_in_a_built_model():
    inputs, head = keras.Input((1,)), keras.layers.Dense(1, "sigmoid", kernel_initializer="ones")
    model = keras.Model(inputs, head(inputs))
    head.activation = keras.activations.linear
    assert float(model(keras.ops.full((1, 1), 5.0))[0, 0]) == 5


ON_TORCH = """
import keras, numpy as np, pytest, torch

def refit(trainable):
    base = keras.layers.Dense(3)
    base.trainable = not trainable
    model = keras.Sequential([keras.Input((2,)), base, keras.layers.Dense(1)])
    model.compile("adam", "mse")
    model.fit(np.ones((4, 2)), np.ones((4, 1)), verbose=0)
    base.trainable, start = trainable, base.get_weights()[0].copy()
    model.fit(np.ones((4, 2)), np.ones((4, 1)), verbose=0)
    assert isinstance(model, torch.nn.Module)
    return np.array_equal(start, base.get_weights()[0])

assert refit(False)
with pytest.raises(ValueError, match="Unknown variable"):
    refit(True)
"""


def test_on_the_torch_backend_freezing_needs_no_compile_and_unfreezing_raises():
    subprocess.run([sys.executable, "-c", ON_TORCH], env={**os.environ, "KERAS_BACKEND": "torch"}, check=True)
