"""Correct code of the kind that libraries have. One edit makes each program the bug, which is still found."""

import pytest
from helpers import codes, lint

IMPORTS = """\
from collections import defaultdict
import torch
import torch.nn.functional as F
from torch import nn
"""
CASES = {}


def case(name, code, source, right, wrong):
    CASES[name] = code, IMPORTS + source, right, wrong


case(
    "each key of a defaultdict has its own list",
    "MLB012",
    """
kept = defaultdict(list)
for x, y in loader:
    kept["features"].append(torch.zeros(8, 4))
    kept["labels"].append(y)
features, labels = torch.cat(kept["features"]), torch.cat(kept["labels"])
features[labels >= 0].softmax(dim=1)
""",
    "features[labels >= 0]",
    "torch.zeros(8, 4)[torch.zeros(8, 4) >= 0]",
)
case(
    "a loss that is told by the name of its class",
    "MLB011",
    """
criterion = nn.MSELoss()
if criterion.__class__.__name__ == "GaussianNLLLoss":
    criterion(torch.zeros(8), torch.zeros(8, 1))
""",
    "GaussianNLLLoss",
    "MSELoss",
)
case(
    "a change of a parameter that was tested for being frozen",
    "MLB032",
    """
centres = nn.Parameter(torch.zeros(4, 4))
if not centres.requires_grad:
    centres.mul_(2)
""",
    "not centres",
    "centres",
)
case(
    "a second attempt with gradients",
    "MLB042",
    """
model = nn.Linear(4, 2)
model.eval()
for x, y in test_loader:
    try:
        with torch.no_grad():
            out = model(x)
    except RuntimeError:
        out = model(x)
    print((out.argmax(1) == y).sum().item())
""",
    "torch.no_grad()",
    "torch.autocast('cpu')",
)
case(
    "layers whose parameters are listed",
    "MLB044",
    """
class Net(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.blocks, weights = [], []
        for _ in range(depth):
            block = nn.Linear(4, 4)
            weights.extend(block.parameters())
            self.blocks.append(block)
        self.weights = nn.ParameterList(weights)
""",
    "nn.ParameterList(weights)",
    "len(weights)",
)
case(
    "an optimizer whose step runs the backward pass",
    "MLB003",
    """
class Balanced(torch.optim.Optimizer):
    def step(self, losses):
        losses[0].backward(retain_graph=True)
model = nn.Linear(4, 1)
optimizer = Balanced(model.parameters(), {})
for x, y in loader:
    optimizer.zero_grad()
    loss = F.mse_loss(model(x), y)
    optimizer.step([loss])
""",
    "optimizer.step([loss])",
    "torch.optim.SGD(model.parameters(), lr=0.1).step(); loss.backward()",
)
case(
    "an item added to the list of a tensor's entries",
    "MLB012",
    """
counts = sizes.tolist()
counts.append(3)
torch.zeros(4, 1).repeat(tuple(int(each) for each in counts))
""",
    "sizes.tolist()",
    "[]",
)
case(
    "one of several averages",
    "MLB412",
    """
best = float("-inf")
for epoch in range(9):
    means = {name: total / count for name, total in evaluate().items()}
    val_loss = means["val_loss"]
    current = means["val_accuracy"]
    if current > best:
        best = current
        torch.save(model.state_dict(), "best.pt")
""",
    'means["val_accuracy"]',
    "val_loss",
)
case(
    "a model that is unwrapped before it is prepared",
    "MLB401",
    """
from accelerate import Accelerator
class Trainer:
    def __init__(self):
        self.accelerator, self.model = Accelerator(), nn.Linear(4, 1)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)
    def open(self):
        self.model = self.accelerator.unwrap_model(self.model)
    def wrap(self):
        both = self.accelerator.prepare(self.model, self.optimizer)
        self.model = both[0]
    def train(self, loader):
        self.open(); self.wrap()
        for x, y in loader:
            self.optimizer.zero_grad()
            self.accelerator.backward(F.mse_loss(self.model(x), y))
            self.optimizer.step()
Trainer().train(loader)
""",
    "self.open(); self.wrap()",
    "self.wrap(); self.open()",
)
case(
    "an item after the known ones",
    "MLB012",
    """
parts = [torch.zeros(4)]
if wanted:
    parts.append(torch.zeros(4, 4))
    parts[1].softmax(dim=1)
""",
    "parts[1]",
    "parts[0]",
)
case(
    "a key from a list of unknown length",
    "MLB104",
    """
import jax
def draw(key, count):
    key, *keys = jax.random.split(key, count + 1)
    return [jax.random.uniform(keys[i], (4,)) for i in range(count)]
""",
    "keys[i]",
    "key",
)


@pytest.mark.parametrize("name", CASES)
def test_only_the_bug_is_reported(name):
    code, source, right, wrong = CASES[name]
    assert code not in codes(lint(source))
    assert code in codes(lint(source.replace(right, wrong)))
