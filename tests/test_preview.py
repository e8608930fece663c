"""A rule in preview is off until it is asked for."""

import json
import runpy
import sys

import pytest
from flake8.main.cli import main as flake8
from helpers import write_project
from helpers.command import CORRECT, mlbugs, reported
from helpers.fixtures import REPOSITORY

from flake8_mlbugs import check_source
from flake8_mlbugs.config.rule_names import codes_by_name
from flake8_mlbugs.domain.events import Step
from flake8_mlbugs.engine import checking
from flake8_mlbugs.findings import Level
from flake8_mlbugs.rules import rules_of
from flake8_mlbugs.rules.base import REGISTERED, Report, rule

CODE = "MLB099"
FOUND = [("a.py", CODE)]


@pytest.fixture
def project(tmp_path, monkeypatch):
    def any_step(program):
        """An optimizer takes a step."""
        return [Report(each.at, "a step") for each in program.events(Step)]

    def forget():
        rules_of.cache_clear()
        checking._enabled_rules.cache_clear()

    any_step.__module__ = "flake8_mlbugs.rules.optimizer.any_step"
    rule(CODE, Level.WARNING, preview=True)(any_step)
    monkeypatch.setitem(codes_by_name(), "any-step", CODE)
    forget()
    yield write_project(tmp_path, {"a.py": CORRECT})
    del REGISTERED[CODE]
    forget()


@pytest.mark.parametrize("options", ["", "--select=MLB", "--select=MLB09", "--select=ALL", "--all-rules"])
def test_no_wider_choice_turns_it_on(project, options):
    assert FOUND[0] not in reported(*options.split(), cwd=project)


@pytest.mark.parametrize("option", ["--preview", f"--select={CODE}", "--extend-select=any-step"])
def test_its_code_or_the_flag_does(project, option):
    assert reported(option, cwd=project) == FOUND


def test_selection_still_applies_in_preview(project):
    assert reported("--preview", f"--ignore={CODE}", cwd=project) == []
    assert reported("--preview", "--select=MLB02", cwd=project) == []


@pytest.mark.parametrize(
    ("setting", "overruled_by"),
    [("preview = true", "--no-preview"), (f'select = ["{CODE}"]', "--select=MLB")],
)
def test_a_setting_does_until_it_is_overruled(project, setting, overruled_by):
    (project / "pyproject.toml").write_text(f"[tool.mlbugs]\n{setting}\n")
    assert reported(cwd=project) == FOUND
    assert reported(overruled_by, cwd=project) == []


@pytest.mark.parametrize(
    ("option", "count"), [("--select=MLB", 0), ("--mlb-preview", 1), (f"--select={CODE}", 1)]
)
def test_flake8(project, capsys, option, count):
    flake8(["--isolated", "-j1", option, str(project / "a.py")])
    assert capsys.readouterr().out.count(f"{CODE} a step") == count


def test_api(project):
    assert check_source(CORRECT, isolated=True) == []
    assert [each.code for each in check_source(CORRECT, isolated=True, preview=True)] == [CODE]


def test_a_baseline_keeps_its_entries_while_it_is_off(project):
    mlbugs("check", "--preview", "--write-baseline=b.json", cwd=project)
    mlbugs("check", "--write-baseline=b.json", cwd=project)
    assert [each["code"] for each in json.loads((project / "b.json").read_text())["findings"]] == [CODE]


def test_a_baseline_keeps_a_default_rules_finding_that_is_in_preview(tmp_path):
    clash = "torch.nn.Linear(4, 2)(torch.zeros(3, 5))"
    write_project(tmp_path, {"a.py": f"import torch\ndef head():\n    return {clash}\n{clash}\n"})
    mlbugs("check", "--preview", "--write-baseline=b.json", cwd=tmp_path)
    written = (tmp_path / "b.json").read_text()
    assert [each["scope"] for each in json.loads(written)["findings"]] == ["", "head"]
    assert "stale" not in mlbugs("check", "--baseline=b.json", cwd=tmp_path).err
    mlbugs("check", "--write-baseline=b.json", cwd=tmp_path)
    assert (tmp_path / "b.json").read_text() == written


def test_the_manual_says_so(project, monkeypatch):
    assert "In preview" in mlbugs("rule", CODE, cwd=project).out
    assert "(preview) An optimizer takes a step." in mlbugs("rule", "--list", cwd=project).out
    assert mlbugs("rule", CODE, "--output-format=json", cwd=project).json()["preview"] is True
    monkeypatch.setattr(sys, "argv", ["generate", "--output", str(project / "docs")])
    with pytest.raises(SystemExit):
        runpy.run_path(str(REPOSITORY / "scripts/generate_rule_docs.py"), run_name="__main__")
    assert "In preview" in (project / f"docs/{CODE}.md").read_text()
    assert "| any-step | warning (preview) |" in (project / "docs/README.md").read_text()
