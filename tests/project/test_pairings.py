"""A network that one setting chooses meets a loss that another chooses."""

import pytest
from helpers.linting import codes, lint
from helpers.projects import clean

from flake8_mlbugs.core.flow import limits

NETS = """
    from torch import nn

    class Plain(nn.Module):
        def __init__(self):
            super().__init__()
            self.fc = nn.Linear(8, 3)

        def forward(self, x, boxes=None):
            return self.fc(x)

    class Squashed(Plain):
        def forward(self, x):
            return {output}
"""
TRAIN = """
    import acme, nets, torch
    import torch.nn.functional as F

    def main(cfg, loader):
        model = nets.Squashed() if cfg.net == "squashed" else nets.Plain()
        if torch.cuda.device_count() > 1:
            model = torch.nn.DataParallel(model)
        for x, y in loader:
            out = model({given})
            if cfg.loss == "ce":
                loss = F.cross_entropy(out, y)
            else:
                loss = {other}
            loss.backward()
"""
SOFTMAX = "self.fc(x).softmax(dim=1)"
SMOOTHED = "F.cross_entropy(out, y, label_smoothing=0.1)"
FOR_PROBABILITIES = ["F.nll_loss(out.log(), y)", "F.mse_loss(out, y)", "acme.dice(out, y)", "(out * y).sum()"]


def found(other, output=SOFTMAX, given="x", configs=()):
    files = {f"configs/{n}.yaml": each for n, each in enumerate(configs)}
    files["nets.py"] = clean(NETS).format(output=output)
    return codes(lint(clean(TRAIN).format(other=other, given=given), files=files))


def test_every_loss_on_offer_takes_logits():
    assert found(SMOOTHED) == ["MLB020"]


@pytest.mark.parametrize("other", FOR_PROBABILITIES)
def test_the_softmax_may_be_meant_for_the_other_loss(other):
    assert "MLB020" not in found(other)


def test_a_shipped_config_settles_the_pairing():
    apart = ["net: squashed\nloss: dice\n", "net: plain\nloss: ce\n"]
    assert found("acme.dice(out, y)", configs=apart) == []
    assert found("acme.dice(out, y)", configs=[*apart, "net: squashed\nloss: ce\n"]) == ["MLB020"]


def test_only_the_branch_for_training_counts():
    assert found(SMOOTHED, f"{SOFTMAX} if self.training else self.fc(x)") == ["MLB020"]
    assert found(SMOOTHED, f"self.fc(x) if self.training else {SOFTMAX}") == []


def test_a_network_that_refuses_the_arguments_is_not_the_one_called():
    assert found(SMOOTHED, given="x, y") == []


REGISTRY = """
    class Registry:
        def __init__(self):
            self.entries = {{}}

        def get(self, name):
            return self.entries[name]

    def build(name, registry):
        {padding}
        return registry.get(name)()

    class Rows:
        pass

    DATA, NETS = Registry(), Registry()
"""
BUILD_DATA_FIRST = """
    import nets, torch
    from registry import DATA, NETS, Rows, build

    DATA.entries["rows"], NETS.entries["net"] = Rows, nets.Squashed
    parts = build("rows", DATA), build("rows", DATA), build("rows", DATA), build("rows", DATA)
    model = build("net", NETS)
    for x, y in loader:
        torch.nn.functional.cross_entropy(model(x), y).backward()
"""


def test_building_datasets_does_not_use_up_the_runs_through_a_shared_builder(monkeypatch):
    monkeypatch.setattr(limits, "DETAIL_STEPS", 100)
    registry = clean(REGISTRY).format(padding="; ".join(["name = name"] * 60))
    files = {"nets.py": clean(NETS).format(output=SOFTMAX), "registry.py": registry}
    assert codes(lint(clean(BUILD_DATA_FIRST), files=files)) == ["MLB020"]


BLOCKS = """
    from torch import nn

    class Net(nn.Module):
        def __init__(self, depth, task):
            super().__init__()
            self.blocks = nn.Sequential(*[nn.Linear(8, 8) for _ in range(depth)])
            self.fc, self.task = nn.Linear(8, 3), task

        def forward(self, x):
            if x.dim() != 2:
                raise ValueError
            x = self.fc(self.blocks(x))
            return {output}
"""
WRAPPED = """
    import nets, torch

    def main(cfg, loader):
        model = nets.Net(cfg.depth, cfg.task)
        if torch.cuda.is_available():
            model = torch.nn.DataParallel(model)
        for x, y in loader:
            torch.nn.functional.cross_entropy(model(x){pick}, y).backward()
"""


@pytest.mark.parametrize(
    ("output", "pick", "expected"),
    [
        ("x.softmax(1)", "", ["MLB020"]),
        ("x, x.softmax(1)", "[1]", ["MLB020"]),
        ("x, x.softmax(1)", "[0]", []),
        ("x.softmax(1) if self.task == 'classes' else x", "", ["MLB020"]),
        ("x.softmax(1) if x.sum() > 0 else x", "", []),
        ("x if self.training else x.softmax(1)", "", []),
    ],
)
def test_checks_and_stacks_of_layers_have_no_say_in_the_last_activation(output, pick, expected):
    files = {"nets.py": clean(BLOCKS).format(output=output)}
    assert codes(lint(clean(WRAPPED).format(pick=pick), files=files)) == expected
