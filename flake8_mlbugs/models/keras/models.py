"""Sequential, functional, loaded and pretrained models."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.guards import negated, opaque_guard
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import attribute, function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Attribute,
    Const,
    Data,
    Dict,
    Entity,
    List,
    Object,
    Some,
    Value,
    entries_of,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.keras_models import LAYER, MODEL, NORMALISES, OUTPUTS, SOME_LAYER, SYMBOLIC
from flake8_mlbugs.domain.tensors import Axis, Role, Scale, Scaled, Shape
from flake8_mlbugs.models.keras.calls import APPLY, layer_output, made_with
from flake8_mlbugs.models.keras.layers import activate, axis_of, batch_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

SEQUENTIAL = "keras.Sequential"
_PRETRAINED = "<keras application>"

registry.declare_class(MODEL, bases=LAYER, params="inputs|input outputs|output")
registry.declare_class(SEQUENTIAL, bases=MODEL, params="layers")
registry.declare_class(_PRETRAINED, bases=MODEL)
registry.declare_class("keras.applications.ConvNeXt{Tiny,Small,Base,Large,XLarge}", bases=_PRETRAINED)
registry.declare_class("keras.applications.VGG{16,19}", bases=_PRETRAINED, params="include_top")
registry.declare_class(
    "keras.applications.ResNet{50,101,152}{,V2} keras.applications.DenseNet{121,169,201} "
    "keras.applications.{Xception,InceptionV3,InceptionResNetV2} "
    "keras.applications.EfficientNetB{0,1,2,3,4,5,6,7} keras.applications.EfficientNetV2{B0,B1,B2,B3,S,M,L}",
    bases=[_PRETRAINED, NORMALISES],
    params="include_top",
)
registry.declare_class(
    "keras.applications.MobileNet{,V2,V3Small,V3Large} keras.applications.NASNet{Large,Mobile}",
    bases=[_PRETRAINED, NORMALISES],
    params="input_shape",
)
# The modules stay apart, since each has a `preprocess_input` of its own.
for _modules, _classes in {
    "vgg16": "VGG16",
    "vgg19": "VGG19",
    "resnet resnet50": "ResNet{50,101,152}",
    "resnet_v2": "ResNet{50,101,152}V2",
    "densenet": "DenseNet{121,169,201}",
    "xception": "Xception",
    "inception_v3": "InceptionV3",
    "inception_resnet_v2": "InceptionResNetV2",
    "convnext": "ConvNeXt{Tiny,Small,Base,Large,XLarge}",
    "nasnet": "NASNet{Large,Mobile}",
    "efficientnet": "EfficientNetB{0,1,2,3,4,5,6,7}",
    "efficientnet_v2": "EfficientNetV2{B0,B1,B2,B3,S,M,L}",
    "mobilenet": "MobileNet",
    "mobilenet_v2": "MobileNetV2",
    "mobilenet_v3": "MobileNetV3{Small,Large}",
}.items():
    for _class in registry.split(_classes):
        registry.alias(
            [f"keras.applications.{module}.{_class}" for module in _modules.split()],
            f"keras.applications.{_class}",
        )


@method(MODEL, "__init__", params="self inputs|input outputs|output")
def _functional(vm: Interpreter, call: Call) -> None:
    model = call.args[0]
    plain = SEQUENTIAL not in model.types and _PRETRAINED not in model.types
    if (
        plain
        and isinstance(model, Entity)
        and (len(call.args) > 2 or {"outputs", "output"} & {*call.keywords})
    ):
        vm.store(model, OUTPUTS, call["outputs"] or Data())


@method(MODEL, APPLY)
def _run_functional(vm: Interpreter, call: Call) -> Value | None:
    model = call.args[0]
    outputs = model.vars.get(OUTPUTS) if isinstance(model, Entity) else None
    return _replayed(vm, call, outputs) if outputs else None


def _replayed(vm: Interpreter, call: Call, output: Value) -> Value:
    """A fresh result with all that is known of a symbolic output."""
    if items := exact_items(output):
        parts = tuple(_replayed(vm, call, each) for each in items)
        return parts[0] if len(parts) == 1 else List(call, parts)
    if isinstance(output, Dict):
        named = Dict(call)
        named.vars.update({(key,): _replayed(vm, call, each) for key, each in entries_of(output).items()})
        return named
    result = layer_output(vm, call)
    if not _has_new_activation(call.args[0], *(each.at.layer for each in output.scales)):
        result.scales = output.scales
    shape, given = output.shape, call.args[1].shape
    if shape and shape.rank and given and given.rank:
        shape = shape.having([given.axes[0], *shape.axes[1:]], shape.at)
    result.shape = shape
    return result


def _has_new_activation(*parts: Value | None) -> bool:
    """Whether `activation` was assigned on one of these layers, or on some layer of one of these models."""
    known = [each for each in parts if isinstance(each, Entity)]
    inner = [each.vars.get(SOME_LAYER) for each in known]
    return any(isinstance(each, Entity) and "activation" in each.vars for each in (*known, *inner))


@method(SEQUENTIAL, "__init__", params="self layers")
def _sequential(vm: Interpreter, call: Call) -> None:
    model, layers = call.args[0], call["layers"]
    assert isinstance(model, Entity)
    vm.set_items(model, vm.items(layers, call) if layers and not isinstance(layers, Const) else ())


@method(SEQUENTIAL, "add", params="self layer")
def _add(vm: Interpreter, call: Call) -> Value:
    if isinstance(model := call.args[0], Entity):
        vm.append(model, [call["layer"] or Data()])
    return NONE


@method(SEQUENTIAL, "pop")
def _pop(vm: Interpreter, call: Call) -> Value:
    if isinstance(model := call.args[0], Entity) and (layers := sequence_of(model)):
        vm.set_items(model, layers.items[:-1] if layers.exact else (*layers.items, Data()))
    return Data()


@method(SEQUENTIAL, APPLY)
def _run_sequential(vm: Interpreter, call: Call) -> Value | None:
    layers, value = sequence_of(call.args[0]), call.args[1]
    if not layers or not layers.items:
        return None
    if not value.shape and (shape := _declared_input(layers.items[0], call)):
        value = layer_output(vm, call)
        value.shape = shape
    return _through(vm, layers.items, value, call)


def _declared_input(first: Value, at: Call) -> Shape | None:
    if not isinstance(first, Object):
        return first.shape
    given = first.arguments.keywords if first.arguments else {}
    if "input_dim" in given and "keras.layers.Dense" in first.types:
        return Shape([Axis(None, Role.BATCH, at), axis_of(given["input_dim"], at)], False, at)
    return batch_of(given.get("input_shape") or given.get("shape"), at)


def _through(vm: Interpreter, layers: tuple[Value, ...], value: Value, call: Call) -> Value:
    for layer in layers:
        if isinstance(layer, Some):
            value = _optional(vm, layer, value, call)
        elif LAYER in layer.types or any(LAYER in each.types for each in layer.options()):
            value = vm.invoke(layer, [value], call)
        elif SYMBOLIC not in layer.types:
            value = layer_output(vm, call, given=value)
    return value


def _optional(vm: Interpreter, run: Some, value: Value, call: Call) -> Value:
    """Layers that a branch or a loop added."""
    added = partial(_through, vm, run.items, value, call)
    if run.guards:
        return vm.branch([(run.guards, added), (negated(run.guards), lambda: value)], call.node)
    end = vm.branch([((opaque_guard(),), added)], call.node)
    result = layer_output(vm, call, given=end)
    result.scales = end.scales if end.scale else ()
    if value.shape and end.shape and value.shape.rank == end.shape.rank == 2:
        result.shape = end.shape.having([end.shape.axes[0], None], call)
    return result


@method(_PRETRAINED, APPLY)
def _run_pretrained(vm: Interpreter, call: Call) -> Value:
    made, result = made_with(call), layer_output(vm, call)
    if made.const("include_top", True) is not True or len(made.args) > 1 or not result.origin:
        return result
    result.scales = (Scaled(Scale.LOGITS, result.origin),)
    classes = axis_of(made["classes"] or Const(1000), made, Role.FEATURE)
    result.shape = Shape([Axis(None, Role.BATCH, call), classes], False, made)
    activation = Data() if _has_new_activation(call.args[0]) else made["classifier_activation"]
    return activate(vm, call, activation or Const("softmax"), result)


@attribute(MODEL, "output outputs")
def _output(vm: Interpreter, call: Call) -> Value:
    """The model, called on its own input. Its layers become those of any model built on this."""
    model = call.args[0]
    outputs = model.vars.get(OUTPUTS) if isinstance(model, Entity) else None
    if outputs and call.name == "output" and not _has_new_activation(model):
        return outputs
    result = vm.invoke(model, [Data(None, vm.models.types_of(SYMBOLIC))], call)
    return result if call.name == "output" else List(call, (Some((result,)),))


def _some_layer(vm: Interpreter, call: Call) -> Value:
    model = call.args[0]
    part = Attribute(vm.new_call(call.node, ops.ATTRIBUTE, [model]), model, "layer")
    part.born = model.born
    return model.vars.setdefault(SOME_LAYER, part) if isinstance(model, Entity) else part


@attribute(MODEL, "layers")
def _layers(vm: Interpreter, call: Call) -> Value:
    if (known := exact_items(call.args[0])) and SEQUENTIAL in call.args[0].types:
        return List(call, tuple(each for each in known if SYMBOLIC not in each.types))
    return List(call, (Some((_some_layer(vm, call),)),))


method(MODEL, "get_layer")(_some_layer)


@function("keras.models.{load_model,clone_model,model_from_json}")
def _loaded(vm: Interpreter, call: Call) -> Value:
    model = vm.construct(call, MODEL)
    model.vars.pop(OUTPUTS, None)
    model.incomplete = True
    return model
