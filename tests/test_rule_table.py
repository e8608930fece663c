"""A rule is imported only for a run that has one of its ingredients, and loses nothing by that."""

import runpy
import subprocess
import sys

import pytest
from helpers.fixtures import REPOSITORY, programs
from helpers.variants import as_written, judge, sample, trees_of

from flake8_mlbugs.rules import Listed

LOADED = """
import sys
from flake8_mlbugs.session import Session
Session().check_source("import torch\\ntorch.sigmoid(x)", "a.py")
print(*sys.modules)
"""


def test_the_table_is_current():
    generator = runpy.run_path(str(REPOSITORY / "scripts/generate_rule_table.py"))
    written = generator["TABLE"].read_text(encoding="utf-8")
    assert written == generator["table"](), "run `python scripts/generate_rule_table.py`"


@pytest.mark.parametrize("program", sample(programs(), 40), ids=lambda program: program.label)
def test_running_every_rule_changes_nothing(program, monkeypatch):
    expected = as_written(program)
    monkeypatch.setattr(Listed, "has_work", lambda self, met: True)
    assert judge(program, trees_of(program)) == expected


def test_a_rule_without_ingredients_is_not_imported(tmp_path):
    modules = subprocess.check_output([sys.executable, "-c", LOADED], cwd=tmp_path, text=True).split()
    assert "flake8_mlbugs.rules.losses.sigmoid_twice" in modules
    assert "flake8_mlbugs.rules.optimizer.stale_optimizer" not in modules
