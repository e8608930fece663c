"""MLB033's table of what autograd saves, held against every spelling that the models give its operations."""

import pytest
import torch
from helpers import lint

from flake8_mlbugs.models import load_models
from flake8_mlbugs.queries.autograd.saved import SAVING_OPS

PROGRAM = """\
import torch
from torch import nn
x = nn.Linear(4, 4)(torch.rand({size}))
other = nn.Linear(4, 4)(torch.rand({size}))
{steps}
{changed} += 1
result.sum().backward()
"""
LAYERS = [
    *("ReLU()", "ReLU6()", "Sigmoid()", "Tanh()", "Softmax(1)", "LogSoftmax(1)"),
    *("GELU()", "SiLU()", "ELU()", "LeakyReLU(0.2)", "PReLU()", "Softplus()", "Mish()", "Hardswish()"),
    *("Linear(4, 4)", "LazyLinear(4)", "LayerNorm(4)", "RMSNorm(4)", "GroupNorm(2, 4)", "SyncBatchNorm(4)"),
]
SPATIAL_LAYERS = ["Conv{}d(4, 4, 1)", "LazyConv{}d(4, 1)", "ConvTranspose{}d(4, 4, 1)", "BatchNorm{}d(4)"]
SPATIAL_LAYERS += ["InstanceNorm{}d(4)"]


def raises(source):
    try:
        exec(source, {})
    except RuntimeError as error:
        if "modified by an inplace operation" not in str(error):
            raise
        return True
    return False


def outcomes(steps, rank=2):
    """For a change to the input and for one to the result: whether it is reported, and whether it raises."""
    size = ", ".join("4" * rank)
    sources = [PROGRAM.format(size=size, steps=steps, changed=each) for each in ("x", "result")]
    return [(bool(lint(each, select=["MLB033"])), raises(each)) for each in sources]


def assert_agrees(steps, rank=2):
    found = outcomes(steps, rank)
    assert (True, False) not in found, "reported, but it runs"
    assert (True, True) in found, "neither change is reported"


def spellings():
    models = load_models()
    for name, rows in models.functions.items():
        if name.startswith("torch.") and any(row.op in SAVING_OPS for row in rows):
            yield f"{name}(x"
    for (owner, name), rows in models.methods.items():
        if owner == "torch.Tensor" and any(row.op in SAVING_OPS for row in rows):
            yield f"x.{name}("


NOT_JUDGED = ("linear(x", "conv", "spmm(x", "sparse.mm(x", "prelu(x")
"""Functions that are given their weights, and products of sparse matrices."""


@pytest.mark.parametrize(
    "start",
    sorted(each for each in spellings() if "_(" not in each and not any(map(each.__contains__, NOT_JUDGED))),
)
def test_every_function_and_method(start):
    comma = "" if start.endswith("(") else ", "
    for rank in (2, 3):
        for rest in (f"{comma}dim=1)", ")", f"{comma}other)", f"{comma}normalized_shape=[4])"):
            try:
                return assert_agrees(f"result = {start}{rest}", rank)
            except (TypeError, RuntimeError):
                continue
    pytest.fail("no way to call it")


@pytest.mark.parametrize("layer", LAYERS)
def test_every_layer(layer):
    assert_agrees(f"result = nn.{layer}(x)")


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("layer", SPATIAL_LAYERS)
def test_every_spatial_layer(layer, dimensions):
    assert_agrees(f"result = nn.{layer.format(dimensions)}(x)", dimensions + 2)


@pytest.mark.parametrize("formula", ["x * other", "other * x", "x @ other", "x ** 2", "2 ** x", "abs(x)"])
def test_every_operator(formula):
    assert_agrees(f"result = {formula}")


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    "steps",
    [
        "result = nn.ReLU6(inplace=True)(x)",
        "result = nn.functional.relu6(x, True)",
        "result = nn.SiLU(True)(x)",
        "result = nn.Linear(4, 4).requires_grad_(False)(x)",
        "result = nn.Conv1d(4, 4, 2, padding='same')(x)",
        "result = nn.Conv1d(4, 4, 3, padding=1, padding_mode='circular')(x)",
        "x = x.transpose(0, 1)\nresult = nn.Linear(4, 4)(x)",
        "x = x.permute(1, 0, 2)\nresult = nn.GroupNorm(2, 4)(x)",
        "with torch.autocast('cpu'):\n    result = nn.Linear(4, 4)(x)",
    ],
)
def test_what_saves_a_copy_or_nothing(steps):
    assert outcomes(steps, 3) == [(False, False), (False, False)]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_other_layer_is_falsely_said_to_save():
    judged = 0
    for name in load_models().classes:
        if name.startswith("torch.nn.") and name.count(".") == 2:
            try:
                getattr(torch.nn, name.rpartition(".")[2])()(torch.rand(4, 4, 4)).sum()
            except (TypeError, ValueError, RuntimeError, AttributeError, AssertionError):
                continue
            judged += 1
            assert (True, False) not in outcomes(f"result = {name}()(x)", 3), name
    assert judged > 20
