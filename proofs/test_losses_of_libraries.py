"""Which losses of model libraries squash their input, and how wide ready-made heads are."""

import pytest
import torch


def test_monai_squashes_only_when_told():
    losses = pytest.importorskip("monai.losses")
    scores, target = torch.randn(2, 3, 4, 4), torch.rand(2, 3, 4, 4).round()
    for name in ("DiceLoss", "GeneralizedDiceLoss", "TverskyLoss"):
        loss = getattr(losses, name)
        assert torch.allclose(loss(softmax=True)(scores, target), loss()(scores.softmax(1), target))
        assert torch.allclose(loss(sigmoid=True)(scores, target), loss()(scores.sigmoid(), target))


def test_fvcore_takes_logits():
    focal = pytest.importorskip("fvcore.nn").sigmoid_focal_loss
    scores, target = torch.randn(5), torch.rand(5).round()
    plain = torch.nn.functional.binary_cross_entropy_with_logits(scores, target)
    assert torch.allclose(focal(scores, target, gamma=0, reduction="mean"), plain)


def test_the_loss_function_of_a_language_model_takes_logits():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=7, **sizes))
    scores, labels = torch.randn(1, 4, 7), torch.randint(7, (1, 4))
    plain = torch.nn.functional.cross_entropy(scores[0, :-1], labels[0, 1:])
    assert torch.allclose(model.loss_function(scores, labels, 7), plain)


def test_a_head_with_one_output_gives_a_column():
    transformers, timm = pytest.importorskip("transformers"), pytest.importorskip("timm")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = transformers.BertForSequenceClassification(transformers.BertConfig(num_labels=1, **sizes))
    assert text(torch.ones(3, 4, dtype=torch.long)).logits.shape == (3, 1)
    assert timm.create_model("resnet10t", num_classes=1)(torch.randn(3, 3, 32, 32)).shape == (3, 1)
