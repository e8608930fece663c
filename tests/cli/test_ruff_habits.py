"""The options and formats that Ruff's users bring with them."""

import json

import pytest
from helpers import write_project
from helpers.command import (
    BUG_LINE,
    CORRECT,
    LOOP,
    NEVER_CLEARED,
    SET_UP,
    check_json,
    mlbugs,
    notebook,
    reported,
)


@pytest.fixture
def project(tmp_path):
    files = {
        "pyproject.toml": "[tool.mlbugs]\nper-file-ignores = {'a.py' = ['MLB001']}",
        "conf/plain.toml": "per-file-ignores = {'src/b.py' = ['MLB001']}",
        "conf/pyproject.toml": "[tool.mlbugs]\nignore = ['MLB001']",
        "conf/other.toml": "[tool.ruff]",
        "a.py": NEVER_CLEARED,
        "src/b.py": NEVER_CLEARED,
    }
    return write_project(tmp_path, files)


@pytest.mark.parametrize(
    ("options", "files"),
    [
        (["--config", "conf/plain.toml"], ["a.py"]),
        (["--config", "conf/pyproject.toml"], []),
        (["--config", "extend-select = ['MLB001']", "--config", "conf/pyproject.toml"], ["a.py", "src/b.py"]),
        (["--config", "preview = true"], ["src/b.py"]),
        (["--config", "per-file-ignores = {}"], ["a.py", "src/b.py"]),
        (["--isolated", "--config", "exclude = ['src']"], ["a.py"]),
        (["--extend-select=MLB001", "--config", "ignore = ['MLB001']"], ["src/b.py"]),
        (["--per-file-ignores", "src/*:MLB020,MLB001"], ["a.py"]),
        (["--per-file-ignores", "{a,c}.py:MLB001, b.py:gradients-never-cleared"], []),
        (["--extend-per-file-ignores", "!a.py:MLB0"], []),
    ],
)
def test_settings_on_the_command_line(project, options, files):
    assert reported(*options, cwd=project) == [(name, "MLB001") for name in files]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--config", "missing.toml"], "missing.toml cannot be read"),
        (["--config", "conf/other.toml"], "has no [tool.mlbugs]"),
        (["--config", "ignore = MLB001"], "not valid TOML"),
        (["--config", "ignor = []"], "did you mean 'ignore'"),
        (["--config", "conf/plain.toml", "--isolated"], "--isolated"),
        (["--config", "conf/plain.toml", "--config", "conf/pyproject.toml"], "one file"),
        (["--per-file-ignores", "a.py"], "expected PATTERN:RULE"),
        (["--per-file-ignores", "a.py:MLB0001"], "unknown rule"),
        (["--add-noqa", "--fix"], "--add-noqa cannot be combined with --fix"),
        (["--add-noqa=two\nlines"], "one line"),
        (["--fix-only", "--statistics"], "--fix-only cannot be combined with --statistics"),
    ],
)
def test_bad_options_are_named(project, options, message):
    run = mlbugs("check", *options, cwd=project)
    assert run.status == 2
    assert message in run.err


def test_fix_only_fails_only_for_what_was_not_analysed(project):
    run = mlbugs("check", "--fix-only", cwd=project)
    assert (run.status, run.out.splitlines()[0]) == (0, "Fixed 0 problems.")
    assert "MLB001" not in run.out + run.err
    (project / "bad.py").write_text("def (")
    run = mlbugs("check", "--fix-only", "--unsafe-fixes", cwd=project)
    assert (run.status, run.out) == (1, "Fixed 1 problem.\n")
    assert "MLB902" in run.err
    assert "zero_grad" in (project / "src/b.py").read_text()


def test_grouped_and_json_lines(project):
    write_project(
        project, {"n.ipynb": notebook(SET_UP, LOOP), "src/b.py": NEVER_CLEARED * 2, "c.py": CORRECT}
    )
    grouped = mlbugs("check", "--output-format=grouped", cwd=project).out.splitlines()
    starts = ["n.ipynb:", "  cell 2:4:5 ", "", "src/b.py:", "   9:5 ", "  18:5 ", "", "Found 3 problems."]
    assert [line.partition("MLB001")[0] for line in grouped[:8]] == starts
    lines = mlbugs("check", "--output-format=json-lines", cwd=project).out.splitlines()
    assert list(map(json.loads, lines)) == check_json(cwd=project)
    assert mlbugs("check", "--output-format=json-lines", "c.py", cwd=project).out == ""


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "source", [LOOP, LOOP.splitlines(True), ["", *LOOP.partition("    opt")[:1], f"    {BUG_LINE}"]]
)
def test_an_annotation_on_a_notebook_is_on_its_line_of_the_file(tmp_path, source, indent):
    content = json.loads(notebook(SET_UP, ""))
    content["cells"][1]["source"] = source
    text = json.dumps(content, indent=indent).replace("\n", "\r\n")
    line = text.partition(BUG_LINE)[0].count("\n") + 1

    def output(name):
        options = f"--output-format={name}", "--stdin-filename=n.ipynb"
        return mlbugs("check", *options, cwd=tmp_path, stdin=text.encode("utf-8-sig"))

    assert f"n.ipynb,line={line}::" in output("github").out
    assert output("gitlab").json()[0]["location"]["positions"]["begin"]["line"] == line
