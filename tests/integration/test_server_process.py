"""What needs a server process of its own: its life, its faults, and editors that can do less."""

import shutil
import signal
import sys

import pytest
from helpers import write_project
from helpers.command import BUG_ROW, CORRECT, NEVER_CLEARED, SOFTMAX_PROJECT
from helpers.editor import Editor, position_of
from helpers.fixtures import FIXTURES

from benchmarks.editor.client import PUBLISH
from flake8_mlbugs import check_paths

BUG = [("MLB001", BUG_ROW)]
RIGGED = """
import os, sys, time
from flake8_mlbugs.cli.main import run
from flake8_mlbugs.session import Session

check = Session.check_document

def rigged(self, document):
    print("a stray line")
    if "# fail" in document.source:
        raise KeyError("rigged")
    if "# hold" in document.source:
        open(document.path + ".started", "w").close()
        while not os.path.exists(document.path + ".go"):
            time.sleep(0.01)
    return check(self, document)

Session.check_document = rigged
sys.argv[1:] = ["server"]
run()
"""


@pytest.fixture
def rigged(tmp_path):
    with Editor(tmp_path, command=[sys.executable, "-c", RIGGED]) as editor:
        yield editor


def test_an_internal_error_is_shown_and_the_server_goes_on(rigged, tmp_path):
    uri, other = rigged.show(tmp_path / "a.py", "# fail"), rigged.show(tmp_path / "b.py", NEVER_CLEARED)
    assert (rigged.marks(uri), rigged.marks(other)) == ([("MLB900", 1)], BUG)
    assert "KeyError: 'rigged'" in rigged.said("window/logMessage")[0]["message"]
    assert rigged.hover(uri, {"line": 0, "character": 0}) is None
    rigged.edit(uri, NEVER_CLEARED)
    assert rigged.marks(uri) == BUG


def test_a_check_that_an_edit_overtakes_is_never_published(rigged, tmp_path):
    uri = rigged.show(tmp_path / "a.py", NEVER_CLEARED + "# hold")

    def round_trip():
        assert rigged.hover("untitled:nothing", {"line": 0, "character": 0}) is None

    while not (tmp_path / "a.py.started").exists():
        round_trip()
    rigged.edit(uri, CORRECT)
    round_trip()
    (tmp_path / "a.py.go").touch()
    assert [(each["version"], each["diagnostics"]) for each in rigged.said(PUBLISH)] == [(2, [])]


def test_a_plain_editor_has_the_disk_watched_for_it_and_its_own_encoding(tmp_path):
    root = write_project(tmp_path, SOFTMAX_PROJECT)
    text = (root / "train.py").read_text().replace("loss =", "é =")
    with Editor(root, {"general": {"positionEncodings": ["utf-8"]}}) as editor:
        [shown] = editor.findings(uri := editor.show(root / "train.py", text))
        assert shown["range"]["start"]["character"] == position_of(text, "nn.Cross")["character"] + 1
        [action] = [each for title, each in editor.actions(uri, 5).items() if "Suppress" in title]
        assert list(action["edit"]["changes"]) == [uri]
        (root / "net.py").write_text((root / "net.py").read_text().replace(".softmax(dim=1)", ""))
        editor.wait_for(lambda message: message["method"] == PUBLISH)
        assert editor.diagnostics[uri] == []


@pytest.mark.parametrize(
    ("ending", "status"), [("shutdown", 0), ("exit", 1), ("hang up", 1), ("signal", -15)]
)
def test_it_ends_with_its_editor(tmp_path, capfd, ending, status):
    with Editor(tmp_path) as editor:
        editor.show(tmp_path / "a.py", NEVER_CLEARED)
        if ending == "shutdown":
            editor.request("shutdown")
        if ending == "hang up":
            editor.process.stdin.close()
        elif ending == "signal":
            editor.process.send_signal(signal.SIGTERM)
        else:
            editor.send({"method": "exit"})
        assert editor.process.wait(60) == status
    assert capfd.readouterr().err == ""


def test_the_editor_agrees_with_the_command_on_each_rule(tmp_path):
    """One fixture of each rule, with a hover on each hint, and the actions of each finding."""
    copy = shutil.copytree(FIXTURES, tmp_path / "fixtures")  # this repository excludes its own
    chosen = [max(folder.glob("*.py"), default=None) for folder in sorted(copy.glob("*/*"))]
    paths = [path for path in chosen if path]
    expected = {path: [] for path in paths}
    for one in check_paths(paths):
        expected[copy / one.span.path].append((one.code, one.span.row, one.message))
    assert sum(map(bool, expected.values())) > 20
    with Editor(tmp_path) as editor:
        for path in paths:
            shown = editor.findings(uri := editor.show(path))
            found = [(each["code"], each["range"]["start"]["line"] + 1, each["message"]) for each in shown]
            assert found == expected[path]
            for row, column, label in editor.hints(uri):
                hover = editor.hover(uri, {"line": row - 1, "character": column - 1})
                assert not label.startswith(": [") or "shape" in hover
            for code, row, _ in found[:1]:
                assert f"{code}: Suppress on this line" in editor.actions(uri, row)
            editor.close(uri)
        assert not editor.said("window/logMessage")
