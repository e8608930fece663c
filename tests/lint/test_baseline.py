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

from flake8_mlbugs.source.modules import MAX_SOURCE_CHARS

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


def entries(path):
    return json.loads(path.read_text())["findings"]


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
    written, _, sketches = (project / "known.json").read_bytes().partition(b',\n  "sketches": ')
    assert written + b"\n}\n" == VERSION_1.read_bytes()
    assert list(json.loads(sketches.removesuffix(b"}\n"))) == ["old/loop.py", "trainer.py"]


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


def mended(source):
    return source.replace(BUG_LINE, f"{BUG_LINE}; optimizer.zero_grad()")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (function("fit"), mended(function("fit")) + function("tune")),
        (function("fit"), "\nif x:\n    def fit(): pass\n" + function("tune")),
        (f"\n{BODY}", f"\n{mended(BODY)}{function('tune')}"),
        (function("fit"), function("renamed") + function("tune")),
        (function("fit") + function("tune"), function("tune") + textwrap.indent(BODY, "    ")),
    ],
    ids=["mended", "rewritten", "module", "one entry for one finding", "a known function is no new name"],
)
def test_an_entry_hides_no_bug_of_another_function(project, before, after):
    (project / "trainer.py").write_text(IMPORTS + before)
    record(project)
    (project / "trainer.py").write_text(IMPORTS + after)
    assert new(project) == [("trainer.py", "MLB001")]
    assert run_flake8("--select=MLB", "--mlb-baseline=known.json", cwd=project).stdout.count("MLB001") == 1


def test_code_that_was_not_analysed_is_reported_instead_of_recorded(project):
    (project / "n.ipynb").write_bytes(notebook(SET_UP, "def (", LOOP))
    (project / "legacy.py").write_text("print 'old'\n")
    (project / "huge.py").write_text(NEVER_CLEARED + "#" * MAX_SOURCE_CHARS)
    run = mlbugs("check", "--write-baseline", "known.json", "--output-format=json", cwd=project)
    assert (run.status, run.err) == (1, "Recorded 3 problems in known.json.\n")
    assert [item["code"] for item in run.json()] == ["MLB901", "MLB902", "MLB902"]
    assert "MLB9" not in (project / "known.json").read_text()
    assert new(project) == [("huge.py", "MLB901"), ("legacy.py", "MLB902"), ("n.ipynb", "MLB902")]


@pytest.mark.parametrize(("options", "status"), [([], 1), (["--ignore=MLB9"], 0)])
@pytest.mark.parametrize(
    "damage", [b"<<<<<<< HEAD\n", b"'\xff'\n", b"#" * MAX_SOURCE_CHARS], ids=["syntax", "bytes", "size"]
)
def test_writing_keeps_the_entries_of_a_file_that_was_not_analysed(project, damage, options, status):
    (project / "trainer.py").write_bytes(TRAINER.encode() + damage)
    assert mlbugs("check", "--write-baseline", "known.json", *options, cwd=project).status == status
    assert entries(project / "known.json") == entries(VERSION_1)


def test_writing_keeps_the_entries_of_a_broken_cell(project):
    (project / "n.ipynb").write_bytes(notebook(SET_UP, LOOP))
    record(project)
    (project / "n.ipynb").write_bytes(notebook(SET_UP, LOOP + "def ("))
    assert record(project, "--exit-zero") == ["n.ipynb", "old/loop.py", "trainer.py"]


def test_a_version_1_file_with_an_entry_for_unread_code_opens_whole(project):
    content = json.loads(VERSION_1.read_text())
    content["findings"].insert(0, {"path": "legacy.py", "code": "MLB902", "scope": "", "line": "print 'old'"})
    (project / "known.json").write_text(json.dumps(content))
    (project / "legacy.py").write_text("print 'old'\n")
    assert new(project) == [("legacy.py", "MLB902")]
    record(project, "--exit-zero")
    assert entries(project / "known.json") == content["findings"]
    (project / "legacy.py").write_text("print('new')\n")
    assert record(project) == ["old/loop.py", "trainer.py"]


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
