"""What a long run leaves out of other files, what it still finds, and what it leaves to the collector."""

import gc

from helpers.linting import codes_and_limits

from flake8_mlbugs.core.run import functions
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.session import Session

HEADER = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\nfrom parts import *\n"
PADDING = "a = 0\n" * 1100
UNCLEARED = """
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for x, y in loader:
    out, extras = model(x)
    for extra in enumerate(zip(extras, y)):
        pass
    F.cross_entropy(out, y).backward()
    optimizer.step()
"""
FILLER = "    b = 0\n" * 120
PARTS = f"""
import torch
from torch import nn
def fetch(what):
{FILLER}
def scaled(x):
{FILLER}    return torch.relu(x)
def shifted(x):
{FILLER}    return torch.relu(x)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(8, 2)
    def forward(self, x):
{FILLER.replace("    ", "        ")}        return self.head(x), [x]
"""


def check(source):
    return codes_and_limits(HEADER + source, files={"parts.py": PARTS})


def runs_of(name, source, monkeypatch):
    run_body, names = functions._run_body, []
    with monkeypatch.context() as patch:
        patch.setattr(functions, "_run_body", lambda *args: (names.append(args[1].name), run_body(*args))[1])
        check(source)
    return names.count(name)


def test_code_without_ml_is_gone_through_once_unless_it_is_given_some(monkeypatch):
    assert runs_of("fetch", PADDING + "a = fetch(url)\n" * 3, monkeypatch) == 1
    assert runs_of("fetch", "a = fetch(url)\n" * 3, monkeypatch) == 3
    assert runs_of("fetch", PADDING + "a = fetch(nn.Linear(2, 2))\n" * 3, monkeypatch) == 3
    assert runs_of("scaled", PADDING + "a = scaled(url)\n" * 3, monkeypatch) == 3


def test_leaving_it_out_is_no_gap():
    assert check(PADDING + "a = fetch(url)\n" * 9 + "model = Net()" + UNCLEARED) == (["MLB001"], [])


def test_all_the_repeats_before_a_loop_are_one_gap():
    codes, gaps = check(PADDING * 2 + "a = scaled(x)\na = shifted(x)\n" * 9 + "model = Net()" + UNCLEARED)
    assert codes == ["MLB001"]
    assert len(gaps) == 1
    assert gaps[0].startswith("`scaled` and any later repeats")


def test_the_result_of_a_pass_that_is_left_out_does_not_hold_the_network():
    codes, gaps = check(PADDING * 5 + "model = Net()\n" + "a = model(x)\n" * 4 + UNCLEARED)
    assert gaps
    assert "MLB001" in codes


def test_most_of_a_run_is_freed_without_the_collector(monkeypatch, tmp_path):
    session, source = Session(), PARTS + "model = Net()\n" + "a = torch.relu(model(x)[0])\n" * 8

    def garbage():
        gc.collect()
        gc.disable()
        try:
            session.check_source(source, str(tmp_path / "main.py"))
            return gc.collect()
        finally:
            gc.enable()

    garbage()
    left = garbage()
    monkeypatch.setattr(Program, "dispose", lambda self: None)
    assert left < garbage() / 2
