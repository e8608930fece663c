"""Each rule has a manual page whose examples are true, and fixtures on both sides of its line."""

import ast
import re

import pytest
from helpers import codes, lint
from helpers.fixtures import FIXTURES, folder_of, programs

from flake8_mlbugs.rules import all_rules
from flake8_mlbugs.rules.advice._project import PROJECT_CHECKS

RULES = all_rules()
# The tool's own codes only have a page, and tests/review checks the project-wide rules.
CHECKS = [rule for rule in RULES if rule.family != "tool" and rule.code not in PROJECT_CHECKS]


def each(rules):
    return pytest.mark.parametrize("rule", rules, ids=lambda rule: f"{rule.code}-{folder_of(rule)[1]}")


def sections(rule):
    """The text before the first heading, and {heading: text}."""
    opening, *rest = re.split(r"^## (Example|Fix|When to ignore)$", rule.manual, flags=re.MULTILINE)
    return opening, dict(zip(rest[::2], rest[1::2], strict=True))


def examples(rule, heading):
    text = sections(rule)[1].get(heading, "")
    found = re.findall(r"^```python\n(.*?)^```$", text, flags=re.MULTILINE | re.DOTALL)
    assert found, f"no python fence under '## {heading}'"
    return found


def test_the_advice_family_is_the_codes_that_its_prefix_selects():
    assert all((rule.family == "advice") == rule.code.startswith("MLB8") for rule in RULES)


def test_codes_are_well_formed_and_names_are_unique():
    assert RULES
    assert [rule.code for rule in RULES if not re.fullmatch(r"MLB\d{3}", rule.code)] == []
    assert len({rule.name for rule in RULES}) == len(RULES)


def test_rules_and_fixture_folders_match():
    folders = {path.parts[-2:] for path in FIXTURES.glob("*/*") if path.is_file() or any(path.rglob("*.py"))}
    folders |= {path.parts[-3:-1] for path in FIXTURES.glob("*/*/*.ipynb")}
    assert folders == {folder_of(rule) for rule in CHECKS}


@each(RULES)
def test_manual_says_what_and_why(rule):
    summary, _, why = sections(rule)[0].partition("\n\n")
    assert summary == rule.summary != ""
    assert why.strip()


@each(CHECKS)
def test_manual_has_its_sections_in_order(rule):
    by_heading = sections(rule)[1]
    assert list(by_heading) == ["Example", "Fix", "When to ignore"]
    assert by_heading["When to ignore"].strip()


@each(CHECKS)
def test_manual_example_is_reported(rule):
    for example in examples(rule, "Example"):
        assert rule.code in codes(lint(example, select=[rule.code])), example


@each(CHECKS)
def test_manual_fix_is_silent(rule):
    for fix in examples(rule, "Fix"):
        assert ast.parse(fix).body
        assert lint(fix, select=[rule.code]) == [], fix


@each(CHECKS)
def test_rule_has_a_marked_and_a_correct_fixture(rule):
    marks = [program.expected() for program in programs() if program.folder == folder_of(rule)]
    assert any(code == rule.code for expected in marks for _, _, code in expected), "none is marked"
    assert [] in marks, "none is free of marks"
