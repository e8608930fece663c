"""A bug that another module shows by itself is its own. Checks share that answer while it holds."""

import pytest
from helpers import codes, write_project

from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.session import Session
from flake8_mlbugs.settings import Settings

SOFT = "from torch import nn\ndef build():\n    return nn.Sequential(nn.Linear(4, 2), nn.Softmax(dim=1))\n"
PLAIN = "from torch import nn\ndef build():\n    return nn.Linear(4, 2)\n"
CALLER = "import torch\nfrom engine import score\nfrom soft import build\nscore(build(), x, y)\n"
PROJECT = {
    "engine.py": (
        "from torch import nn\ndef score(net, x, y):\n    return nn.CrossEntropyLoss()(net(x), y)\n"
        "def demo(x, y):\n    from default import build\n    return score(build(), x, y)\n"
    ),
    "default.py": SOFT,
    "soft.py": SOFT,
    "one.py": CALLER,
    "two.py": CALLER,
}


@pytest.fixture
def runs_of_engine(monkeypatch):
    runs, again = [], Program.again

    def counting(self, other=None, **options):
        runs.extend([other.checked.path] if other and other.checked.path.endswith("engine.py") else [])
        return again(self, other, **options)

    monkeypatch.setattr(Program, "again", counting)
    return runs


@pytest.mark.parametrize(("first", "runs"), [("one.py", 1), ("engine.py", 0)])
def test_the_module_is_run_alone_only_once(tmp_path, runs_of_engine, first, runs):
    root, session = write_project(tmp_path, PROJECT), Session(settings=Settings(raise_errors=True))
    session.check(str(root / first))
    checked = session.check(str(root / "two.py"))
    assert codes(checked.findings) == []
    assert len(runs_of_engine) == runs
    assert str(root / "default.py") in checked.reads.files


@pytest.mark.parametrize("first", ["one.py", "engine.py"])
def test_the_answer_ends_with_a_file_that_only_the_module_reads(tmp_path, first):
    root, session = write_project(tmp_path, PROJECT), Session(settings=Settings(raise_errors=True))
    session.check(str(root / first))
    before = session.check(str(root / "two.py"))
    session.workspace.open(str(root / "default.py"), PLAIN)
    assert not session.is_current(before.reads)
    assert codes(session.check(str(root / "two.py")).findings) == ["MLB020"]
