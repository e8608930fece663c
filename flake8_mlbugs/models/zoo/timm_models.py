"""timm's `create_model`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import NONE, Entity, Object, Value
from flake8_mlbugs.domain import hints, roles
from flake8_mlbugs.domain.events import PRETRAINED, WEIGHTED
from flake8_mlbugs.models.torch.modules import APPLY, UNMODELLED_LAYER, is_module
from flake8_mlbugs.models.zoo._shared import READY, build, is_given, logits, through_head

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MODEL = "<timm-model>"
_HEADS = ("fc", "classifier", "head")
_RESET = "<head-reset>"
BATCH_NORMED = (
    *("resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "resnext", "seresne", "wide_resnet"),
    *("efficientnet", "tf_efficientnet", "mobilenetv2", "mobilenetv3", "densenet", "regnetx", "regnety"),
    *("inception", "xception"),
)
"""How the names of models with batch norm start. The variants in `_OTHER_NORMS` have none."""
_OTHER_NORMS = frozenset({"gn", "sgn"})

registry.declare_class(_MODEL, bases=READY, params="model_name pretrained")
registry.declare_class(
    "timm.models.vision_transformer.{Block,Attention} timm.layers.{Mlp,PatchEmbed}",
    bases=[UNMODELLED_LAYER, WEIGHTED],
)
registry.alias("timm.models.{vision_transformer,layers}.Mlp", "timm.layers.Mlp")
registry.alias("timm.models.{vision_transformer,layers}.PatchEmbed", "timm.layers.PatchEmbed")
registry.alias("timm.models.create_model", "timm.create_model")


def has_batch_norm(name: str) -> bool:
    return name.startswith(BATCH_NORMED) and _OTHER_NORMS.isdisjoint(hints.spelled(name))


@function("timm.create_model", params="model_name pretrained")
def _create(vm: Interpreter, call: Call) -> Value:
    name = str(call.const("model_name"))
    traits = {
        roles.BATCH_NORM: has_batch_norm(name),
        roles.DROPOUT: not call.open_keywords
        and (is_given(call, "drop_rate") or is_given(call, "drop_path_rate")),
        PRETRAINED: is_given(call, "pretrained"),
    }
    return build(vm, call, _MODEL, [role for role, holds in traits.items() if holds])


@method(_MODEL, "reset_classifier")
def _reset(vm: Interpreter, call: Call) -> Value:
    assert isinstance(call.args[0], Entity)
    vm.store(call.args[0], _RESET, NONE)
    return NONE


@method(_MODEL, APPLY)
def _classify(vm: Interpreter, call: Call) -> Value | None:
    model = call.args[0]
    assert isinstance(model, Object) and model.arguments
    made = model.arguments
    if _RESET in model.vars or is_given(made, "features_only"):
        return None
    if heads := [model.vars[name] for name in _HEADS if name in model.vars]:
        return through_head(vm, call, heads[0]) if len(heads) == 1 and is_module(heads[0]) else None
    classes = made.const("num_classes")
    is_pooled = made["global_pool"] is None
    return logits(vm, call, classes if is_pooled else None) if classes != 0 else None
