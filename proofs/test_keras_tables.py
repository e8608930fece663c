"""What the Keras tables say of a class is true of the installed one."""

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
