"""A helper in another file serves several kinds of run, and a script need not use them all."""

import pytest
from helpers import codes, write_project

from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import Settings

TWO_WAYS = """
def score(net, criterion, x, y, args):
    out = net(x)
    if args.multilabel:
        return criterion(out, y.float())
    return criterion(out.log_softmax(1), y)
"""
ONE_WAY = "def score(net, criterion, x, y, args):\n    return criterion(net(x), y)\n"
OPTIONAL_LOSS = """
from torch import nn
def score(net, criterion, x, y, args):
    criterion = nn.L1Loss()
    if args.classify:
        criterion = nn.NLLLoss()
    return criterion(net(x), y)
"""
SCRIPT = "from torch import nn\nfrom engine import score\nscore(nn.Linear(4, 2), nn.NLLLoss(), x, y, args)\n"


@pytest.mark.parametrize(("helper", "found"), [(TWO_WAYS, []), (OPTIONAL_LOSS, []), (ONE_WAY, ["MLB024"])])
def test_only_a_way_that_the_script_must_take_is_judged(tmp_path, helper, found):
    root = write_project(tmp_path, {"engine.py": helper, "run.py": SCRIPT})
    checked = Session(settings=Settings(raise_errors=True, preview=True)).check(str(root / "run.py"))
    assert codes(checked.findings) == found
