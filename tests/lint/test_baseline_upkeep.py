"""A baseline that has fallen behind: stale entries and renamed files. And a review against one."""

import json

import pytest
from helpers import run_flake8, write_project
from helpers.command import CORRECT, LOOP, NEVER_CLEARED, SET_UP, mlbugs, notebook, reported
from helpers.fixtures import REPOSITORY

UNRELATED = """\
import torch

net = torch.nn.Conv2d(3, 8, 3)
optimizer = torch.optim.Adam(net.parameters())
for images in loader:
    net(images).mean().backward()
    optimizer.step()
"""


@pytest.fixture
def project(tmp_path):
    files = {
        "pyproject.toml": "[tool.mlbugs]\nbaseline = 'known.json'",
        "old/loop.py": NEVER_CLEARED,
        "n.ipynb": notebook(UNRELATED),
    }
    root = write_project(tmp_path, files)
    write(root)
    return root


def write(project, *arguments):
    assert mlbugs("check", "--write-baseline", "known.json", *arguments, cwd=project).status == 0
    return [entry["path"] for entry in json.loads((project / "known.json").read_text())["findings"]]


def notes(project, *arguments):
    run = mlbugs("check", *arguments, cwd=project)
    assert run.status == 0
    return run.err


def test_stale_entries_are_noted_until_the_baseline_is_written(project):
    assert notes(project) == ""
    (project / "old/loop.py").write_text(CORRECT)
    (project / "n.ipynb").unlink()
    assert "known.json has 2 stale entries, for findings that are gone (n.ipynb, old/loop.py)" in notes(
        project
    )
    assert "1 stale entry" in notes(project, "old")
    assert notes(project, "--quiet") == ""
    assert write(project) == []
    assert notes(project) == ""


def test_an_entry_that_was_not_looked_for_is_not_stale(project):
    assert notes(project, "--ignore", "MLB001") == ""
    (project / "old/loop.py").write_text("def (")
    assert notes(project, "--exit-zero") == ""


def test_a_renamed_file_keeps_its_entries_though_it_is_edited(project):
    (project / "old/loop.py").unlink()
    (project / "fit.py").write_text(f"# moved\n{NEVER_CLEARED}print('done')\n", newline="\r\n")
    (project / "n.ipynb").rename(project / "old/m.ipynb")
    assert "2 renamed files (n.ipynb is now old/m.ipynb, old/loop.py is now fit.py)" in notes(project)
    assert reported("fit.py", cwd=project) == []
    assert run_flake8("--select=MLB", cwd=project).stdout == ""
    assert write(project, "fit.py") == ["fit.py", "old/m.ipynb"]
    assert notes(project) == ""


def test_a_renamed_file_has_one_heir_whichever_files_are_checked(project):
    (project / "old/loop.py").rename(project / "loop.py")
    (project / "copy.py").write_text(NEVER_CLEARED)
    assert reported(cwd=project) == reported("copy.py", cwd=project) == [("copy.py", "MLB001")]


def test_a_deleted_file_hides_no_bug_of_another_with_the_same_line(project):
    (project / "old/loop.py").unlink()
    (project / "loop.py").write_text(UNRELATED)
    assert reported(cwd=project) == [("loop.py", "MLB001")]


@pytest.mark.parametrize(("name", "new"), [("loop.py", []), ("other.py", [("other.py", "MLB001")])])
def test_with_no_sketch_the_entry_must_tell_the_file(project, name, new):
    (project / "known.json").write_bytes((REPOSITORY / "tests/data/baseline-v1.json").read_bytes())
    (project / "n.ipynb").write_bytes(notebook(SET_UP, LOOP.replace("optimizer.step()", "pass")))
    (project / "old/loop.py").rename(project / name)
    assert reported(name, cwd=project) == new


def test_a_review_leaves_out_what_the_named_baseline_knows(project):
    def review(*arguments):
        run = mlbugs("review", "--output-format=json", *arguments, cwd=project)
        return run.status, run.json()

    write(project, "--extend-select=MLB8")
    status, whole = review()
    assert (status, whole["in_baseline"]) == (1, 0)
    status, rest = review("--baseline", "known.json")
    assert status == 0
    assert {each["code"] for each in rest["findings"]} <= {"MLB823", "MLB824", "MLB826"}
    assert rest["in_baseline"] == len(whole["findings"]) - len(rest["findings"]) >= 2
    assert rest["checklist"] == whole["checklist"]
    assert mlbugs("review", "--baseline", "missing.json", cwd=project).status == 2
