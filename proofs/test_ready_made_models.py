"""What the tables say about layers and ready-made models is true of the real ones."""

import pkgutil

import pytest
import torch
from torch import nn

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain import roles
from flake8_mlbugs.models.zoo.timm_models import BATCH_NORMED
from flake8_mlbugs.models.zoo.torchvision_models import FAMILIES
from flake8_mlbugs.models.zoo.transformers_models import WITH_DROPOUT


def roles_in(layers):
    found = set()
    for layer in layers:
        if isinstance(layer, nn.BatchNorm2d):
            found.add(roles.BATCH_NORM)
        if type(layer).__name__ in ("Dropout", "StochasticDepth") and layer.p > 0:
            found.add(roles.DROPOUT)
    return found


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: registry.split(family.names)[0])
@pytest.mark.filterwarnings("ignore")
def test_torchvision_bodies_and_heads(family):
    models = pytest.importorskip("torchvision.models")
    name = registry.split(family.names)[0]
    with torch.device("meta"):
        model = models.get_model(name, **({"init_weights": False} if name == "googlenet" else {}))
    head = getattr(model, family.head) if family.head else nn.Identity()
    assert roles_in(set(model.modules()) - set(head.modules())) == set(family.traits)
    if family.head:
        layers = list(head) if family.layers else [head]
        assumed = registry.split(family.layers or "Linear")
        assert all(isinstance(layer, getattr(nn, kind)) for layer, kind in zip(layers, assumed, strict=True))


@pytest.mark.parametrize("prefix", BATCH_NORMED)
def test_timm_families_have_batch_norm(prefix):
    timm = pytest.importorskip("timm")
    with torch.device("meta"):
        model = timm.create_model(timm.list_models(f"{prefix}*")[0])
    assert roles.BATCH_NORM in roles_in(model.modules())


def test_default_transformers_configurations_have_dropout():
    pytest.importorskip("transformers")
    for name in (each for each in WITH_DROPOUT if each.endswith("Model")):
        settings = pkgutil.resolve_name(f"transformers.{name}").config_class().to_dict()
        assert any(rate for key, rate in settings.items() if "drop" in key), name


def test_from_pretrained_leaves_eval_mode(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1, "num_hidden_layers": 1}
    built = transformers.BertModel(transformers.BertConfig(vocab_size=8, **sizes))
    built.save_pretrained(tmp_path)
    assert (built.training, transformers.AutoModel.from_pretrained(tmp_path).training) == (True, False)
