"""Baselines: only new findings are reported, by the command and by the plugin."""

import json
import textwrap

import pytest
from helpers import run_flake8, write_project
from helpers.command import (
    BUG_LINE,
    BUG_ROW,
    CORRECT,
    LOOP,
    NEVER_CLEARED,
    SET_UP,
    check_json,
    mlbugs,
    notebook,
    reported,
)
from helpers.fixtures import REPOSITORY

VERSION_1 = REPOSITORY / "tests/data/baseline-v1.json"
IMPORTS, _, BODY = NEVER_CLEARED.partition("\n\n")
TRAINER = f"{IMPORTS}\nclass Trainer:\n    def fit(self, batches):\n{textwrap.indent(BODY, ' ' * 8)}"


def function(name):
    return f"\ndef {name}(batches):\n{textwrap.indent(BODY, '    ')}"


@pytest.fixture
def project(tmp_path):
    root = write_project(tmp_path, {"old/loop.py": NEVER_CLEARED, "trainer.py": TRAINER})
    (root / "known.json").write_bytes(VERSION_1.read_bytes())
    return root


def new(project, *arguments):
    return reported("--baseline", "known.json", *arguments, cwd=project)


def record(project, *arguments):
    run = mlbugs("check", "--write-baseline", "known.json", *arguments, cwd=project)
    assert run.status == 0, run
    return [entry["path"] for entry in json.loads((project / "known.json").read_text())["findings"]]


def test_the_stored_version_1_file_is_read_and_is_what_gets_written(project):
    assert len(reported(cwd=project)) == 2
    assert new(project) == []
    (project / "known.json").unlink()
    record(project, "trainer.py", "old")
    assert (project / "known.json").read_bytes() == VERSION_1.read_bytes()


def test_it_survives_moved_lines_comments_and_reformatting(project):
    moved = NEVER_CLEARED.replace(BUG_LINE, f"{BUG_LINE.replace('(', '( ')}  # later").replace("    ", "\t")
    (project / "old/loop.py").write_bytes(("# header\n\n" + moved).replace("\n", "\r\n").encode())
    (project / "trainer.py").write_text(TRAINER.replace("Trainer", "Renamed"))
    assert new(project) == []


def test_a_copy_of_a_known_bug_is_new_and_is_the_one_reported(project):
    (project / "trainer.py").write_text(IMPORTS + function("second"))
    record(project)
    (project / "trainer.py").write_text(IMPORTS + function("first") + function("second"))
    (project / "again.py").write_text(NEVER_CLEARED)
    items = check_json("--baseline", "known.json", cwd=project)
    assert [item["location"]["row"] for item in items] == [BUG_ROW, BUG_ROW]


def test_paths_start_at_the_baseline_wherever_the_command_runs(project):
    assert reported("--baseline", "../known.json", cwd=project / "old") == []
    (project / "pyproject.toml").write_text('[tool.mlbugs]\nbaseline = "known.json"\n')
    assert reported(cwd=project / "old") == []
    assert reported("--no-baseline", cwd=project / "old") == [("loop.py", "MLB001")]
    assert record(project) == ["old/loop.py", "trainer.py"]


def test_writing_for_some_files_keeps_the_others(project):
    (project / "trainer.py").write_text(CORRECT)
    assert record(project, "trainer.py") == ["old/loop.py"]
    (project / "old/loop.py").unlink()
    assert record(project, "trainer.py") == []


def test_writing_for_some_rules_keeps_the_others(project):
    record(project, "--select", "MLB820")
    assert new(project, "--extend-select", "MLB820") == []
    record(project)
    assert new(project, "--extend-select", "MLB820") == []


def test_notebooks_and_broken_source_can_be_recorded(project):
    (project / "n.ipynb").write_bytes(notebook(SET_UP, "def (", LOOP))
    (project / "legacy.py").write_text("print 'old'\n")
    record(project)
    (project / "n.ipynb").write_bytes(notebook("x = 1", SET_UP, "def (", LOOP, "class ("))
    assert new(project) == [("n.ipynb", "MLB902")]


def test_a_missing_file_is_reported_instead_of_recorded(project):
    run = mlbugs("check", "--write-baseline", "known.json", "gone.py", cwd=project)
    assert run.status == 1
    assert "MLB902" in run.out
    assert (project / "known.json").read_bytes() == VERSION_1.read_bytes()


def test_known_findings_are_not_fixed(project):
    assert mlbugs("check", "--fix", "--unsafe-fixes", "--baseline", "known.json", cwd=project).status == 0
    assert (project / "trainer.py").read_text() == TRAINER


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("<<<<<<< HEAD\n", "not valid JSON"),
        ("[]", "no integer 'version'"),
        ('{"version": 2}', "has version 2"),
        ('{"version": 1}', "no list of 'findings'"),
        (
            '{"version": 1, "findings": [{"path": "a.py"}]}',
            "finding 1 of the baseline has no text under 'code'",
        ),
    ],
)
def test_a_bad_baseline_is_an_error_and_is_never_overwritten(project, content, reason):
    (project / "known.json").write_text(content)
    for option in ("--baseline", "--write-baseline"):
        run = mlbugs("check", option, "known.json", cwd=project)
        assert run.status == 2
        assert reason in run.err
    assert (project / "known.json").read_text() == content


def test_the_plugin_reads_it(project):
    (project / "again.py").write_text(NEVER_CLEARED)
    run = run_flake8("--select=MLB", "--format=%(path)s", "--mlb-baseline=known.json", cwd=project)
    assert run.stdout.split() == ["./again.py"]
    run = run_flake8("--mlb-baseline=gone.json", cwd=project)
    assert run.returncode == 2
    assert run.stderr.endswith("No such file or directory; make it with `mlbugs check --write-baseline`\n")
