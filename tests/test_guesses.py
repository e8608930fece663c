"""A finding that rests on a name says so, and is at most a warning."""

import ast
import json
from pathlib import Path

import pytest
from helpers import lint
from helpers.command import NEVER_CLEARED, check_json, mlbugs

import flake8_mlbugs
from flake8_mlbugs import Task, check_source, grade_source
from flake8_mlbugs.findings import Level

BY_NAME = """\
import torch.nn.functional as F

def loss_of(logits, y):
    return F.binary_cross_entropy(logits, y)
"""
BY_FLOW = """\
import torch.nn.functional as F
from torch import nn

logits = nn.Linear(4, 1)(x)
loss = F.binary_cross_entropy(logits, y)
"""


def test_a_finding_that_needs_a_name_is_a_warning_that_names_it():
    [found] = check_source(BY_NAME, isolated=True)
    assert (found.code, found.severity, found.guess) == ("MLB022", "warning", True)
    assert found.message.endswith("(a guess from the name `logits`)")
    assert lint(BY_NAME.replace("logits", "z")) == []


def test_the_same_name_takes_nothing_from_a_proof():
    [found] = check_source(BY_FLOW, isolated=True)
    assert (found.code, found.severity, found.guess) == ("MLB022", "error", False)
    assert "guess" not in found.message


def test_a_guess_and_a_proof_of_one_rule_are_told_apart_in_one_file():
    assert [(each.level, each.guess) for each in lint(BY_FLOW + BY_NAME)] == [
        (Level.ERROR, False),
        (Level.WARNING, True),
    ]


def test_names_speak_again_in_the_next_check():
    assert lint(BY_NAME)[0].message == lint(BY_NAME)[0].message


def test_no_plain_cache_keeps_answering_while_names_are_hidden():
    def reads_names(function):
        called = (ast.unparse(each.func) for each in ast.walk(function) if isinstance(each, ast.Call))
        return any(each.removeprefix("hints.") in ("words", "named") for each in called)

    cached = [
        function
        for path in Path(flake8_mlbugs.__file__).parent.rglob("*.py")
        if "cache" in (text := path.read_text(encoding="utf-8"))
        for function in ast.walk(ast.parse(text))
        if isinstance(function, ast.FunctionDef)
        and any(ast.unparse(each).partition("(")[0].endswith("cache") for each in function.decorator_list)
    ]
    assert cached
    assert [each.name for each in cached if reads_names(each)] == [], "use hints.remembered"


def test_json_marks_each_finding(tmp_path):
    (tmp_path / "a.py").write_text(BY_FLOW + BY_NAME)
    found = [(each["severity"], each["guess"]) for each in check_json(cwd=tmp_path)]
    assert found == [("error", False), ("warning", True)]


def test_a_guess_fails_no_grade():
    guessed = grade_source(BY_NAME, Task())
    assert guessed.passed and guessed.findings
    assert not grade_source(BY_FLOW, Task()).passed


def test_a_baseline_from_when_it_was_an_error_still_accepts_a_guess(tmp_path):
    (tmp_path / "a.py").write_text(BY_NAME)
    entry = {"path": "a.py", "code": "MLB022", "scope": "loss_of", "line": BY_NAME.splitlines()[-1].strip()}
    (tmp_path / "base.json").write_text(json.dumps({"version": 1, "findings": [entry]}))
    assert mlbugs("check", cwd=tmp_path).status == 1
    assert mlbugs("check", "--baseline", "base.json", cwd=tmp_path).status == 0


@pytest.mark.parametrize("command", ["check", "review"])
@pytest.mark.parametrize(
    ("source", "level", "status"),
    [
        (BY_NAME, "error", 0),
        (BY_NAME, "warning", 1),
        (BY_NAME, "any", 1),
        (NEVER_CLEARED, "error", 1),
        (NEVER_CLEARED, "warning", 1),
        ("import torch\n" + "x = 1\n" * 400_000, "error", 1),
    ],
    ids=range(6),
)
def test_fail_on_gates_the_exit_status_and_hides_nothing(tmp_path, command, source, level, status):
    (tmp_path / "a.py").write_text(source)
    run = mlbugs(command, "--fail-on", level, cwd=tmp_path)
    assert (run.status, run.out) == (status, mlbugs(command, cwd=tmp_path).out)


def test_advice_fails_only_at_any(tmp_path):
    (tmp_path / "a.py").write_text(NEVER_CLEARED)
    assert mlbugs("check", "--select=MLB8", cwd=tmp_path).status == 1
    assert mlbugs("check", "--select=MLB8", "--fail-on=warning", cwd=tmp_path).status == 0


def test_the_option_overrules_the_setting(tmp_path):
    (tmp_path / "a.py").write_text(BY_NAME)
    (tmp_path / "pyproject.toml").write_text('[tool.mlbugs]\nfail-on = "error"\n')
    assert mlbugs("check", cwd=tmp_path).status == 0
    assert mlbugs("check", "--fail-on=warning", cwd=tmp_path).status == 1


@pytest.mark.parametrize("value", ['"errors"', "true", '["error"]'])
def test_a_bad_setting_lists_the_choices(tmp_path, value):
    (tmp_path / "pyproject.toml").write_text(f"[tool.mlbugs]\nfail-on = {value}\n")
    run = mlbugs("check", cwd=tmp_path)
    assert run.status == 2
    assert "fail-on must be one of 'any', 'warning', 'error'" in run.err
