"""OpenCV's BGR pictures, and what is known to take RGB."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, second_operand
from flake8_mlbugs.core.values.kinds import Attribute, Value, library_name
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import PRETRAINED, Applied, Forward, LoaderBuilt, ModelFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.calls import callee_text
from flake8_mlbugs.queries.training.networks import parts_of, trained_forwards
from flake8_mlbugs.queries.values.pictures import effects as does
from flake8_mlbugs.queries.values.pictures.facts import Order, Picture, Step, numbers
from flake8_mlbugs.queries.values.pictures.sources import OPENCV_READS
from flake8_mlbugs.queries.values.pictures.steps import (
    IDLE_PREPROCESSORS,
    SCALING_PREPROCESSORS,
    ops_with,
    steps_of,
)
from flake8_mlbugs.queries.values.pictures.takers import APPLICATIONS, inlets, keras_feedings, processor_calls
from flake8_mlbugs.queries.values.pictures.trace import histories, lineage

_MEANS = ((0.485, 0.456, 0.406), (0.481, 0.458, 0.408))
"""Of ImageNet and of CLIP's data, in the order red, green, blue."""
FROM_CAFFE = tuple(split(APPLICATIONS + "{VGG16,VGG19,ResNet50,ResNet101,ResNet152}"))
"""These take BGR, which their `preprocess_input` makes of RGB."""
_ZOOS = tuple(
    split(
        "torchvision.models. timm. transformers. segmentation_models_pytorch. efficientnet_pytorch. "
        "pretrainedmodels. torch.{hub.,jit.,}load"
    )
)
_FUNCTIONS = (
    *(*SCALING_PREPROCESSORS, *IDLE_PREPROCESSORS),
    *split("face_recognition.face_{encodings,locations,landmarks}"),
)
_METHODS = {
    "process": ("mediapipe.",),
    "set_image": ("segment_anything.SamPredictor", "sam2."),
    "generate": ("segment_anything.SamAutomaticMaskGenerator", "sam2."),
    "detect": ("facenet_pytorch.MTCNN",),
    "detect_faces": ("mtcnn.",),
    "__call__": (
        "facenet_pytorch.MTCNN",
        "transformers.pipeline",
        "clip.load",
        "open_clip.create_model_and",
        "timm.data.",
    ),
}
"""For each method that takes RGB, how the names start of the calls that make its receiver."""


class SwappedChannels(NamedTuple):
    read: Call
    taker: str
    """What takes RGB, as the message gives it."""
    taken_at: Site
    at: Call


def swapped_channels(program: Program) -> Iterator[SwappedChannels]:
    if not program.calls(*OPENCV_READS):
        return
    for takers in (_ready_made, _trained_on_rgb, _with_rgb_statistics):
        for taker, taken_at, at, given in takers(program):
            if (picture := _as_bgr(program, given, at)) and picture.read:
                yield SwappedChannels(picture.read, taker, taken_at, at)


def _as_bgr(program: Program, value: Value, at: Site) -> Picture | None:
    """A swap on any branch shows that the order was thought of."""
    found = histories(program, value, at)
    in_bgr = [each for each in found if each.order is Order.BGR]
    is_swapped = any(
        each.order is not Order.BGR and each.source is bgr.source for each in found for bgr in in_bgr
    )
    return in_bgr[0] if in_bgr and not is_swapped else None


_Taking = tuple[str, Site, Call, Value]


def _ready_made(program: Program) -> Iterator[_Taking]:
    def named(call: Call, given: Value) -> _Taking:
        return f"`{callee_text(call, call.name)}`", call, call, given

    yield from (named(each, each.first) for each in program.calls(*map(Op, _FUNCTIONS)))
    yield from (named(each, each["data"] or Value()) for each in program.calls(Op("mediapipe.Image")))
    yield from (named(call, images) for call, _, images in processor_calls(program))
    for call in program.calls(*(Op(f".{name}") for name in _METHODS), ops.GENERATE):
        if _maker(call.first).startswith(_METHODS.get(call.name, ())) or _is_a_preset(call.first):
            yield from (named(call, each) for each in call.inputs[1:2])
    for each in program.events(Applied):
        if each.at.args[1:] and _is_pretrained(each.module):
            yield "a pretrained model", each.at, each.at, each.at.args[1]
    for at, model, pictures in program.shared(keras_feedings):
        for layer, made, _ in inlets(program, model):
            if made and library_name(made) in SCALING_PREPROCESSORS:
                yield "`preprocess_input`", made.origin or at, at, pictures
            elif layer and layer.arguments and _is_a_keras_model_for_rgb(layer.arguments):
                yield "a pretrained model", layer.arguments, at, pictures


