"""`mlbugs check`: exit status, options, standard input and files that cannot be checked."""

import os
import re

import pytest
from helpers import write_project
from helpers.command import (
    BUG_ROW,
    CORRECT,
    NEVER_CLEARED,
    SOFTMAX_PROJECT,
    check_json,
    mlbugs,
    notebook,
    reported,
)
from helpers.fixtures import REPOSITORY

from flake8_mlbugs.files import reading
from flake8_mlbugs.source.modules import MAX_SOURCE_CHARS

BOTH = [("loop.py", "MLB001"), ("train.py", "MLB020")]


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path, {"loop.py": NEVER_CLEARED, "good.py": CORRECT, **SOFTMAX_PROJECT})


def test_exit_status(project):
    assert mlbugs("check", "good.py", cwd=project)[:2] == (0, b"All checks passed!\n")
    assert mlbugs("check", cwd=project).status == 1
    assert mlbugs("check", "--exit-zero", cwd=project).status == 0
    assert mlbugs("check", "--exit-zero", "--select=MLB999", cwd=project).status == 2


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], BOTH),
        (["--select", "MLB"], BOTH),
        (["--select", "MLB02"], BOTH[1:]),
        (["--select", "MLB001,MLB020"], BOTH),
        (["--select", "MLB001", "--select", "MLB020"], BOTH),
        (["--select", "MLB001", "--extend-select", "MLB020"], BOTH),
        (["--ignore", "MLB001"], BOTH[1:]),
        (["--ignore", "MLB0", "--extend-select", "MLB001"], BOTH[:1]),
        (["--exclude", "loop.py"], BOTH[1:]),
        (["train.py", "--ignore", "MLB040", "loop.py"], BOTH),
        (["--", "loop.py"], BOTH[:1]),
    ],
)
def test_selection(project, arguments, expected):
    assert reported(*arguments, cwd=project) == expected


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "required: COMMAND"),
        (["chek"], "invalid choice"),
        (["check", "--select", "MBL001"], "did you mean 'MLB001'?"),
        (["check", "--ignore", "mlb020"], "did you mean 'MLB020'?"),
        (["check", "--select", ""], "expected at least one rule"),
        (["check", "-j", "-1"], "expected a number of processes"),
        (["check", "--output-format", "xml"], "invalid choice"),
        (["check", "-", "loop.py"], "standard input cannot be checked together"),
        (["check", "--write-baseline", "b.json", "--fix"], "cannot be combined"),
        (["check", "--statistics", "--output-format", "sarif"], "--statistics cannot be written as sarif"),
        (["check", "-o", "loop.py"], "would replace loop.py"),
        (["check", "-o", "loop.py/report.txt"], "the report cannot be written"),
        (["check", "-o", "."], "expected the name of a file"),
        (["check", "-o", ""], "expected the name of a file"),
        (["review", "gone"], "no such folder"),
        (["shapes", "."], "it is a folder"),
    ],
)
def test_bad_usage_is_status_2_with_the_reason(project, arguments, complaint):
    run = mlbugs(*arguments, cwd=project)
    assert (run.status, run.out) == (2, "")
    assert complaint in run.err


def test_statistics(project):
    (project / "again.py").write_text(NEVER_CLEARED)
    lines = mlbugs("check", "--statistics", cwd=project).out.splitlines()
    assert [line.split()[:2] for line in lines[:3]] == [["2", "MLB001"], ["1", "MLB020"], ["Found", "3"]]
    first = check_json("--statistics", "--unsafe-fixes", cwd=project)[0]
    assert (first["code"], first["count"], first["fixable"], first["fixable_count"]) == ("MLB001", 2, True, 2)


def test_output_file_and_quiet(project):
    run = mlbugs("check", "-q", "--output-format=concise", "-o", "out/report.txt", cwd=project)
    assert run == (1, b"", "")
    assert [line.split(":")[0] for line in (project / "out/report.txt").read_text().splitlines()] == [
        "loop.py",
        "train.py",
    ]


def test_stdin_is_checked_as_the_named_file(project):
    unsaved = (project / "train.py").read_bytes()
    assert reported("--stdin-filename", "good.py", cwd=project, stdin=unsaved) == [("good.py", "MLB020")]
    assert reported("-", cwd=project, stdin=NEVER_CLEARED.encode()) == [("-", "MLB001")]
    [item] = check_json("--stdin-filename", "n.ipynb", "-", cwd=project, stdin=notebook(NEVER_CLEARED))
    assert item["cell"] == 1


