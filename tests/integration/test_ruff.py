"""Living beside the real Ruff: its comments, its JSON, its cells and its excludes."""

import json
import subprocess
import sys

import pytest
from helpers import write_project
from helpers.command import BUG_LINE, LOOP, NEVER_CLEARED, SET_UP, check_json, markdown_cell, mlbugs, notebook
from helpers.fixtures import REPOSITORY


def ruff(*arguments, cwd):
    command = [sys.executable, "-m", "ruff", "check", "--no-cache", *arguments]
    run = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert run.returncode in (0, 1), run.stderr
    return run.stdout


def shape(value):
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    return shape(value[0]) if isinstance(value, list) else None


@pytest.mark.parametrize("comment", ["# noqa: MLB001", "# ruff: ignore[MLB001]"])
def test_external_keeps_ruff_from_deleting_our_comments(tmp_path, comment):
    source = NEVER_CLEARED.replace(BUG_LINE, f"{BUG_LINE}  {comment}")
    table = '[tool.ruff.lint]\nselect = ["RUF100", "RUF102"]\n'
    root = write_project(tmp_path, {"loop.py": source, "pyproject.toml": table + 'external = ["MLB"]'})
    ruff("--fix", cwd=root)
    assert (root / "loop.py").read_text() == source
    assert check_json(cwd=root) == []

    (root / "pyproject.toml").write_text(table)
    ruff("--fix", cwd=root)
    assert [item["code"] for item in check_json(cwd=root)] == ["MLB001"]


@pytest.mark.parametrize("options", [["json"], ["json", "--statistics"], ["gitlab"]], ids=" ".join)
def test_our_json_has_ruffs_keys_at_every_depth(tmp_path, options):
    root = write_project(tmp_path, {"loop.py": "import os\n" + NEVER_CLEARED})
    theirs = json.loads(ruff("--isolated", "--select=F401", "--output-format", *options, cwd=root))
    added = {"guess": None, "preview": None} if options == ["json"] else {}
    assert shape(mlbugs("check", "--output-format", *options, cwd=root).json()) == shape(theirs) | added


def test_a_place_in_a_notebook_is_given_as_ruff_gives_it(tmp_path):
    loop = "%matplotlib inline\n" + LOOP.replace(BUG_LINE, f"'é'; {BUG_LINE}")
    root = write_project(tmp_path, {"n.ipynb": notebook(markdown_cell("Hi"), SET_UP, loop)})
    [ours] = check_json(cwd=root)
    # With the set-up gone, Ruff reports an undefined name where our finding starts.
    (root / "n.ipynb").write_bytes(notebook(markdown_cell("Hi"), "pass", loop))
    found = json.loads(ruff("--isolated", "--select=F821", "--output-format=json", cwd=root))
    [theirs] = [item for item in found if "`optimizer`" in item["message"]]
    fields = ("filename", "cell", "location", "noqa_row")
    assert [ours[field] for field in fields] == [theirs[field] for field in fields]


def test_the_sample_of_suppression_comments_is_true_to_ruff(tmp_path):
    source = (REPOSITORY / "tests/data/suppressions.txt").read_text().replace("CODE", "F821")
    root = write_project(tmp_path, {"sample.py": source})
    found = json.loads(ruff("--isolated", "--select=F821", "--output-format=json", cwd=root))
    expected = [row for row, line in enumerate(source.split("\n"), 1) if "reported" in line]
    assert [item["location"]["row"] for item in found] == expected


@pytest.mark.parametrize(
    "pattern", ["old", "old/", "./src/old", "src/*.py", "**/a.py", "src/**/*.{py,ipynb}", "[ab].py"]
)
def test_ruffs_excludes_skip_the_same_files(tmp_path, pattern):
    files = dict.fromkeys(["a.py", "c.py", "old/a.py", "src/a.py", "src/n.ipynb", "src/old/b.py"], "")
    root = write_project(
        tmp_path, {**files, "pyproject.toml": f"[tool.ruff]\nextend-exclude = ['{pattern}']"}
    )
    theirs = [line for line in ruff("--show-files", cwd=root).splitlines() if not line.endswith(".toml")]
    assert len(theirs) < len(files)
    assert [str(root / name) for name in mlbugs("check", "--show-files", cwd=root).out.splitlines()] == theirs
