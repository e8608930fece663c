"""Preprocessing that learns from data: `adapt`, `Tokenizer` and `ImageDataGenerator.fit`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import NONE, Data, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import StepFitted
from flake8_mlbugs.domain.keras_models import LAYER
from flake8_mlbugs.domain.roles import NDARRAY
from flake8_mlbugs.domain.tensors import Shape
from flake8_mlbugs.models.keras.calls import APPLY, made_with, output_types
from flake8_mlbugs.models.keras.layers import axis_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_ADAPTING = "keras.layers.{Normalization,TextVectorization,Discretization}"
_TOKENIZER = "keras.preprocessing.text.Tokenizer"
_GENERATOR = "keras.preprocessing.image.ImageDataGenerator"
_FEATUREWISE = ("featurewise_center", "featurewise_std_normalization", "zca_whitening")

registry.declare_class(_ADAPTING, bases=LAYER)


@method(_ADAPTING, "adapt", params="self data")
@method(_TOKENIZER, "fit_on_texts", params="self data|texts")
def _adapt(vm: Interpreter, call: Call) -> Value:
    step = call.args[0]
    vm.emit(StepFitted(call, step, step.types[0].rpartition(".")[2], call["data"] or Data()))
    return NONE


@method(_GENERATOR, "fit", params="self data|x")
def _fit_generator(vm: Interpreter, call: Call) -> Value:
    """Without a featurewise option it learns nothing."""
    made = made_with(call)
    return _adapt(vm, call) if any(made.const(name) is True for name in _FEATUREWISE) else NONE


@method(_ADAPTING, APPLY)
@method(_TOKENIZER, "texts_to_sequences texts_to_matrix")
def _transform(vm: Interpreter, call: Call) -> Value | None:
    if len(call.args) < 2:
        return None
    made = vm.new_call(call.node, ops.TRANSFORM, call.args[:2])
    made.name, made.layer = call.args[0].types[0], call.layer
    return vm.derive(made, output_types(vm, call) if call.layer else ())


@function("keras.utils.to_categorical", params="input|x|y num_classes", op=ops.ONE_HOT)
def _to_categorical(vm: Interpreter, call: Call) -> Value:
    """Unlike other one-hot functions, it replaces a last axis of 1."""
    result, shape = vm.derive(call, (NDARRAY,)), call.first.shape
    classes = axis_of(call["num_classes"] if call.const("num_classes") else None, call)
    if shape and shape.axes and (shape.rank == 1 or shape.sizes[-1] == 1):
        result.shape = shape.having([*(shape.axes if shape.rank == 1 else shape.axes[:-1]), classes], call)
    else:
        result.shape = Shape([classes], True, call)
    return result


registry.operation(
    ops.PAD_SEQUENCES, functions="keras.utils.pad_sequences", params="input|sequences", gives=NDARRAY
)
registry.alias("keras.preprocessing.sequence.pad_sequences", "keras.utils.pad_sequences")
