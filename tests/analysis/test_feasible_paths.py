"""A finding on a branch needs that branch to be feasible. Each test is tried with both of its outcomes."""

import pytest
from helpers import codes, lint

SETUP = """\
import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from torch import nn

class Block(nn.Module):
    def __init__(self, gated=False):
        super().__init__()
        self.layer = nn.Linear(2, 2)
        self.width = 2
        if gated:
            self.gate = nn.Sigmoid()

class Plain:
    pass

class Sized:
    def __len__(self):
        return unknown

block, gated, array, tensor = Block(), Block(True), np.zeros((2, 3)), torch.zeros(3)
fitted = StandardScaler().fit(array)
optimizer = torch.optim.SGD(block.parameters(), lr=0.1)
"""
MISMATCH = "torch.zeros(2, 3) @ torch.zeros(4, 5)"


def feasible(test):
    """Whether the branch is taken, and whether its `else` is."""
    found = lint(f"{SETUP}if {test}:\n    {MISMATCH}\nelse:\n    {MISMATCH}\n")
    rows = {each.location.row - SETUP.count("\n") for each in found if each.code == "MLB012"}
    return 2 in rows, 4 in rows


@pytest.mark.parametrize(
    "test",
    [
        "block",
        "block.layer",
        "optimizer",
        "Plain()",
        "nn.Sequential(nn.ReLU())",
        "hasattr(block, 'width')",
        "hasattr(gated, 'gate')",
        "not hasattr(block, 'gate')",
        "getattr(block, 'gate', None) is None",
        "hasattr(fitted, 'mean_')",
        "hasattr(nn.DataParallel(block), 'module')",
        "hasattr(block if unknown else gated, 'width')",
        "not isinstance(array, (list, tuple))",
        "torch.is_tensor(tensor)",
        "not torch.is_tensor(array)",
    ],
)
def test_a_known_value_settles_the_test(test):
    assert feasible(test) == (True, False)


@pytest.mark.parametrize(
    "test",
    ["Sized()", "nn.ModuleList(unknown)", "hasattr(block, 'weight')", "hasattr(StandardScaler(), 'mean_')"],
)
def test_both_ways_stay_open_otherwise(test):
    assert feasible(test) == (True, True)


@pytest.mark.parametrize(("switch", "expected"), [("eval", []), ("train", ["MLB012"])])
def test_the_mode_settles_self_training(switch, expected):
    program = f"""\
import torch
class Net(torch.nn.Module):
    def forward(self, x):
        return x @ torch.zeros(4, 5) if self.training else x
net = Net()
net.{switch}()
net(torch.zeros(2, 3))
"""
    assert codes(lint(program)) == expected


@pytest.mark.parametrize(("first", "expected"), [("0", []), ("1", ["MLB012"])])
@pytest.mark.parametrize("depth", ["3", "settings.depth"])
def test_the_first_round_of_a_constructors_loop_comes_first(first, depth, expected):
    program = f"""\
import torch
from torch import nn
class Stack(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.layers = nn.Sequential()
        for number in range(depth):
            self.layers.append(nn.Linear(8, 16) if number == {first} else nn.Linear(16, 16))
            self.layers.append(nn.ReLU())
    def forward(self, x):
        return self.layers(x)
Stack({depth})(torch.zeros(2, 8))
"""
    assert codes(lint(program)) == expected


def test_an_optional_part_goes_with_the_setting_that_made_it():
    program = """\
import torch
from torch import nn
if settings.wide:
    widen, head = nn.Linear(8, 16), nn.Linear(16, 2)
else:
    widen, head = None, nn.Linear(8, 2)
x = torch.zeros(4, 8)
print(head(widen(x)) if widen is not None else head(x))
"""
    assert codes(lint(program)) == []
    assert codes(lint(program.replace("is not None", "is None").replace("widen(x)", "x"))) == ["MLB012"]


EVALUATION = """
model = nn.Sequential(nn.Linear(4, 2))
model.eval()
for x, y in test_loader:
    print((model(x).argmax(1) == y).sum())
"""


@pytest.mark.parametrize("framework", ["mlx", "jittor", "paddle", "mindspore", "oneflow", "tinygrad"])
def test_another_frameworks_methods_are_not_pytorchs(framework):
    assert codes(lint(f"from torch import nn\n{EVALUATION}")) == ["MLB042"]
    assert codes(lint(f"import numpy\nfrom {framework} import nn\n{EVALUATION}")) == []
    assert codes(lint(f"import torch\nfrom {framework} import nn\n{EVALUATION}")) == []


@pytest.mark.parametrize(
    "program",
    [
        # The flag can be on only where nothing has switched it off.
        "flag = False if args.other else args.flag\nif flag:\n    if args.other:\n        {}",
        # Two targets need both of the items that a condition may leave out.
        "_, last = [each for each in (args.model, block) if each is not None]\nif last is not None:\n    pass"
        "\nelse:\n    {}",
    ],
)
def test_what_a_branch_implies_rules_out_another(program):
    assert codes(lint(SETUP + program.format(MISMATCH))) == []
