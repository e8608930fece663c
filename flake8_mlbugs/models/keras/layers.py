"""Keras's layers. Dense layers and activations are the neutral operations; channels come last."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import Handler, function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Choice,
    Const,
    Data,
    Entity,
    External,
    Value,
    constant,
    exact_items,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.keras_models import DROPS, LAYER, NORMALISES, RANDOM, SYMBOLIC, WEIGHTED
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Axis, Role, Scale, Scaled, Shape
from flake8_mlbugs.models.keras.calls import APPLY, layer_output, made_with, output_types
from flake8_mlbugs.models.shapes.extents import axis_from

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_NEUTRAL = frozenset({ops.SOFTMAX, ops.LOG_SOFTMAX, ops.SIGMOID, ops.LOG_SIGMOID, ops.RELU, ops.TANH})
_LAST_AXIS = Const(-1)


def layer(classes: str, params: str = "", role: str = "") -> Callable[[Handler], Handler]:
    """Declare `keras.layers` classes with their constructor's parameters, and model calling them."""
    names = [f"keras.layers.{name}" for name in registry.split(classes)]
    registry.declare_class(names, bases=[LAYER, role], params=params)
    return method(names, APPLY)


def axis_of(size: Value | None, at: Call, role: Role | None = None) -> Axis:
    return axis_from(size, at, role) if size else Axis(None, role, at)


def batch_of(sizes: Value | None, at: Call, batch: Axis | None = None) -> Shape | None:
    """The shape of a batch, from the shape of one example."""
    items = exact_items(sizes)
    if items is None:
        return None
    return Shape([batch or Axis(None, Role.BATCH, at), *(axis_of(each, at) for each in items)], False, at)


@function("keras.Input", params="shape")
def _input(vm: Interpreter, call: Call) -> Value:
    result = vm.derive(call, vm.models.types_of(SYMBOLIC))
    result.shape = batch_of(call["shape"], call)
    return result


def activate(vm: Interpreter, call: Call, activation: Value | None, value: Value) -> Value:
    """Apply what a layer was given as its `activation`: a name, a function or a layer."""
    if isinstance(activation, Choice):
        arms = [
            (guards, partial(activate, vm, call, each, value)) for guards, each in activation.alternatives
        ]
        return vm.branch(arms, call.node)
    name = (
        activation.name.rpartition(".")[2] if isinstance(activation, External) else constant(activation, "")
    )
    if activation is None or name in (None, "linear", "identity"):
        return value
    if not isinstance(activation, (Const, External, Data)):
        return vm.invoke(activation, [value], call)
    op = Op(name) if isinstance(name, str) and name in _NEUTRAL else ops.ACTIVATION
    result = layer_output(vm, call, op, value, **({"dim": _LAST_AXIS} if op.endswith("softmax") else {}))
    result.shape = value.shape
    return result


def _activation_of(call: Call, made: Call) -> Value | None:
    owner = call.args[0]
    replaced = owner.vars.get("activation") if isinstance(owner, Entity) else None
    return replaced or made["activation"]


def _with_width(shape: Shape | None, width: Value | None, at: Call) -> Shape:
    last = axis_of(width, at, Role.FEATURE)
    return shape.having([*shape.axes[:-1], last], at) if shape and shape.axes else Shape([last], True, at)


def _dense(vm: Interpreter, call: Call, made: Call, given: Value) -> Value:
    units = made["units"] or Data()
    result = layer_output(vm, call, ops.LINEAR, given, out_features=units)
    result.shape = _with_width(given.shape, units, made)
    return activate(vm, call, _activation_of(call, made), result)


def _conv(vm: Interpreter, call: Call, made: Call, given: Value) -> Value:
    result = layer_output(vm, call, ops.KERAS_LAYER, given)
    assert result.origin
    result.scales = (Scaled(Scale.LOGITS, result.origin),)
    if made.const("data_format") in (None, "channels_last"):
        result.shape = _with_width(_resized(given.shape, made), made["filters"], made)
    return activate(vm, call, _activation_of(call, made), result)