def test_a_run_that_finds_no_file_says_so(tmp_path):
    run = mlbugs("check", cwd=tmp_path)
    assert run.status == 0
    assert "no Python files or notebooks found" in run.err


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"def broken(:\n", "not valid Python"),
        (b"import torch\nprint 'old'\n", "Missing parentheses"),
        (b"x = 1\0\n", "null bytes"),
        (b"x = 1\n\ny = '\xe9'\n", "line 3 is not valid utf-8"),
        (b"# caf\xe9\n", "line 1 is not valid utf-8"),
        (b"# coding: klingon\n", "unknown encoding"),
        (b"# coding: hex\n", "cannot decode"),
        (b"\xef\xbb\xbf# coding: latin-1\n", "encoding problem"),
        ("x = 1\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_an_invalid_file_is_one_finding_and_the_run_goes_on(project, content, reason):
    (project / "bad.py").write_bytes(content)
    bad, loop = check_json("bad.py", "loop.py", cwd=project)
    assert (bad["code"], loop["code"]) == ("MLB902", "MLB001")
    assert reason in bad["message"]


def test_missing_and_special_files(project):
    os.mkfifo(project / "pipe.py")
    gone, loop, pipe = check_json("gone.py", "loop.py", "pipe.py", cwd=project)
    assert (gone["code"], loop["code"], pipe["code"]) == ("MLB902", "MLB001", "MLB902")
    assert "No such file" in gone["message"]
    assert "not a regular file" in pipe["message"]


def test_an_unreadable_file_or_folder(project, monkeypatch):
    def refuse(path, *_):
        raise PermissionError(13, "Permission denied", path)

    (project / "locked").mkdir()
    scandir = os.scandir
    monkeypatch.setattr(
        os, "scandir", lambda path: refuse(path) if path.endswith("locked") else scandir(path)
    )
    monkeypatch.setattr(reading, "open", refuse, raising=False)
    monkeypatch.setattr(os, "listdir", refuse)
    items = check_json("locked", "loop.py", cwd=project)
    assert [item["message"] for item in items] == ["file was not checked: Permission denied"] * 2


def test_only_ignore_hides_a_file_that_was_not_checked(project):
    assert reported("gone.py", "--select=MLB001", cwd=project) == [("gone.py", "MLB902")]
    assert reported("gone.py", "--ignore=MLB902", cwd=project) == []


def test_a_file_past_the_size_limit(project, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 10)
    assert reported("loop.py", cwd=project) == [("loop.py", "MLB901")]


def test_source_past_the_checkers_limit_is_not_parsed(project):
    (project / "long.py").write_text("def (\n" + "#" * MAX_SOURCE_CHARS)
    assert reported("long.py", cwd=project) == [("long.py", "MLB901")]


def test_source_too_deep_to_parse_is_past_a_limit(project):
    (project / "deep.py").write_text("import torch\nx = " + "-" * 20_000 + "torch.ones(1)")
    assert reported("deep.py", cwd=project) == [("deep.py", "MLB901")]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + NEVER_CLEARED.encode(),
        NEVER_CLEARED.replace("\n", "\r\n").encode(),
        NEVER_CLEARED.replace("\n", "\r").encode(),
        NEVER_CLEARED.rstrip().encode(),
        NEVER_CLEARED.replace("torch\n", "torch  # \f \u2028 \x1c\n", 1).encode(),
        NEVER_CLEARED.replace("import torch\n", "# coding: latin-1, café\n", 1)
        .replace("nn\n\n", "nn\nimport torch\n")
        .encode("latin-1"),
        NEVER_CLEARED.replace("    ", "\t").encode(),
        NEVER_CLEARED.replace("model", "modèle").replace("x", "入力").encode(),
    ],
    ids=["bom", "crlf", "cr", "no-final-newline", "odd-separators", "cookie", "tabs", "non-ascii"],
)
def test_spelling_does_not_change_the_findings(project, content):
    (project / "é 变.py").write_bytes(content)
    [item] = check_json("é 变.py", cwd=project)
    assert (item["code"], item["location"]["row"]) == ("MLB001", BUG_ROW)


def test_columns_count_characters(project):
    plain = check_json("train.py", cwd=project)[0]["location"]
    (project / "train.py").write_text((project / "train.py").read_text().replace("loss =", "损失损失 ="))
    assert check_json("train.py", cwd=project)[0]["location"] == plain


def test_every_option_is_documented(tmp_path):
    page = (REPOSITORY / "docs/command-line.md").read_text()
    options = set(re.findall(r"--[a-z][a-z-]+", mlbugs("check", "--help", cwd=tmp_path).out.split("\n\n")[0]))
    assert len(options) > 20
    assert [one for one in options if one not in page and one.replace("no-", "") not in page] == []


@pytest.mark.parametrize("command", ["check", "review"])
def test_a_report_file_never_has_colour(project, monkeypatch, command):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[" in mlbugs(command, cwd=project).out
    mlbugs(command, "-o", "report.txt", cwd=project)
    report = (project / "report.txt").read_text()
    assert "MLB001" in report
    assert "\x1b" not in report


def test_asking_for_a_project_wide_rule_says_where_it_runs(project):
    assert "only `mlbugs review`" in mlbugs("check", "--select", "MLB823", cwd=project).err
    assert mlbugs("check", "--select", "MLB8,MLB820", cwd=project).err == ""
