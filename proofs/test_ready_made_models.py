"""What the tables say about layers and ready-made models is true of the real ones."""

import importlib
import re

import pytest
import torch
from torch import nn

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain import roles
from flake8_mlbugs.models.hugging_face.networks import CHECKPOINTS_WITH_DROPOUT, WITH_DROPOUT
from flake8_mlbugs.models.zoo.timm_models import BATCH_NORMED, has_batch_norm
from flake8_mlbugs.models.zoo.torchvision_models import FAMILIES


def roles_in(layers):
    found = set()
    for layer in layers:
        if isinstance(layer, nn.BatchNorm2d):
            found.add(roles.BATCH_NORM)
        if type(layer).__name__ in ("Dropout", "StochasticDepth") and layer.p > 0:
            found.add(roles.DROPOUT)
    return found


FAMILY_OF = {name: family for family in FAMILIES for name in registry.split(family.names)}


@pytest.mark.parametrize("name", FAMILY_OF)
@pytest.mark.filterwarnings("ignore")
def test_torchvision_bodies_and_heads(name):
    models = importlib.import_module("torchvision.models")
    family = FAMILY_OF[name]
    # RegNet computes its widths with tensors, which need data.
    with torch.device("cpu" if name.startswith("regnet") else "meta"):
        model = models.get_model(
            name, **({"init_weights": False} if name in ("googlenet", "inception_v3") else {})
        )
    head = getattr(model, family.head) if family.head else nn.Identity()
    assert roles_in(set(model.modules()) - set(head.modules())) == set(family.traits)
    if family.head:
        layers = list(head) if family.layers else [head]
        assumed = registry.split(family.layers or "Linear")
        assert all(isinstance(layer, getattr(nn, kind)) for layer, kind in zip(layers, assumed, strict=True))


@pytest.mark.parametrize("prefix", BATCH_NORMED)
def test_timm_models_have_batch_norm_as_their_names_say(prefix):
    timm = importlib.import_module("timm")
    # The numbers in a name are sizes, so one model stands for all that differ only in them.
    variants = {re.sub(r"\d+", "", name): name for name in reversed(timm.list_models(f"{prefix}*"))}
    assert variants
    for name in variants.values():
        with torch.device("meta"):
            model = timm.create_model(name)
        assert (roles.BATCH_NORM in roles_in(model.modules())) == has_batch_norm(name), name


def drops(build, config):
    config.num_hidden_layers = 1
    with torch.device("meta"):
        layers = list(build(config).modules())
    # BART keeps its rate as a number, and calls the function.
    rates = [getattr(each, "dropout", None) for each in layers]
    return roles.DROPOUT in roles_in(layers) or any(isinstance(each, float) and each for each in rates)


@pytest.mark.parametrize("name", WITH_DROPOUT)
def test_transformers_classes_have_dropout(name):
    cls = getattr(importlib.import_module("transformers"), name)
    assert drops(cls, cls.config_class())


@pytest.mark.parametrize(
    "model_type", [*dict.fromkeys(CHECKPOINTS_WITH_DROPOUT.values()), "modernbert", "llama"]
)
def test_transformers_model_types_have_dropout_if_listed(model_type):
    transformers = importlib.import_module("transformers")
    found = drops(transformers.AutoModel.from_config, transformers.AutoConfig.for_model(model_type))
    assert found == (model_type in CHECKPOINTS_WITH_DROPOUT.values())


def test_from_pretrained_leaves_eval_mode(tmp_path):
    transformers = importlib.import_module("transformers")
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1, "num_hidden_layers": 1}
    built = transformers.BertModel(transformers.BertConfig(vocab_size=8, **sizes))
    built.save_pretrained(tmp_path)
    assert (built.training, transformers.AutoModel.from_pretrained(tmp_path).training) == (True, False)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("module", ["timm.models.vision_transformer", "timm.models.layers"])
def test_timm_offers_the_same_layers_by_other_paths(module):
    layers, other = pytest.importorskip("timm.layers"), importlib.import_module(module)
    assert (other.Mlp, other.PatchEmbed) == (layers.Mlp, layers.PatchEmbed)


@pytest.mark.parametrize("training", [True, False])
def test_odeint_only_runs_its_function(training):
    odeint = pytest.importorskip("torchdiffeq").odeint

    class Field(nn.Linear):
        def forward(self, time, state):
            return super().forward(state)

    field = Field(2, 2).train(training)
    field.weight.grad = torch.ones(2, 2)
    weight = field.weight.detach().clone()
    states = odeint(field, torch.ones(2), torch.tensor([0.0, 1.0]))
    assert states.requires_grad
    assert field.training is training
    assert torch.equal(field.weight, weight)
    assert torch.equal(field.weight.grad, torch.ones(2, 2))
    assert field.bias.grad is None