def _resized(shape: Shape | None, at: Call) -> Shape | None:
    """The same batch and channels, with other spatial sizes."""
    if not shape or (shape.rank or 0) < 3:
        return None
    return shape.having([shape.axes[0], *[None] * (len(shape.axes) - 2), shape.axes[-1]], at)


@layer("Dense", "units activation", WEIGHTED)
def _dense_layer(vm: Interpreter, call: Call) -> Value:
    return _dense(vm, call, made_with(call), call.args[1])


_CONV = "filters kernel_size strides padding"


@layer("Conv{,olution}{1,2,3}D", f"{_CONV} data_format dilation_rate groups activation", WEIGHTED)
@layer("Conv{,olution}{1,2,3}DTranspose SeparableConv{1,2}D", _CONV, WEIGHTED)
def _conv_layer(vm: Interpreter, call: Call) -> Value | None:
    made = made_with(call)
    # Keras 1 took the kernel's two sizes apart, and the releases disagree on the later positions.
    return _conv(vm, call, made, call.args[1]) if len(made.args) <= 4 else None


@function("tensorflow.compat.v1.layers.dense", params="inputs units activation")
def _dense_function(vm: Interpreter, call: Call) -> Value:
    return _dense(vm, _on_input(call), call, call.first)


@function("tensorflow.compat.v1.layers.conv2d", params=f"inputs {_CONV} data_format dilation_rate activation")
def _conv_function(vm: Interpreter, call: Call) -> Value:
    return _conv(vm, _on_input(call), call, call.first)


def _on_input(call: Call) -> Call:
    applied = call.with_args([Data(), call.first])
    applied.name = call.name
    return applied


@layer("Activation", "activation")
def _activation(vm: Interpreter, call: Call) -> Value:
    result = activate(vm, call, made_with(call)["activation"], call.args[1])
    return _rearranged(vm, call, result.shape) if result is call.args[1] else result


@layer("Softmax", "axis")
def _softmax(vm: Interpreter, call: Call) -> Value:
    result = layer_output(vm, call, ops.SOFTMAX, call.args[1], dim=made_with(call)["axis"] or _LAST_AXIS)
    result.shape = call.args[1].shape
    return result


@layer("ReLU")
def _relu(vm: Interpreter, call: Call) -> Value:
    return activate(vm, call, Data() if made_with(call).inputs else Const("relu"), call.args[1])


@layer("LeakyReLU ELU PReLU")
def _other_activation(vm: Interpreter, call: Call) -> Value:
    return activate(vm, call, Data(), call.args[1])


@layer("Dropout SpatialDropout{1,2,3}D GaussianDropout AlphaDropout", "rate", DROPS)
@layer("Identity InputLayer ActivityRegularization Masking")
def _unchanged(vm: Interpreter, call: Call) -> Value:
    return _rearranged(vm, call, call.args[1].shape)


def _rearranged(vm: Interpreter, call: Call, shape: Shape | None, *, only: Scale | None = None) -> Data:
    result = layer_output(vm, call)
    result.shape = shape
    result.scales = tuple(each for each in call.args[1].scales if only in (None, each.kind))
    return result


@layer("BatchNormalization", role=NORMALISES)
@layer("LayerNormalization GroupNormalization", role=WEIGHTED)
def _normalised(vm: Interpreter, call: Call) -> Value:
    return _rearranged(vm, call, call.args[1].shape, only=Scale.LOGITS)


def _batch_axis(call: Call) -> Axis:
    shape = call.args[1].shape
    return shape.axes[0] if shape and shape.rank else Axis(None, Role.BATCH, call)


@layer("Flatten")
def _flatten(vm: Interpreter, call: Call) -> Value:
    shape = call.args[1].shape
    flat = shape if shape and shape.rank == 2 else Shape([_batch_axis(call), None], False, call)
    return _rearranged(vm, call, flat)


