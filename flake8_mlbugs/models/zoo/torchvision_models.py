"""torchvision's models. A classifier is an unseen body and a real head, which users replace."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method, split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Data, Entity, External, Value, constant
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import PRETRAINED
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Axis, Role, Shape
from flake8_mlbugs.models.torch.modules import APPLY, SEQUENTIAL, unseen_output
from flake8_mlbugs.models.zoo._shared import READY, build, is_given, logits

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_CLASSIFIER = "<torchvision-classifier>"
_SEGMENTER = "<torchvision-segmenter>"
_HEAD_NAME = "<name-of-the-head>"
_IMAGENET_CLASSES = 1000
_BN, _DROP = roles.BATCH_NORM, roles.DROPOUT
_VGG_HEAD = "Linear ReLU Dropout Linear ReLU Dropout Linear"


class Family(NamedTuple):
    """`traits` are those of the body; stochastic depth counts as dropout. No `layers` is one bare Linear."""

    names: str
    traits: tuple[str, ...]
    head: str
    layers: str = ""


FAMILIES = (
    Family(
        "resnet{18,34,50,101,152} resnext{50_32x4d,101_32x8d,101_64x4d} wide_resnet{50,101}_2", (_BN,), "fc"
    ),
    Family("shufflenet_v2_x{0_5,1_0,1_5,2_0} regnet_{x,y}_{400mf,800mf,1_6gf,3_2gf,8gf,16gf}", (_BN,), "fc"),
    Family("densenet{121,161,169,201}", (_BN,), "classifier"),
    Family("vgg{11,13,16,19}", (), "classifier", _VGG_HEAD),
    Family("vgg{11,13,16,19}_bn", (_BN,), "classifier", _VGG_HEAD),
    Family("alexnet", (), "classifier", "Dropout Linear ReLU Dropout Linear ReLU Linear"),
    Family("mobilenet_v2 mnasnet{0_5,0_75,1_0,1_3}", (_BN,), "classifier", "Dropout Linear"),
    Family("mobilenet_v3_{small,large}", (_BN,), "classifier", "Linear Hardswish Dropout Linear"),
    Family(
        "efficientnet_{b0,b1,b2,b3,b4,b5,b6,b7,v2_s,v2_m,v2_l}", (_BN, _DROP), "classifier", "Dropout Linear"
    ),
    Family("convnext_{tiny,small,base,large}", (_DROP,), "classifier", "LayerNorm Flatten Linear"),
    Family("swin_{,v2_}{t,s,b}", (_DROP,), "head"),
    Family("vit_{b_16,b_32,l_16,l_32,h_14}", (), "heads", "Linear"),
    # These have auxiliary outputs in train mode, or a head that does not end in a linear layer.
    Family("googlenet inception_v3 maxvit_t", (_BN, _DROP), ""),
    Family("squeezenet1_{0,1}", (_DROP,), ""),
)
_FAMILY_OF = {f"torchvision.models.{name}": family for family in FAMILIES for name in split(family.names)}

registry.declare_class([_CLASSIFIER, _SEGMENTER], bases=READY)
registry.alias("torchvision.models.{resnet,vgg,densenet,mobilenet,efficientnet}", "torchvision.models")


def _pretrained(call: Call) -> list[str]:
    return [PRETRAINED] if call.args or is_given(call, "weights") or is_given(call, "pretrained") else []


def _keeps_batch_norm(call: Call) -> bool:
    norm = call.keywords.get("norm_layer")
    if isinstance(norm, External):
        return norm.name.endswith((".BatchNorm2d", ".SyncBatchNorm"))
    return norm is None or constant(norm, True) is None


@function(list(_FAMILY_OF))
def _classifier(vm: Interpreter, call: Call) -> Value:
    family = _FAMILY_OF[call.name]
    traits = [each for each in family.traits if each != _BN or _keeps_batch_norm(call)]
    model = build(vm, call, _CLASSIFIER, [*traits, *_pretrained(call)])
    if family.head:
        *hidden, last = split(family.layers or "Linear")
        # Sizes inside the body are not modelled, so every one but the last is a fresh unknown.
        layers = [_layer(vm, call, Op(f"torch.nn.{name}"), _unknown_sizes(name)) for name in hidden]
        classes = call["num_classes"] or Const(_IMAGENET_CLASSES)
        layers.append(_layer(vm, call, Op(f"torch.nn.{last}"), [Data(), classes]))
        model.vars[family.head] = _layer(vm, call, SEQUENTIAL, layers) if family.layers else layers[0]
        model.vars[_HEAD_NAME] = Const(family.head)
    return model


def _unknown_sizes(name: str) -> list[Value]:
    return [Data() for _ in range({"Linear": 2, "LayerNorm": 1}.get(name, 0))]


def _layer(vm: Interpreter, call: Call, name: Op, args: list[Value]) -> Value:
    made = vm.new_call(call.node, name, args)
    made.name = name
    return vm.construct(made)


@function("torchvision.models.get_model", params="name")
def _by_name(vm: Interpreter, call: Call) -> Value:
    return _named(vm, call, call["name"]) or build(vm, call, READY, [])


@function("torch.hub.load", params="repo_or_dir model")
def _from_hub(vm: Interpreter, call: Call) -> Value | None:
    return (
        _named(vm, call, call["model"])
        if str(call.const("repo_or_dir")).startswith("pytorch/vision")
        else None
    )


def _named(vm: Interpreter, call: Call, name: Value | None) -> Value | None:
    dotted = f"torchvision.models.{constant(name)}"
    return vm.call(vm.models.external(dotted), call.with_args([])) if dotted in _FAMILY_OF else None


@method(_CLASSIFIER, APPLY)
def _classify(vm: Interpreter, call: Call) -> Value | None:
    model = call.args[0]
    assert isinstance(model, Entity)
    head = model.vars.get(constant(model.vars.get(_HEAD_NAME)))
    if not head or "forward" in model.vars:
        return None
    features = unseen_output(vm, call, (roles.TENSOR,))
    if constant(model.vars[_HEAD_NAME]) == "fc":
        # These bodies take batches only, and flatten each example before the head.
        images = call.args[1].shape if len(call.args) == 2 else None
        rows = images.axes[0] if images and images.rank == 4 else Axis(None, Role.BATCH, call)
        features.shape = Shape([rows, None], False, call)
    return vm.invoke(head, [features], call)


@function("torchvision.models.segmentation.{fcn,deeplabv3}_resnet{50,101}")
@function("torchvision.models.segmentation.{deeplabv3,lraspp}_mobilenet_v3_large")
def _segmenter(vm: Interpreter, call: Call) -> Value:
    return build(vm, call, _SEGMENTER, [_BN, *_pretrained(call)])


@method(_SEGMENTER, APPLY)
def _segment(vm: Interpreter, call: Call) -> Value | None:
    model = call.args[0]
    assert isinstance(model, Entity)
    if "classifier" in model.vars:
        return None
    outputs = unseen_output(vm, call)
    outputs.vars["out",] = logits(vm, call)
    return outputs
