"""Some forms of a default rule's bug are in preview, and their plain twins are not."""

import pytest
from helpers.linting import codes, lint

KEYS = """
import jax

def noise(key):
    return jax.random.normal(jax.random.split(key)[0], (2,))

def run(key, steps):
"""
SHOWN = """
import logging
import jax

@jax.jit
def step(batch):
    {}(batch)
"""
TRACED = """
import jax

@jax.jit
def pad(x, settings):
    {}
"""
STACK = """
from torch import nn

def stack(depth):
    layer = nn.Linear(4, 4)
    return nn.ModuleList({})
"""
ROWS = """
from einops import rearrange
from torch import nn

class Coder(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width = width
        self.project = nn.Linear(8, width)

    def forward(self, x):
        x = self.project(x)
        if {}:
            x = rearrange(x, "b c h w -> b h w c")
            x = x.contiguous()
        return x.view(-1, self.width)
"""
RUN = "\nCoder(8)(pictures)\n"
FORMS = {
    "a shape behind a test of a shape": (
        "MLB013",
        ROWS.format("x.ndim == 4") + RUN,
        ROWS.format("True") + RUN,
    ),
    "drawn from, then split": (
        "MLB104",
        KEYS + "    return jax.random.normal(key, (2,)) + noise(key)",
        KEYS + "    return jax.random.normal(key, (2,)) + jax.random.uniform(key, (2,))",
    ),
    "one split, reached twice": (
        "MLB104",
        KEYS + "    return noise(key) + noise(key)",
        KEYS + "    a, b = jax.random.split(key)\n    return noise(key) + noise(a) + noise(b)",
    ),
    "split behind a test": (
        "MLB104",
        KEYS + "    for n in range(steps):\n        if steps > 50:\n            print(noise(key))",
        KEYS + "    for n in range(steps):\n        print(noise(key))",
    ),
    "a logged tracer": ("MLB102", SHOWN.format("logging.info"), SHOWN.format("print")),
    "a crash behind a test": (
        "MLB106",
        TRACED.format("if settings.width is None:\n        return int(x.sum())"),
        TRACED.format("return int(x.sum())"),
    ),
    "a named layer": (
        "MLB601",
        STACK.format("[layer for _ in range(depth)]"),
        STACK.format("[nn.Linear(4, 4)] * depth"),
    ),
}


@pytest.mark.parametrize(("code", "loose", "plain"), FORMS.values(), ids=FORMS)
def test_only_the_plain_form_is_reported_by_default(code, loose, plain):
    assert code not in codes(lint(loose))
    assert code in codes(lint(loose, preview=True))
    assert code in codes(lint(plain))
