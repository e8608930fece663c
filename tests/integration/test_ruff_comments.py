"""`--add-noqa` and MLB904 edit a comment as Ruff's `--add-noqa` and RUF100 do."""

import subprocess
import sys

import pytest
from helpers.command import BUG_LINE, NEVER_CLEARED, mlbugs

RUFF = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select=F821,F841"]
ADDED = ["", "  ", "  # why", "  # noqa: E501", "  # type: ignore"]
REMOVED = [
    "  # noqa: {used}",
    "  # noqa: {unused} why",
    "  # noqa: {unused}  # why",
    "  # why  # noqa: {unused}",
    "  # noqa: {unused}, {used}, {used} why",
    "  # ruff: ignore[{unused}] why",
    "  # ruff: ignore[{unused}, {used}] why",
    "\n# ruff: noqa: {unused}\n# ruff: file-ignore[{unused}]",
    "\n# ruff: disable[{unused}]\nx = 1\n# ruff: enable[{unused}]",
]


@pytest.mark.parametrize(
    ("comment", "option"),
    [
        *((comment, option) for comment in ADDED for option in ("--add-noqa", "--add-noqa=old code")),
        *((comment, "--fix-only") for comment in REMOVED),
    ],
)
def test_both_write_the_same(tmp_path, comment, option):
    theirs, ours = tmp_path / "theirs.py", tmp_path / "ours.py"
    theirs.write_text("missing" + comment.format(used="F821", unused="F841") + "\n")
    ours.write_text(NEVER_CLEARED.rstrip() + comment.format(used="MLB001", unused="MLB020") + "\n")
    unused = ["--extend-select=RUF100"] if option == "--fix-only" else []
    subprocess.run([*RUFF, *unused, option, theirs], check=True, capture_output=True)
    assert mlbugs("check", "--extend-select=MLB904", option, ours, cwd=tmp_path).status == 0
    expected = theirs.read_text().removeprefix("missing").replace("F821", "MLB001")
    assert ours.read_text().partition(BUG_LINE)[2] == expected