def _maker(receiver: Value) -> str:
    """The library call behind an object, which `with`, unpacking or a move to a device may have handed on."""
    while receiver.origin and receiver.op in (ops.UNPACK, ops.TO, Op(".__enter__")):
        receiver = receiver.origin.first
    return library_name(receiver)


def _is_a_preset(transform: Value) -> bool:
    """`ResNet50_Weights.DEFAULT.transforms()`."""
    name = library_name(transform)
    return name.startswith("torchvision.models.") and name.endswith(".transforms")


def _is_pretrained(module: Value) -> bool:
    while isinstance(module, Attribute) and module.name == "features":
        module = module.owner
    made = module.origin
    if PRETRAINED in module.types or made is None:
        return PRETRAINED in module.types
    if made.name == "torch.hub.load":
        return made.const("repo_or_dir") == "ultralytics/yolov5"
    is_loaded = made.const("weights") is not None or made.const("pretrained") is True
    return made.name.startswith("torchvision.models.") and is_loaded


def _is_a_keras_model_for_rgb(made: Call) -> bool:
    is_application = made.name.startswith(APPLICATIONS) and made.name not in FROM_CAFFE
    return is_application and made.const("weights", "imagenet") == "imagenet"


def _trained(program: Program) -> list[Forward]:
    return [each for forwards in program.shared(trained_forwards).values() for each in forwards]


def _trained_on_rgb(program: Program) -> Iterator[_Taking]:
    uses = [(at, model, pictures) for at, model, pictures in program.shared(keras_feedings)]
    uses += [(each.at, each.module, each.at.args[1]) for each in program.events(Forward) if each.at.args[1:]]
    training = {each.at for each in program.events(ModelFitted)} | {each.at for each in _trained(program)}
    lessons: dict[Value, list[tuple[Call, Picture]]] = {}
    for at, model, given in uses:
        if at in training:
            lessons.setdefault(model, []).extend((at, each) for each in histories(program, given, at))
    for at, model, given in uses:
        learnt = lessons.get(model)
        if learnt and all(each.order in (Order.RGB, Order.AS_STORED) for _, each in learnt):
            yield "a model that was trained on RGB", learnt[0][0], at, given


def _with_rgb_statistics(program: Program) -> Iterator[_Taking]:
    for call in program.calls(*ops_with(does.standardised), ops.SUB):
        for step in (steps_of(call.result) if call.result else None) or ():
            if (
                _has_rgb_means(step)
                and _as_bgr(program, step.given, call)
                and not _may_not_matter(program, call)
            ):
                yield "the normalisation with ImageNet's statistics", step.written_at, call, step.given


def _has_rgb_means(step: Step) -> bool:
    if step.at.op == ops.SUB:
        means = numbers(second_operand(step.at))
    elif does.standardised not in step.row.effects or step.const("normalization", "standard") != "standard":
        return False
    else:
        given = step.option("mean")
        means = numbers(given) if given else _MEANS[0]
    return len(means or ()) == 3 and any(
        all(abs(mean / unit - each) < 0.004 for mean, each in zip(means or (), known, strict=True))
        for known in _MEANS
        for unit in (1, 255)
    )


def _may_be_ready_made(module: Value) -> bool:
    while module.origin and module.op in (ops.ATTRIBUTE, ops.MOVE_MODULE, ops.TO):
        module = module.origin.first
    return module.origin is None or library_name(module).startswith(_ZOOS)


def _may_not_matter(program: Program, normalised: Call) -> bool:
    """The channels are swapped later, or a network of the project's own may have learnt from BGR."""
    for forward in program.events(Forward):
        given = forward.at.args[-1]
        is_bgr = any(each.order is Order.BGR for each in histories(program, given))
        is_fed = is_bgr or any(each is normalised.result for each in ancestors(given))
        if is_fed and not any(map(_may_be_ready_made, (forward.module, *parts_of(forward.module)))):
            return True
    ends = [each.at.args[-1] for each in program.events(Forward)]
    ends += [each.sample for each in program.events(LoaderBuilt) if each.sample]
    ends += [each.result for each in normalised.invocations if each.result]
    later = [each for end in ends for each in lineage(end) if each.born > normalised.born]
    return any(
        each.op in (ops.GETITEM, ops.REORDER, Op("cv2.cvtColor"))
        and normalised.result in set(lineage(each))
        and not _as_bgr(program, each, normalised)
        for each in later
    )
