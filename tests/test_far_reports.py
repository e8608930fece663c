"""A report that lies in another file is shown by default only where the checked file surely leads to it."""

import pytest
from helpers.linting import codes, lint
from helpers.projects import write_project

from flake8_mlbugs.session import Session

MAIN = """
import sys
import torch
from torch import nn
from scoring import score

net = nn.Sequential(nn.Linear(8, 4), nn.{last})
score(net(torch.randn(16, 8)), torch.zeros(16, dtype=torch.long), sys.argv[1])
"""
ALWAYS = """
import torch.nn.functional as F

def score(outputs, labels, kind):
    return F.cross_entropy(outputs, labels)
"""
ON_A_BRANCH = ALWAYS.replace("    return", "    if kind == 'classes':\n        return")
SQUASHED = MAIN.format(last="Sigmoid()")


def test_a_call_that_always_leads_there_is_reported():
    assert codes(lint(SQUASHED, files={"scoring.py": ALWAYS})) == ["MLB029"]


def test_one_that_hangs_on_a_setting_is_a_gap(tmp_path):
    root = write_project(tmp_path, {"main.py": SQUASHED, "scoring.py": ON_A_BRANCH})
    checked = Session().check(str(root / "main.py"))
    assert not checked.findings
    (gap,) = (each for each in checked.gaps if "preview" in each.reason)
    assert (gap.location.row, gap.held_back) == (5, ("MLB029",))


@pytest.mark.parametrize("options", [{"preview": True}, {"select": ["MLB029"]}])
def test_a_preview_shows_it(options):
    assert codes(lint(SQUASHED, files={"scoring.py": ON_A_BRANCH}, **options)) == ["MLB029"]


def test_a_rule_that_has_proved_itself_there_needs_no_preview():
    source = MAIN.format(last="Softmax(dim=1)")
    assert codes(lint(source, files={"scoring.py": ON_A_BRANCH})) == ["MLB020"]


STARTS = """
import sys
import jax
from worlds import start

key = jax.random.key(0)
print(start(sys.argv[1], key, key))
"""
ONE_WORLD = """
import jax

def start(name, place_key, wind_key):
    return jax.random.normal(place_key, (2,)) + jax.random.normal(wind_key, (2,))
"""


def test_a_reused_key_is_not_reported_for_one_branch_of_a_factory():
    one_of_many = ONE_WORLD.replace("    return", "    if name == 'lake':\n        return")
    assert codes(lint(STARTS, files={"worlds.py": ONE_WORLD})) == ["MLB104"]
    assert codes(lint(STARTS, files={"worlds.py": one_of_many})) == []