@layer("Reshape", "target_shape")
def _reshape(vm: Interpreter, call: Call) -> Value:
    made = made_with(call)
    return _rearranged(vm, call, batch_of(made["target_shape"], made, _batch_axis(call)))


@layer("UpSampling{1,2,3}D Cropping{1,2,3}D ZeroPadding{1,2,3}D Max{Pool,Pooling}{1,2,3}D")
@layer("{AvgPool,AveragePooling}{1,2,3}D")
def _spatial(vm: Interpreter, call: Call) -> Value:
    last = made_with(call).const("data_format") in (None, "channels_last")
    return _rearranged(vm, call, _resized(call.args[1].shape, call) if last else None)


@layer("Global{MaxPool,MaxPooling,AvgPool,AveragePooling}{1,2,3}D", "data_format keepdims")
def _global_pool(vm: Interpreter, call: Call) -> Value:
    shape, made = call.args[1].shape, made_with(call)
    if made.const("keepdims", False) is not False or made.const("data_format") not in (None, "channels_last"):
        return _rearranged(vm, call, None)
    channels = shape.axes[-1] if shape and shape.axes else None
    return _rearranged(vm, call, Shape([_batch_axis(call), channels], False, call))


@layer("Embedding", "input_dim output_dim", WEIGHTED)
def _embedding(vm: Interpreter, call: Call) -> Value:
    shape, made, result = call.args[1].shape, made_with(call), layer_output(vm, call)
    last = axis_of(made["output_dim"], made, Role.FEATURE)
    result.shape = shape.having([*shape.axes, last], made) if shape else Shape([last], True, made)
    return result


@layer("LSTM GRU SimpleRNN", "units", WEIGHTED)
def _recurrent(vm: Interpreter, call: Call) -> Value:
    made, result = made_with(call), layer_output(vm, call)
    sequences = made.const("return_sequences", False)
    if made.const("return_state", False) is False and isinstance(sequences, bool) and len(made.args) < 3:
        width = axis_of(made["units"], made, Role.FEATURE)
        given = call.args[1].shape
        steps = given.axes[1] if given and given.rank == 3 else None
        result.shape = Shape([_batch_axis(call), *[steps] * sequences, width], False, made)
    return result


@layer("TimeDistributed", "layer")
def _each_step(vm: Interpreter, call: Call) -> Value | None:
    inner = made_with(call)["layer"]
    if inner is None or LAYER not in inner.types:
        return None
    step = vm.invoke(inner, [layer_output(vm, call)], call)
    result = layer_output(vm, call, ops.KERAS_LAYER, step)
    result.scales = step.scales
    result.shape = Shape(step.shape.axes[-1:], True, step.shape.at) if step.shape else None
    return result


@layer("Add Average Concatenate")
def _merge_layer(vm: Interpreter, call: Call) -> Value:
    return _merged(layer_output(vm, call), call.args[1])


@function("keras.layers.{add,average,concatenate}", params="inputs")
def _merge_function(vm: Interpreter, call: Call) -> Value:
    return _merged(vm.derive(call, output_types(vm, call)), call.first)


def _merged(result: Data, inputs: Value) -> Data:
    parts = exact_items(inputs)
    if parts and all(each.scale is Scale.LOGITS for each in parts):
        result.scales = parts[0].scales
    return result


@layer("Lambda", "function")
def _lambda(vm: Interpreter, call: Call) -> Value | None:
    made = made_with(call)
    inner = made["function"]
    if inner is None or isinstance(inner, Data) or made["arguments"]:
        return None
    result = vm.invoke(inner, call.args[1:2], call)
    return _unchanged(vm, call) if result is call.args[1] else result


registry.declare_class("keras.layers.MultiHeadAttention", bases=[LAYER, WEIGHTED], params="num_heads key_dim")
registry.declare_class(
    "keras.layers.Random{Flip,Rotation,Zoom,Translation,Crop,Contrast,Brightness} "
    "keras.layers.{RandAugment,MixUp,CutMix,AugMix}",
    bases=[LAYER, RANDOM],
)
