"""Symbolic sizes, and shapes across branches, loops and data sources."""

import pytest
from helpers import clean, lint
from helpers.shapes import listing_of
from hypothesis import given, settings
from hypothesis import strategies as st

from flake8_mlbugs.core.flow.notes import Constructed
from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.tensors import differ, size_text, symbol
from flake8_mlbugs.engine import analyse, room_to_run
from flake8_mlbugs.files.document import apply_edits
from flake8_mlbugs.session import Session

HEADER = "import numpy as np, pandas as pd, torch\nfrom torch import nn\n"
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "1", "2", "6"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner)
        | st.builds("({} // {})".format, inner, st.sampled_from(["a", "2", "(3 * b)", "(a + b)"]))
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(EXPRESSIONS, EXPRESSIONS, st.integers(1, 9), st.integers(1, 9))
def test_symbolic_arithmetic_agrees_with_numbers(one, other, a, b):
    numbers, symbols = {"a": a, "b": b}, {"a": symbol("a"), "b": symbol("b")}
    text = size_text(eval(one, symbols), lambda unknown: unknown if isinstance(unknown, str) else None)
    assert text == "?" or eval(text, numbers) == eval(one, numbers)
    if differ(eval(one, symbols), eval(other, symbols)):
        assert eval(one, numbers) != eval(other, numbers)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "B, T, C = x.shape\ny = x.view(B, T, heads, C // heads).transpose(1, 2)",
            ("B", "heads", "T", "C//heads"),
        ),
        ("if flag:\n    B, C = x.shape\ny = x.relu()", None),
        ("y = torch.ones(2, 3) if flag else torch.ones(2, 5)", (2, None)),
        ("y = torch.ones(2, 3) if flag else torch.ones(3)", ("...", 3)),
        ("y = torch.ones(2, 3)\nfor _ in range(heads):\n    y = y + 1\ny = y * 2", (2, 3)),
        ("x = torch.ones(2, 8)\nfor _ in range(heads):\n    x = x[:, ::2]\n    y = x + 1", (2, None)),
        ("x = torch.ones(2, 3)\nfor _ in range(heads):\n    y = torch.ones(x.size(1))\n    x = x.T", None),
        ("y = torch.ones(2, 3)\nfor _ in range(heads):\n    y = y.unsqueeze(0)", None),
        ("y = nn.Sequential(*[nn.Linear(4, 4) for _ in range(heads)])(torch.ones(2, 4))", (2, 4)),
        ("y = torch.ones(2, 3) * x", None),
        ("y = pd.read_csv(x)[['a']].values", ("N", 1)),
        ("y = pd.read_csv(x).iloc[:, -1].to_numpy()", ("N",)),
        ("t = pd.read_csv(x)[['a']]\nt['b'] = 1\ny = t.values", ("N", None)),
        ("a, b = map(torch.t, torch.ones(2, 6).chunk(2, 1))\ny = b", (3, 2)),
    ],
)
def test_the_shape_of_y(body, expected):
    source = HEADER + "def f(x, heads, flag):\n" + "".join(f"    {line}\n" for line in body.split("\n"))
    assert [each for each in listing_of(source).assignments if each.target == "y"][-1].shapes == [expected]


def test_images_go_through_their_transforms_and_a_loader():
    source = """
        from torch.utils.data import DataLoader
        from torchvision import datasets, transforms as T

        steps = T.Compose([T.Resize(256), T.CenterCrop(224), T.ToTensor(), T.Normalize(0.5, 0.5)])
        for images, labels in DataLoader(datasets.ImageFolder("photos", steps), batch_size=8):
            pass
    """
    found = {each.target: each.shapes for each in listing_of(clean(source)).assignments}
    assert (found["images"], found["labels"]) == ([("B", 3, 224, 224)], [("B",)])


@pytest.mark.parametrize(
    ("code", "line", "fixed"),
    [
        ("MLB010", "y = torch.ones(3) - 2 * torch.ones(3, 1)", "(2 * torch.ones(3, 1)).squeeze(-1)"),
        ("MLB011", "y = nn.MSELoss()(torch.ones(3, 1), torch.ones(3))", "torch.ones(3, 1).squeeze(-1), "),
        ("MLB014", "y = nn.Linear(2, 1)(x).squeeze()", ".squeeze(-1)"),
        ("MLB015", "y = nn.Softmax(dim=0)(nn.Linear(2, 3)(torch.ones(4, 2)))", "Softmax(dim=1)"),
        ("MLB016", "y = nn.GRU(2, 3)(x)[0][:, -1]", "GRU(2, 3, batch_first=True)"),
    ],
)
def test_the_fix_clears_the_finding(code, line, fixed):
    source = f"{HEADER}{line}\n"
    [finding] = lint(source, select=[code])
    repaired = apply_edits(source, finding.fix.edits)
    assert finding.code == code
    assert fixed in repaired
    assert lint(repaired, select=[code]) == []


@pytest.mark.parametrize(
    ("layer", "drops"),
    [
        ("LSTM(4, 4, 2, dropout=0.2)", True),
        ("LSTM(4, 4, dropout=0.2)", False),
        ("GRU(4, 4, 2)", False),
        ("MultiheadAttention(4, 2)", False),
        ("MultiheadAttention(4, 2, 0.1)", True),
        ("TransformerEncoder(nn.TransformerEncoderLayer(4, 2), 2)", True),
        ("TransformerEncoder(nn.TransformerEncoderLayer(4, 2, dropout=0.0), 2)", False),
    ],
)
def test_a_sequence_layer_holds_dropout_only_if_it_applies_it(layer, drops):
    with room_to_run():
        facts = analyse(Session().project(f"{HEADER}layer = nn.{layer}\n", "main.py"), Session().models)
    assert (roles.DROPOUT in facts.events(Constructed)[-1].instance.types) is drops


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("torch.zeros(4).clamp_min(torch.zeros(3, 4))", None),
        ("torch.zeros(3, 4).clamp_min(torch.zeros(4))", (3, 4)),
        ("torch.zeros(4).clamp(min=unknown)", None),
        ("torch.zeros(3, 3).masked_fill(unknown, 0)", None),
        ("torch.zeros(3, 3).masked_fill(torch.eye(3) > 0, float('-inf'))", (3, 3)),
        ("torch.zeros(2, 4, 3, 3).masked_fill(unknown, -1e9)", (2, 4, 3, 3)),
        ("F.scaled_dot_product_attention(q, torch.zeros(2, 3, 4), q)", (2, 3, 4)),
        ("keras.ops.one_hot(jnp.zeros(3, int), 5, 0)", None),
        ("keras.ops.one_hot(jnp.zeros(3, int), 5)", (3, 5)),
        ("np.zeros(3, dtype=(float, 2))", None),
        ("np.zeros(3, dtype=np.dtype('2f8'))", None),
        ("np.zeros(3, dtype='f8')", (3,)),
        ("np.exp(np.zeros(3), out=unknown)", None),
        ("jnp.zeros_like(jnp.zeros((2, 3)), None, (5,))", None),
        ("jnp.zeros_like(jnp.zeros((2, 3)), **unknown)", None),
    ],
)
def test_an_argument_that_may_change_the_shape_is_not_passed_over(expression, shape):
    source = f"{HEADER}import keras, jax.numpy as jnp, torch.nn.functional as F\nq = torch.zeros(1, 3, 4)\n"
    found = {
        each.location.row: each.shapes[0] for each in listing_of(f"{source}x = {expression}").assignments
    }
    assert found.get(5) == shape
