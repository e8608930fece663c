"""The precision command shows what changed against its ledger."""

import subprocess
import sys

from helpers import write_project
from helpers.fixtures import REPOSITORY

from benchmarks.precision.ledger import read_ledger
from benchmarks.sources import pinned_sources

SOFTMAX_TWICE = "import torch\nz = torch.nn.CrossEntropyLoss()(torch.randn(8, 3).softmax(1), y)\n"


def test_a_finding_is_added_labelled_and_removed(tmp_path):
    source = write_project(tmp_path / "pytorch+examples", {"a.py": SOFTMAX_TWICE})

    def precision(*arguments):
        options = ["pytorch/examples", "--local", tmp_path, "--ledger", tmp_path / "ledger", *arguments]
        command = [sys.executable, "-m", "benchmarks.precision", *options]
        done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr

    status, output = precision("--update")
    assert status == 1 and f"+ {source / 'a.py'}:2 MLB020" in output

    (ledger,) = (tmp_path / "ledger").iterdir()
    ledger.write_text(ledger.read_text().replace("\t?\t", "\tyes\t"))
    status, output = precision()
    assert status == 2 and "line 2: the verdict must be" in output

    ledger.write_text(ledger.read_text().replace("\tyes\t", "\ttrue\t"))
    status, output = precision()
    assert status == 0 and "| MLB020 | 1 | 0 | 0 | 0 | 0 | 100.0% |" in output

    (source / "a.py").unlink()
    (source / "b.py").write_text("import torch")
    assert precision("--update", "--only=MLB05")[0] == 0
    status, output = precision()
    assert status == 1 and f"- {source / 'a.py'}:2 MLB020 was true" in output


def test_the_ledger_points_at_pinned_sources():
    pinned = {(source.name, source.revision[:12]) for source in pinned_sources()}
    ledger = read_ledger(REPOSITORY / "benchmarks/precision/ledger")
    assert {(place.source, place.revision) for place in ledger} <= pinned
