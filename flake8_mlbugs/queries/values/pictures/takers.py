"""Models and processors that are handed pictures, and what they take them for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import Attribute, Const, Entity, Tuple, Value, exact_items, library_name
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LayerCalled, ModelFitted, Predicted
from flake8_mlbugs.domain.keras_models import DATASET, ELEMENT, LAYER, MODEL, OUTPUTS
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.pictures.facts import Picture
from flake8_mlbugs.queries.values.pictures.trace import histories

APPLICATIONS = "keras.applications."
SELF_SCALING = tuple(split(APPLICATIONS + "{EfficientNet,MobileNetV3,ConvNeXt}"))
"""How the names of the Keras models start that bring 0 to 255 into their own range."""
_PROCESSORS = ("ImageProcessor", "ImageProcessorFast", "FeatureExtractor", "Processor")
_CALLS = (Op(".__call__"), Op(".preprocess"), ops.FORWARD)
_MAX_NESTING = 3


class Feeding(NamedTuple):
    """A Keras model, or one layer, is given pictures."""

    at: Call
    model: Value
    pictures: Value


class Inlet(NamedTuple):
    """A call inside a Keras model, or the model itself, and what the model has done to its input by then."""

    layer: Value | None
    made: Value | None
    given: Picture


def keras_feedings(program: Program) -> list[Feeding]:
    """Use through `program.shared`."""
    runs: list[ModelFitted | Predicted] = [*program.events(ModelFitted), *program.events(Predicted)]
    found = [Feeding(each.at, each.model, each.features) for each in runs]
    found += [
        Feeding(each.at, each.model, each.validation)
        for each in program.events(ModelFitted)
        if each.validation
    ]
    found += [
        Feeding(each.at, each.layer, each.at.args[1])
        for each in program.events(LayerCalled)
        if each.at.args[1:]
    ]
    return [
        Feeding(at, model, features_of(data))
        for at, models, data in found
        for model in models.options()
        if MODEL in model.types
    ]


def features_of(data: Value) -> Value:
    """The inputs of a data set, or of a pair of inputs and targets."""
    element = data.vars.get(ELEMENT, data) if isinstance(data, Entity) and DATASET in data.types else data
    pair = exact_items(element) if isinstance(element, Tuple) else None
    return pair[0] if pair else element


def inlets(program: Program, model: Value, depth: int = 0) -> Iterator[Inlet]:
    """The calls that a model makes on its input while that is still known as a picture."""
    if model.types[0].startswith(APPLICATIONS):
        yield Inlet(model, None, Picture(model))
        return
    inputs = model.arguments["inputs"] if model.arguments and _outputs(model) else None
    if (
        isinstance(inputs, Attribute)
        and inputs.owner.types[:1]
        and inputs.owner.types[0].startswith(APPLICATIONS)
    ):
        yield Inlet(inputs.owner, None, Picture(model))
        return
    runs = [each.result for each in program.events(LayerCalled) if each.layer is model]
    output = _outputs(model) or next((each for each in runs if each), Value())
    for made in ancestors(output, lambda each: () if LAYER in each.types else inputs_of(each)):
        if made.origin and made.origin.args and LAYER not in made.types:
            yield from _inlets_at(program, made, made.origin, depth)


def _inlets_at(program: Program, made: Value, call: Call, depth: int) -> Iterator[Inlet]:
    layer = call.layer
    tensor = layer.arguments.keywords.get("input_tensor") if layer and layer.arguments else None
    for given in histories(program, tensor if tensor and not isinstance(tensor, Const) else call.first):
        if library_name(given.source) == "keras.Input" or (
            given.source.origin is None and not isinstance(given.source, Const)
        ):
            yield Inlet(layer, made, given)
            if layer and _outputs(layer) and not given.scalings and depth < _MAX_NESTING:
                yield from inlets(program, layer, depth + 1)


def _outputs(model: Value) -> Value | None:
    return model.vars.get(OUTPUTS) if isinstance(model, Entity) else None


def processor_calls(program: Program) -> Iterator[tuple[Call, Call, Value]]:
    """Each call of an image processor of Transformers, the call that loaded that, and the pictures."""
    for call in program.calls(*_CALLS) if "transformers" in program.libraries else ():
        processor = call.layer or call.first
        loaded = processor.origin
        if loaded is None or not loaded.name.startswith("transformers."):
            continue
        kind = loaded.name.removesuffix(".from_pretrained")
        by_position = call.args[call.layer is None :][:1] if "Image" in kind or "Extractor" in kind else []
        images = call.keywords.get("images") or next(iter(by_position), None)
        if images and kind.endswith(_PROCESSORS):
            yield call, loaded, images
