"""Ordinary code meets no limit, and the steps of a file grow with its size alone."""

import pytest
from helpers import codes, lint
from helpers.linting import codes_and_limits

from flake8_mlbugs.core.flow.budget import Budget

HEADER = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
LOOP = """
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for x, y in loader:
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
"""
FIT = f"def fit(model, loader):{LOOP}"
STAGES = ", ".join(["nn.Sequential(" + "Block(), " * 6 + ")"] * 8)
DEEP = f"""
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.norm = nn.Linear(8, 8), nn.Linear(8, 8), nn.LayerNorm(8)
    def forward(self, x):
        return x + self.norm(self.second(F.relu(self.first(x))))
class Deep(nn.Module):
    def __init__(self, last):
        super().__init__()
        self.blocks, self.last = nn.Sequential({STAGES}), last
    def forward(self, x):
        return self.last(self.blocks(x))
"""


def candidate(number, last):
    return f"""
class Net{number}(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 3)
    def forward(self, x):
        return {last}(self.layer(x))
"""


@pytest.mark.parametrize("faulty", [0, 24, 49])
@pytest.mark.parametrize("choice", ["table", "chain"])
def test_one_faulty_model_among_fifty(faulty, choice):
    classes = "".join(candidate(n, "nn.Softmax(dim=1)" if n == faulty else "") for n in range(50))
    table = "model = {" + ", ".join(f"'n{n}': Net{n}" for n in range(50)) + "}[args.name]()\n"
    chain = "".join(f"{'el' * bool(n)}if args.name == 'n{n}':\n    model = Net{n}()\n" for n in range(50))
    program = f"{HEADER}{classes}{FIT}{table if choice == 'table' else chain}fit(model, batches)\n"
    assert codes_and_limits(program) == (["MLB020"], [])


def test_the_last_of_twenty_runs_of_a_deep_network():
    runs = "fit(Deep(nn.Linear(8, 3)), batches)\n" * 19 + "fit(Deep(nn.Softmax(dim=1)), batches)\n"
    assert codes_and_limits(f"{HEADER}{DEEP}{FIT}{runs}") == (["MLB020"], [])


def test_two_thousand_feature_lines_before_a_training_loop():
    helper = "import pandas as pd\ndef lagged(frame, n):\n    return frame['x'].shift(n).fillna(0)\n"
    features = "".join(f"    df['f{n}'] = lagged(df, {n})\n" for n in range(2000))
    last = "    fit(Deep(nn.Softmax(dim=1)), torch.tensor(df.values))\n"
    program = f"{HEADER}{helper}{DEEP}{FIT}def main(path):\n    df = pd.read_csv(path)\n{features}{last}"
    assert codes_and_limits(program) == (["MLB020"], [])


def test_a_function_that_nothing_calls_is_followed_into_other_files():
    files = {"net.py": HEADER + DEEP, "engine.py": HEADER + FIT}
    program = "from engine import fit\nfrom net import Deep, nn\ndef go(data):\n    fit(Deep(nn.Softmax(1)), data)\n"
    assert codes(lint(program, files=files)) == ["MLB020"]


def test_steps_grow_with_the_number_of_training_functions(monkeypatch):
    budgets = []
    begin = Budget.begin
    monkeypatch.setattr(Budget, "begin", lambda self, drives: (budgets.append(self), begin(self, drives)))
    steps = []
    for count in (30, 120):
        functions = "".join(f"def fit{n}(loader):\n    model = nn.Linear(4, 2){LOOP}" for n in range(count))
        found = lint(HEADER + functions.replace("        optimizer.zero_grad()\n", ""))
        assert codes(found) == ["MLB001"] * count
        steps.append(budgets[-1].steps)
    assert steps[1] <= 4 * steps[0]
