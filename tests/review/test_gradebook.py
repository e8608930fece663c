"""`mlbugs grade` on many submissions."""

import csv
import io
import json

import pytest
from helpers import write_project
from helpers.command import CORRECT, NEVER_CLEARED, mlbugs, notebook

CLASS = {
    "ann.py": CORRECT,
    "bob/work.py": NEVER_CLEARED,
    "bob/.gitignore": "*",
    "bob/pyproject.toml": "not TOML",
    "bob/.ipynb_checkpoints/old.ipynb": "",
    "bob/env/pyvenv.cfg": "",
    "bob/env/lib.py": "",
    "course.py": "",
    "josé.ipynb": notebook(CORRECT),
    "t.toml": "xp = 7\nprovided-modules = ['course']",
}


@pytest.fixture
def grade(tmp_path):
    write_project(tmp_path, CLASS)
    return lambda *arguments: mlbugs("grade", "--task=t.toml", *arguments, cwd=tmp_path)


def rows(run, **dialect):
    return list(csv.reader(io.StringIO(run.raw.decode("utf-8-sig"), newline=""), **dialect))


def test_a_folder_gives_a_table(grade):
    run = grade(".")
    assert run.status == 1
    assert run.out.splitlines() == [
        "Result      Score      XP  Submission   Failed checks",
        "Passed        100       7  ann.py",
        "Failed         75       0  bob/work.py  ml-bugs",
        "Passed        100       7  josé.ipynb",
        "",
        "3 submissions: 2 passed, 1 failed.",
    ]


def test_a_json_row_is_the_single_grade_with_its_file(grade):
    single = grade("bob/work.py", "--output-format=json").json()
    assert grade("bob", "--output-format=json").json() == [
        {"file": "bob/work.py", "status": "failed", "error": None, **single}
    ]
    assert json.loads(grade("bob/work.py", "--output-format=json-lines").out)["status"] == "failed"


def test_a_file_that_cannot_be_read_stops_no_other(grade):
    run = grade("gone.py", "ann.py", "./ann.py", "--output-format=csv")
    assert (run.status, "gone.py" in run.err) == (2, True)
    assert [row[:4] for row in rows(run)] == [
        ["file", "status", "score", "xp"],
        ["gone.py", "error", "", ""],
        ["ann.py", "passed", "100", "7"],
    ]
    gone, ann = grade("gone.py", "ann.py", "--output-format=json").json()
    assert (list(gone), gone["passed"]) == (list(ann), False)


def test_a_folder_without_submissions_is_an_error(grade, tmp_path):
    (tmp_path / "empty").mkdir()
    run = grade("empty")
    assert (run.status, run.out, "no script or notebook" in run.err) == (2, "", True)


def test_students_text_is_no_formula(grade, tmp_path):
    names = ["=1+1.py", "+1.py", "-1.py", "@SUM(1).py", " =1.py", "a;=1+1;.py", "a,=1.py", "::error::a.py"]
    for name in names:
        (tmp_path / name).write_text("x = 1")
    run = grade(".", "--output-format=csv")
    assert len(rows(run)) == 1 + 3 + len(names)
    assert "'=1+1.py" in [row[0] for row in rows(run)]
    for delimiter in ",;":
        cells = [cell.strip() for row in rows(run, delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "::"))]
