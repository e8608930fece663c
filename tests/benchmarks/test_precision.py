"""The precision command shows what changed against its ledger."""

import subprocess
import sys

import pytest
from helpers import write_project
from helpers.fixtures import REPOSITORY

from benchmarks.precision.ledger import read_ledger
from benchmarks.sources import pinned_sources, research_sources
from flake8_mlbugs.rules import all_rules

SOFTMAX_TWICE = "import torch\nz = torch.nn.CrossEntropyLoss()(torch.randn(8, 3).softmax(1), y)\n"


@pytest.fixture
def precision(tmp_path):
    def run(*arguments):
        options = ["pytorch/examples", "--local", tmp_path, "--ledger", tmp_path / "ledger", *arguments]
        command = [sys.executable, "-m", "benchmarks.precision", *options]
        done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr

    return run


def test_a_finding_is_added_labelled_and_removed(tmp_path, precision):
    source = write_project(tmp_path / "pytorch+examples", {"a.py": SOFTMAX_TWICE})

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


def test_a_rule_in_preview_is_in_the_ledger_but_not_in_the_total(tmp_path, precision):
    rule = next(each for each in all_rules() if each.preview)
    fixtures = REPOSITORY / "fixtures" / rule.family / rule.name.replace("-", "_")
    buggy = next(path for path in sorted(fixtures.glob("*.py")) if f"expect: {rule.code}" in path.read_text())
    write_project(tmp_path / "pytorch+examples", {"a.py": buggy.read_text()})

    _, output = precision("--update", f"--only={rule.code}")
    assert {place.code for place in read_ledger(tmp_path / "ledger")} == {rule.code}
    assert f"| {rule.code} (preview) |" in output and "| all | 0 | 0 | 0 | 0 | 0 | - |" in output


def test_each_research_repository_is_pinned_once():
    names = [source.name for source in research_sources()]
    assert len(names) == len(set(names)) == 16


def test_the_ledger_points_at_pinned_sources():
    pinned = {(source.name, source.revision[:12]) for source in pinned_sources()}
    ledger = read_ledger(REPOSITORY / "benchmarks/precision/ledger")
    assert {(place.source, place.revision) for place in ledger} <= pinned
