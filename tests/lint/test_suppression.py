"""Suppression comments. The integration tier holds the sample of Ruff's comments against Ruff itself."""

import pytest
from helpers import run_flake8, write_project
from helpers.command import BUG_LINE, LOOP, NEVER_CLEARED, SET_UP, notebook, reported
from helpers.fixtures import REPOSITORY

from flake8_mlbugs.files.document import apply_edits
from flake8_mlbugs.findings import Finding, Level, Location
from flake8_mlbugs.lint.suppression import Suppressions, noqa_edit


def trailing(comment):
    return NEVER_CLEARED.replace(BUG_LINE, f"{BUG_LINE}  {comment}")


SILENCED = [
    trailing("# noqa"),
    trailing("#noqa"),
    trailing("# noqa :  MLB001"),
    trailing("# NOQA:MLB001"),
    trailing("# noqa: E501, MLB001 on purpose"),
    trailing("# noqa: MLB0"),
    trailing("# noqa: MLB"),
    trailing("; \\\n  pass  # noqa: MLB001"),
    trailing("; '''\n'''  # noqa: MLB001"),
    trailing("# ruff: ignore[MLB001]"),
    "# flake8: noqa\n" + NEVER_CLEARED,
    "# flake8: noqa: MLB001\n" + NEVER_CLEARED,
    "# ruff: noqa\n" + NEVER_CLEARED,
    "# ruff: noqa: E501, MLB001\n" + NEVER_CLEARED,
    NEVER_CLEARED + "# ruff: file-ignore[MLB001]\n",
    f"{SET_UP}# ruff: disable[MLB001]\n{LOOP}# ruff: enable[MLB001]\n",
]
REPORTED = [
    trailing("# noqa: MLB020"),
    trailing("# flake8: noqa"),
    trailing("; f(\n)  # noqa"),
    trailing("# ruff: ignore[MLB0]"),
    "# noqa\n" + NEVER_CLEARED,
    "# ruff: noqa: E501\n" + NEVER_CLEARED,
    "'''\n# ruff: file-ignore[MLB001]\n'''\n" + NEVER_CLEARED,
    f"# ruff: disable[MLB001]\n{SET_UP}# ruff: enable[MLB001]\n{LOOP}",
]


def test_the_command_and_flake8_honour_the_same_comments(tmp_path):
    silenced = {f"silenced_{number:02}.py": source for number, source in enumerate(SILENCED)}
    shown = {f"reported_{number:02}.py": source for number, source in enumerate(REPORTED)}
    root = write_project(tmp_path, shown | silenced)

    def by_flake8(*options):
        run = run_flake8("--select=MLB", "--format=%(path)s", "-j1", *options, cwd=root)
        return [path.removeprefix("./") for path in run.stdout.split()]

    assert [path for path, _ in reported(cwd=root)] == by_flake8() == list(shown)
    everything = [*shown, *silenced]
    assert (
        [path for path, _ in reported("--ignore-noqa", cwd=root)] == by_flake8("--disable-noqa") == everything
    )


@pytest.mark.parametrize("rule", ["MLB001", "its-name"])
def test_the_reach_of_ruffs_comments(rule):
    source = (REPOSITORY / "tests/data/suppressions.txt").read_text().replace("CODE", rule)
    comments = Suppressions(source)
    for row, line in enumerate(source.split("\n"), 1):
        if "silenced" in line or "reported" in line:
            finding = Finding("MLB001", "its-name", "", Level.ERROR, Location("a.py", row, 1, row, 2))
            assert comments.silence(finding) == ("silenced" in line), f"line {row}: {line}"


@pytest.mark.parametrize(
    "source",
    [
        "# flake8: noqa: E501\n" + NEVER_CLEARED,
        "'''\n# flake8: noqa\n'''\n" + NEVER_CLEARED,
        trailing("# noqa:  E501"),
        trailing("# noqa : E501"),
        trailing("# noqa: line too long"),
        trailing("# noqa:"),
        trailing("; '# noqa'"),
    ],
)
def test_the_command_reports_what_only_flake8_takes_for_a_blanket_noqa(tmp_path, source):
    assert reported(cwd=write_project(tmp_path, {"a.py": source})) == [("a.py", "MLB001")]


def test_comments_work_in_notebooks(tmp_path):
    files = {
        "line.ipynb": notebook("%pip install torch", trailing("# noqa: MLB001")),
        "file.ipynb": notebook("# ruff: file-ignore[MLB001]", SET_UP, LOOP),
        "none.ipynb": notebook(SET_UP, LOOP),
    }
    assert reported(cwd=write_project(tmp_path, files)) == [("none.ipynb", "MLB001")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f(x)  ", "f(x)  # noqa: MLB001"),
        ("f('# noqa')  # why", "f('# noqa')  # why  # noqa: MLB001"),
        ("f(x)  # noqa: E501,MLB020 why", "f(x)  # noqa: E501,MLB020, MLB001 why"),
        ("f(x)  # noqa: too long", "f(x)  # noqa: MLB001  # noqa: too long"),
        ("f(\n    x)", "f(  # noqa: MLB001\n    x)"),
        ("f('''\n''')", "f('''\n''')  # noqa: MLB001"),
        ("y = f(x) + \\\n    1", "y = f(x) + \\\n    1  # noqa: MLB001"),
    ],
)
def test_a_written_noqa_silences_its_line(before, after):
    source = f"# noqa: E1\n{before}"
    edited = apply_edits(source, [noqa_edit(source, 2, "MLB001")])
    assert edited == f"# noqa: E1\n{after}"
    assert Suppressions(edited).silence(Finding("MLB001", "", "", Level.ERROR, Location("", 2, 1, 2, 1)))
