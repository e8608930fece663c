"""Each fix is applied, and the result is run on the real library."""

import ast
import inspect
import runpy
from functools import partial
from pathlib import Path

import pytest
from fix_cases import CASES
from harness import run_offered_fixes
from helpers import lint, lint_project, write_project
from helpers.command import mlbugs
from helpers.fixtures import programs

import flake8_mlbugs
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.lint import unused_suppressions
from flake8_mlbugs.queries.fixes.containers import MODULE_ATTRIBUTES
from flake8_mlbugs.queries.syntax import edits


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.code} {case.name}")
def test_the_fix_mends_the_program(case):
    before, [(fix, after)] = run_offered_fixes(case.source, case.code)
    assert not before.namespace.get("mended")
    assert after["mended"]
    assert fix.safe == case.safe
    if fix.safe:
        assert after["result"] == before.namespace["result"]


def test_every_rule_that_offers_a_fix_has_a_case():
    """A rule that marks its fix as safe needs a case that is."""
    offered = set()
    for program in programs():
        if select := sorted({code for _, _, code in program.expected()}):
            for findings in lint_project(program.files(), select=select).values():
                offered.update((each.code, each.fix.safe) for each in findings if each.fix)
    assert offered
    assert offered - {(case.code, safe) for case in CASES for safe in (False, case.safe)} == set()


def without_the_unused_suppression(folder):
    """MLB904 is found after the rules have run, so its case goes through the command."""
    write_project(folder, {"main.py": 'result = "# noqa: MLB001"  # noqa: MLB001\n'})
    assert mlbugs("check", "--select=MLB904", "--fix", "main.py", cwd=folder).status == 0
    return folder / "main.py"


def test_only_the_unused_comment_is_removed(tmp_path):
    path = without_the_unused_suppression(tmp_path)
    assert path.read_text().count("noqa") == 1
    assert runpy.run_path(str(path))["result"] == "# noqa: MLB001"


def test_every_place_that_builds_a_fix_has_a_case(monkeypatch, tmp_path):
    def noting_the_caller(*args, build=edits.make_fix, **keywords):
        if fix := build(*args, **keywords):
            caller = inspect.currentframe().f_back
            reached.add((Path(caller.f_code.co_filename), caller.f_lineno))
        return fix

    reached, builder = set(), Path(edits.__file__)
    monkeypatch.setattr(edits, "make_fix", noting_the_caller)
    monkeypatch.setattr(unused_suppressions, "Fix", partial(noting_the_caller, build=Fix))
    without_the_unused_suppression(tmp_path)
    for case in CASES:
        lint(case.source, select=[case.code])
    written = {
        (path, node.lineno)
        for path in Path(flake8_mlbugs.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and path != builder
        if ast.unparse(node.func).rpartition(".")[2] in ("make_fix", "Fix")
    }
    assert written == reached


def test_the_keys_that_pytorchs_dicts_refuse():
    from torch import nn

    names = {*dir(nn.ModuleDict()), *dir(nn.ParameterDict())}
    assert {name for name in names if "_" not in name} == MODULE_ATTRIBUTES
