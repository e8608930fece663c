"""Every fixture gives exactly the findings that it marks, in the words that tests/messages records.

All default rules run on each. `pytest -k RULE_NAME` runs one rule's fixtures. After a change of wording,
`RECORD_MESSAGES=1 pytest tests/test_fixtures.py` rewrites the records: read their diff.
"""

import os

import pytest
from helpers import lint_project
from helpers.fixtures import REPOSITORY, folder_of, programs
from helpers.linting import PROGRAMS

from flake8_mlbugs.rules import all_rules

CODE_OF_FOLDER = {folder_of(rule): rule.code for rule in all_rules()}

MESSAGES = REPOSITORY / "tests" / "messages"


def record_of(program):
    return (MESSAGES / program.label).with_suffix(".txt")


def worded(name, finding):
    trail = "".join(f"    line {step.location.row}: {step.note}\n" for step in finding.evidence)
    return f"{name}:{finding.location.row}: {finding.code} {finding.level.value}: {finding.message}\n{trail}"


@pytest.mark.parametrize("program", programs(), ids=lambda program: program.label)
def test_fixture(program):
    files = program.files()
    assert any(name.endswith(PROGRAMS) for name in files), "a fixture is a script, a notebook or a folder"
    assert not any("# expect" in source for source in files.values()), "write `# expect: MLB001, MLB002`"
    assert program.folder in CODE_OF_FOLDER, "no rule has this family and name"
    verbatim = {name: source.encode() for name, source in files.items()}
    reported = lint_project(verbatim, select=[CODE_OF_FOLDER[program.folder]])
    findings = [(name, finding) for name, findings in reported.items() for finding in findings]
    found = sorted((name, finding.location.row, finding.code) for name, finding in findings)
    shown = "".join(f"\n{name}:{f.location.row}: {f.code} {f.message}" for name, f in findings)
    assert found == program.expected(), f"reported:{shown or ' nothing'}"
    record, wording = record_of(program), "".join(worded(*each) for each in findings)
    if os.environ.get("RECORD_MESSAGES") and wording:
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(wording, encoding="utf-8")
    assert wording == (record.read_text(encoding="utf-8") if wording else "")


def test_every_record_belongs_to_a_fixture_with_findings():
    assert set(MESSAGES.rglob("*.txt")) == {record_of(each) for each in programs() if each.expected()}
