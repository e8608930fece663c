"""What a Keras model is made of: the layers that it holds, or that lie between its inputs and outputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Choice,
    Data,
    Dict,
    Entity,
    List,
    Object,
    Tuple,
    Value,
    contents_of,
    with_owners,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LAYER_CALL, LayerCalled
from flake8_mlbugs.domain.ops import Op

LAYER = "keras.layers.Layer"
MODEL = "keras.Model"
DATASET = "tensorflow.data.Dataset"
VARIABLE = "tensorflow.Variable"
METRIC = "keras.metrics.Metric"
SYMBOLIC = "keras.KerasTensor"
"""A placeholder from which a functional model is built."""
DROPS = "<keras dropout>"
NORMALISES = "<keras batch norm>"
"""A layer or model that is, or is known to hold, such a layer."""
WEIGHTED = "<keras layer with weights>"
RANDOM = "<keras random layer>"
OUTPUTS = "<outputs>"
"""Where a functional model keeps its symbolic outputs."""
ELEMENT = "<element>"
"""Where a stage of a `tf.data` pipeline keeps the value that stands for each of its elements."""
SOME_LAYER = "<some layer>"
"""Where a model keeps the one unknown that stands for each of its `layers`."""
NEW_WEIGHTS = (ops.NEW_VARIABLE, ops.NEW_WEIGHT)
"""The `op`s of `tf.Variable` and `add_weight`."""


def called_by(value: Value) -> LayerCalled | None:
    """The outermost layer call in which a value was computed."""
    called: LayerCalled | None = value.origin.ambient.get(LAYER_CALL) if value.origin else None
    return called.root if called else None


def calls_in_graph(model: Value) -> list[LayerCalled]:
    """The layer calls that a functional model was built from."""
    outputs = model.vars.get(OUTPUTS) if isinstance(model, Entity) else None
    found = (called_by(each) for each in ancestors(outputs, _data_inputs)) if outputs else ()
    return list(dict.fromkeys(each for each in found if each))


def _data_inputs(value: Value) -> Iterable[Value]:
    return () if LAYER in value.types else inputs_of(value)


def _parts(value: Value) -> Iterable[Value]:
    if isinstance(value, (Tuple, List, Dict, Choice)):
        return contents_of(value)
    if not isinstance(value, Object) or not (value.cls or LAYER in value.types):
        return ()
    return [*contents_of(value), *(each.layer for each in calls_in_graph(value))]


def keras_parts(model: Value) -> Iterator[Value]:
    """A model, and every layer and variable in it."""
    return ancestors(model, _parts)


def owner_of(part: Value) -> Value:
    """The model behind an unknown part of it, such as `model.layers[3]` or `model.get_layer(name)`."""
    while isinstance(part, Data) and part.origin and part.origin.args:
        if not isinstance(part, Attribute) and part.op not in (
            ops.GETITEM,
            ops.ELEMENT,
            ops.UNPACK,
            Op(".get_layer"),
        ):
            break
        part = part.origin.args[0]
    return part


def holds(model: Value, part: Value) -> bool:
    """Whether `part` is, or may be, the model or a part of it."""
    return not with_owners(part).isdisjoint(keras_parts(model))
