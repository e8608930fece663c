"""Symbolic shapes in today's transformers, held against real tensors of several sizes."""

import ast
import itertools

import pytest
import torch
from helpers.shapes import listing_of

from flake8_mlbugs.shape_trace import Trace

HEADER = """
import flax.linen as linen, jax, jax.numpy as jnp, numpy as np, torch, torch.nn.functional as F
from torch import nn
from transformers import DynamicCache, PretrainedConfig, PreTrainedModel
from transformers.activations import ACT2FN, get_activation
from transformers.modeling_outputs import CausalLMOutput

class Config(PretrainedConfig):
    def __init__(self, width=8, **others):
        super().__init__(**others)
        self.width = width

class Head(PreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.parts = nn.ModuleDict({"out": nn.Linear(self.config.width, 5)})

    def forward(self, x):
        return CausalLMOutput(logits=self.parts.out(x))

class Score(linen.Module):
    hidden: tuple

    @linen.compact
    def __call__(self, x):
        for width in (*self.hidden, 1):
            x = linen.Dense(width)(x)
        return x

def ensemble(x):
    made = linen.vmap(Score, {"params": 0}, {"params": True}, in_axes=None, axis_size=3)((4,))
    x = jnp.asarray(x.numpy())
    return made.apply(made.init(jax.random.key(0), x), x)

def run(x):
    B, H, T, D = x.shape
    return """
WHOLLY_KNOWN = [
    "x[..., : D // 2]",
    "x[..., D // 2 :]",
    "torch.cat((-x[..., D // 2 :], x[..., : D // 2]), dim=-1)",
    "x[..., ::2]",
    "x[..., 1::2]",
    "x[..., 2::3]",
    "x[..., D // 4 : D // 2 + D // 4]",
    "torch.ones((T + 3) // 4 * 4, D)[:T]",
    "torch.ones(3 * D)[D : 2 * D]",
    "torch.outer(torch.arange(T), torch.arange(0, D, 2))",
    "x * torch.ones(64, D)[H : H + T]",
    "torch.view_as_complex(torch.stack([x, x], -1))",
    "torch.view_as_real(torch.polar(x, x)).flatten(3)",
    "x[:, :, None].expand(B, H, 3, T, D).reshape(B, -1, T, D)",
    "x.transpose(1, 2).reshape(B, T, -1).view(B, T, -1, D)",
    "F.scaled_dot_product_attention(x.repeat_interleave(2, dim=1), x, x[..., ::2], enable_gqa=True)",
    "F.scaled_dot_product_attention(x.repeat_interleave(2, dim=1), x, x, enable_gqa=2 * H != H)",
    "F.scaled_dot_product_attention(x[:1], x, x, enable_gqa=True)",
    "jax.nn.dot_product_attention(jnp.ones((B, T, 2 * H, D)), k := jnp.ones((B, 7, H, D)), k)",
    "get_activation('gelu_new')(ACT2FN['silu'](x))",
    "Head(Config(width=D))(x).logits",
    "Head(Config(width=D))(x)['logits']",
]
PARTLY_KNOWN = [
    "x[..., :T]",
    "x[..., T:]",
    "x[..., (D - T) // 2 :]",
    "x[..., : D - T]",
    "x[..., 3::2]",
    "DynamicCache().update(x, x, 0)[1]",
]
SIZES = [dict(zip("BHTD", each, strict=True)) for each in itertools.product([2], [1, 3], [1, 6], [1, 4, 5])]


@pytest.fixture(scope="module")
def library():
    names = {}
    exec(HEADER + "x", names)
    return names


def inferred_for(expression):
    trace = Trace(ast.parse("run", mode="eval").body, [list("BHTD")])
    [output] = listing_of(HEADER + expression, [trace]).outputs
    [shape] = output.shapes
    return shape


def assert_holds(shape, expression, library, tried=SIZES):
    for sizes in tried:
        real = eval(expression, {**library, **sizes, "x": torch.ones(*sizes.values())}).shape
        assert len(shape) == len(real)
        for size, actual in zip(shape, real, strict=True):
            assert size is None or eval(str(size), dict(sizes)) == actual, (shape, sizes, real)


@pytest.mark.parametrize("expression", WHOLLY_KNOWN)
def test_the_inferred_shape_is_the_real_one(expression, library):
    shape = inferred_for(expression)
    assert None not in shape
    assert_holds(shape, expression, library, SIZES[-1:] if "jax" in expression else SIZES)


@pytest.mark.parametrize("expression", PARTLY_KNOWN)
def test_a_size_that_may_be_cut_short_is_not_claimed(expression, library):
    shape = inferred_for(expression)
    assert shape.count(None) == 1
    assert_holds(shape, expression, library)


def test_an_ensemble_stacks_its_members(library):
    shape = inferred_for("ensemble(x)")
    assert shape == (3, "B", "H", "T", 1)
    assert_holds(shape, "ensemble(x)", library, SIZES[-1:])


def test_every_named_activation_keeps_the_shape():
    from transformers.activations import ACT2FN

    x = torch.ones(2, 3)
    assert {ACT2FN[name](x).shape for name in ACT2FN} == {x.shape}


def test_keras_compares_every_step_with_the_targets_of_all_examples():
    import keras
    import numpy as np

    targets = np.array([0.0, 2.0], "float32")
    perfect = np.broadcast_to(targets[:, None, None], (2, 3, 1)).copy()
    for loss in (keras.losses.MeanSquaredError, keras.losses.MeanAbsoluteError, keras.losses.Huber):
        assert float(loss()(targets, perfect)) > 0
        assert float(loss()(targets, perfect[:, 0])) == 0
