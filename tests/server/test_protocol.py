"""`mlbugs server` over real standard streams. One process serves all of these tests."""

import pytest
from helpers import write_project
from helpers.command import BUG_ROW, CORRECT, LOOP, NEVER_CLEARED, SET_UP, SOFTMAX_PROJECT, check_json, mlbugs
from helpers.editor import Editor, edited_by, position_of

from benchmarks.editor.client import PUBLISH, span
from flake8_mlbugs import check_paths

BUG = [("MLB001", BUG_ROW)]
FIX_ALL = "mlbugs: Apply all safe fixes"
SUPPRESS = "MLB001: Suppress on this line"
SAFE = """\
import keras
metric = keras.metrics.Mean()
for epoch in range(3):
    for batch in batches:
        metric.update_state(keras.ops.mean(batch))
    print(metric.result())
    metric.reset_states()
"""
AGENT = """\
import torch
class Agent:
    def __init__(self):
        self.net = torch.nn.Linear(4, 1)
        self.optimizer = torch.optim.Adam(self.net.parameters())
    def update(self, batch):
        self.net(batch).sum().backward()
        self.optimizer.step()
"""
SHAPED = """\
import torch
x = torch.zeros(8, 4)
def halves(t):
    return t[:, :2], t[:, 2:]
a, b = halves(x)
vague = torch.load("a")
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Editor(tmp_path_factory.mktemp("root")) as editor:
        yield editor


@pytest.fixture
def editor(running):
    yield running
    assert not running.said("window/logMessage")
    running.configure(shapeHints=True, delayMs=0)
    running.start_over()


@pytest.fixture
def root(tmp_path):
    return write_project(tmp_path, {**SOFTMAX_PROJECT, "loop.py": NEVER_CLEARED})


def test_a_finding_and_its_trail_are_those_of_the_command(editor, root):
    [shown], [printed] = editor.findings(editor.show(root / "train.py")), check_json("train.py", cwd=root)
    start, end = printed["location"], printed["end_location"]
    assert shown["range"] == span(start["row"] - 1, start["column"] - 1, end["row"] - 1, end["column"] - 1)
    assert (shown["code"], shown["message"], shown["severity"]) == ("MLB020", printed["message"], 1)
    trail = shown["relatedInformation"]
    [checked] = check_paths(root / "train.py")
    assert [each["message"] for each in trail] == [each.message for each in checked.evidence]
    assert trail[0]["location"] == {"uri": (root / "net.py").as_uri(), "range": span(8, 15, 8, 41)}


def test_findings_follow_the_typing_and_go_with_the_file(editor, root):
    uri = editor.show(root / "loop.py", CORRECT)
    assert editor.marks(uri) == []
    editor.edit(uri, "", span(BUG_ROW, 0, BUG_ROW + 1, 0))
    assert editor.marks(uri) == BUG
    editor.close(uri)
    assert editor.marks(uri) == []


def test_an_unsaved_model_counts_until_it_is_closed(editor, root):
    train, net = editor.show(root / "train.py"), editor.show(root / "net.py")
    assert editor.marks(train) == [("MLB020", 5)]
    editor.edit(net, (root / "net.py").read_text().replace(".softmax(dim=1)", ""))
    assert editor.marks(train) == []
    assert editor.said("workspace/inlayHint/refresh")
    editor.close(net)
    assert editor.marks(train) == [("MLB020", 5)]


def test_a_saved_config_updates_the_script(editor, root):
    script = (
        "import hydra, torch\n"
        "@hydra.main(config_path='.', config_name='run')\n"
        "def main(cfg):\n"
        "    model = hydra.utils.instantiate(cfg.model)\n"
        "    torch.nn.functional.cross_entropy(model(x), y)\n"
    )
    uri = editor.show(root / "run.py", script)
    assert editor.marks(uri) == []
    editor.write(root / "run.yaml", "model:\n  _target_: net.Net\n")
    assert editor.marks(uri) == [("MLB020", 5)]
    editor.write(root / "run.yaml", "model:\n  _target_: torch.nn.Identity\n")
    assert editor.marks(uri) == []


def test_a_new_caller_on_disk_is_found(editor, root):
    editor.write(root / "agent.py", AGENT)
    assert editor.marks(uri := editor.show(root / "agent.py")) == [("MLB001", 8)]
    loop = "for batch in batches:\n    agent.optimizer.zero_grad()\n    agent.update(batch)\n"
    editor.write(root / "run.py", f"from agent import Agent\nagent = Agent()\n{loop}")
    assert editor.marks(uri) == []


@pytest.mark.parametrize("setting", ['ignore = ["MLB001"]', 'exclude = ["loop.py"]', 'baseline = "old.json"'])
def test_a_changed_setting_updates_the_open_files(editor, root, setting):
    mlbugs("check", "--write-baseline=old.json", "loop.py", cwd=root)
    uri = editor.show(root / "loop.py")
    assert editor.marks(uri) == BUG
    editor.write(root / "pyproject.toml", f"[tool.mlbugs]\n{setting}\n")
    assert editor.marks(uri) == []


def test_bad_settings_give_one_message_and_no_clean_file(editor, root):
    editor.write(root / "pyproject.toml", "[tool.mlbugs]\nignor = []\n")
    uri, _ = editor.show(root / "loop.py"), editor.show(root / "train.py")
    editor.edit(uri, NEVER_CLEARED)
    [notice], [message] = editor.findings(uri), editor.said("window/showMessage")
    assert "was not checked" in notice["message"]
    assert "did you mean 'ignore'" in message["message"]
    assert editor.hover(uri, position_of(NEVER_CLEARED, "model")) is None
    editor.write(root / "pyproject.toml", "")
    assert editor.marks(uri) == BUG


@pytest.mark.parametrize("settings", [{"shapeHint": True}, {"shapeHints": "no"}, {"delayMs": -1}])
def test_bad_editor_settings_are_named_and_change_nothing(editor, root, settings):
    editor.configure(**settings)
    [message] = editor.said("window/showMessage")
    assert next(iter(settings)) in message["message"]
    assert editor.hints(editor.show(root / "a.py", SHAPED))


def test_what_is_not_the_users_python_is_left_alone(editor, root):
    assert editor.marks(editor.show(root / "lib/site-packages/loop.py", NEVER_CLEARED)) == []
    editor.open(uri := (root / "a.yaml").as_uri(), "a: [", "yaml")
    editor.settle()
    assert uri not in editor.diagnostics


def test_a_file_with_no_name(editor):
    editor.open("untitled:Untitled-1", NEVER_CLEARED)
    [shown] = editor.findings("untitled:Untitled-1")
    assert {each["location"]["uri"] for each in shown["relatedInformation"]} == {"untitled:Untitled-1"}


def test_half_typed_code_keeps_its_findings_in_their_place(editor, root):
    uri = editor.show(root / "loop.py")
    editor.edit(uri, "def f(\n\n", span(2, 0, 2, 0))
    assert editor.marks(uri) == [("MLB001", BUG_ROW + 2)]
    assert editor.actions(uri, BUG_ROW + 2) == {}
    editor.notify("textDocument/didSave", textDocument={"uri": uri})
    assert [code for code, _ in editor.marks(uri)] == ["MLB001", "MLB902"]
    editor.edit(uri, "", span(BUG_ROW + 1, 0, BUG_ROW + 2, 0))
    assert editor.marks(uri) == []


def test_a_half_typed_model_keeps_the_findings_of_its_users(editor, root):
    train, net = editor.show(root / "train.py"), editor.show(root / "net.py")
    editor.edit(net, "class (\n", span(0, 0, 0, 0))
    [shown] = editor.findings(train)
    assert shown["relatedInformation"][0]["location"]["range"]["start"]["line"] == 9


def test_a_file_that_never_parsed_says_so(editor, root):
    assert editor.marks(editor.show(root / "a.py", "x = 1\ndef f(:\n")) == [("MLB902", 2)]


def test_only_the_last_of_a_burst_of_edits_is_checked(editor, root):
    uri = editor.show(root / "loop.py", CORRECT)
    editor.settle()
    editor.configure(delayMs=10_000)
    for _ in range(20):
        editor.edit(uri, NEVER_CLEARED)
    editor.configure(delayMs=0)
    editor.edit(uri, CORRECT)
    assert [(each["version"], each["diagnostics"]) for each in editor.said(PUBLISH)] == [(1, []), (22, [])]


def test_positions_count_utf_16_and_only_real_line_ends(editor, root):
    text = "\ufeff# \x0c \u2028 \x85\r\n" + NEVER_CLEARED.replace("    optimizer.", "    '😀é'; optimizer.")
    uri = editor.show(root / "a b é.py", text)
    editor.edit(uri, "😀", span(BUG_ROW, 7, BUG_ROW, 8))
    text = text.replace("😀é", "😀😀")
    [shown] = editor.findings(uri)
    assert shown["range"]["start"] == position_of(text, "optimizer.step")
    assert edited_by(editor.actions(uri, BUG_ROW + 1)[SUPPRESS], {uri: text}) == {
        uri: text.replace("step()", "step()  # noqa: MLB001")
    }


@pytest.mark.parametrize("head", ["", "# coding: latin-1\n"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_fix_is_that_of_the_command_and_says_that_it_changes_results(editor, root, head, end):
    text = f"{head}{NEVER_CLEARED}# é".replace("\n", end)
    uri, encoding = editor.show(root / "a.py", text), "latin-1" if head else "utf-8"
    fix, suppress = editor.actions(uri, BUG_ROW + bool(head)).values()
    assert fix["title"].endswith(" (changes results)")
    assert (fix["isPreferred"], fix["diagnostics"], suppress["title"]) == (
        False,
        editor.findings(uri),
        SUPPRESS,
    )
    fixed = mlbugs("check", "--fix", "--unsafe-fixes", "-", stdin=text.encode(encoding), cwd=root)
    assert edited_by(fix, {uri: text}) == {uri: fixed.raw.decode(encoding)} != {uri: text}
    assert editor.actions(uri, 2) == {}


def test_fix_all_applies_the_safe_fixes_alone(editor, root):
    uri = editor.show(root / "a.py", text := SAFE + NEVER_CLEARED)
    [(title, action)] = editor.actions(uri, only="source.fixAll").items()
    assert (title, edited_by(action, {uri: text})) == (FIX_ALL, {uri: text.replace("states", "state")})
    safe = next(iter(editor.actions(uri, 7, only="quickfix").values()))
    assert (safe["title"], safe["isPreferred"]) == ("MLB209: Call reset_state", True)


def test_shapes_are_hints_that_can_be_switched_off(editor, root):
    uri = editor.show(root / "a.py", SHAPED)
    hints = [(2, 1, ": [8, 4]"), (4, 29, "-> ([8, 2], [8, 2])"), (5, 1, ": [8, 2]"), (5, 4, ": [8, 2]")]
    assert editor.hints(uri) == hints
    editor.edit(uri, "\n" + SHAPED.replace("halves(x)", "halves("))
    assert editor.hints(uri) == [(row + 1, column, label) for row, column, label in hints[:2]]
    editor.configure(shapeHints=False)
    assert editor.hints(uri) == []
    assert editor.said("workspace/inlayHint/refresh")


def test_hover_on_a_value_a_finding_and_a_code(editor, root):
    text = SHAPED + NEVER_CLEARED + "# noqa: MLB020 ruff: ignore[sigmoid-twice] MLB999\n"
    uri = editor.show(root / "a.py", text)
    assert editor.hover(uri, position_of(text, "t[:, 2")) == "```text\nt\n  shape  [8, 4]\n```"
    assert "(MLB001)" in editor.hover(uri, position_of(text, "step()"))
    summary = mlbugs("rule", "MLB020", "--output-format=json", cwd=root).json()["summary"]
    assert summary in editor.hover(uri, position_of(text, "MLB02|0"))
    assert "(MLB023)" in editor.hover(uri, position_of(text, "twice"))
    for nothing in (position_of(text, "MLB999"), position_of(text, "vague"), {"line": 99, "character": 99}):
        assert editor.hover(uri, nothing) is None


def test_bad_messages_do_not_end_the_server(editor, root):
    editor.send(b"{not json")
    editor.notify(
        "textDocument/didChange", textDocument={"uri": "a:b", "version": 2}, contentChanges=[{"text": ""}]
    )
    editor.notify("textDocument/didOpen", textDocument=3)
    with pytest.raises(RuntimeError, match="-32601"):
        editor.request("textDocument/unheardOf")
    assert editor.marks(editor.show(root / "loop.py")) == BUG
    assert editor.said("window/logMessage")
    editor.heard.clear()


class Notebook:
    """A heading, then cells of code."""

    def __init__(self, editor, path, *texts):
        self.editor, self.uri = editor, path.as_uri()
        self.cells = [f"cell:{path.as_posix()}#{number}" for number in range(len(texts) + 1)]
        self.texts = dict(zip(self.cells, ["# Title", *texts], strict=True))
        cells = [{"kind": 2 if number else 1, "document": uri} for number, uri in enumerate(self.cells)]
        editor.notify(
            "notebookDocument/didOpen",
            notebookDocument={
                "uri": self.uri,
                "notebookType": "jupyter-notebook",
                "version": 1,
                "cells": cells,
            },
            cellTextDocuments=[self.item(uri, text) for uri, text in self.texts.items()],
        )

    def item(self, uri, text):
        return {
            "uri": uri,
            "languageId": "markdown" if uri == self.cells[0] else "python",
            "version": 1,
            "text": text,
        }

    def change(self, **cells):
        document = {"uri": self.uri, "version": 2}
        self.editor.notify("notebookDocument/didChange", notebookDocument=document, change={"cells": cells})

    def type(self, uri, text, replaced):
        changes = [{"range": replaced, "text": text}]
        self.change(textContent=[{"document": {"uri": uri, "version": 2}, "changes": changes}])

    def __enter__(self):
        return self

    def __exit__(self, *error):
        cells = [{"uri": uri} for uri in self.cells]
        self.editor.notify(
            "notebookDocument/didClose", notebookDocument={"uri": self.uri}, cellTextDocuments=cells
        )


def test_a_notebook_has_findings_and_fixes_across_its_cells(editor, root):
    with Notebook(editor, root / "n.ipynb", "%pip install torch\n" + SET_UP, LOOP) as notebook:
        _, set_up, loop = notebook.cells
        [shown] = editor.findings(loop)
        assert shown["range"]["start"] == position_of(LOOP, "optimizer.step")
        assert {each["location"]["uri"] for each in shown["relatedInformation"]} == {loop}
        fix, suppress = editor.actions(loop, 4).values()
        assert "    optimizer.zero_grad()\n" in edited_by(fix, notebook.texts)[loop]
        assert edited_by(suppress, notebook.texts)[loop] == LOOP.replace("step()", "step()  # noqa: MLB001")
        assert "train, as built (cell 2 line 5)" in editor.hover(loop, position_of(LOOP, "model"))

        notebook.type(set_up, "if (\n", span(0, 0, 0, 0))
        assert (editor.marks(set_up), editor.marks(loop)) == ([], [("MLB001", 4)])
        notebook.change(structure={"array": {"start": 1, "deleteCount": 1}, "didClose": [{"uri": set_up}]})
        notebook.type(loop, "    optimizer.zero_grad()\n", span(4, 0, 4, 0))
        assert editor.marks(loop) == []


def test_a_trail_leads_to_another_cell(editor, root):
    model = (root / "net.py").read_text()
    with Notebook(editor, root / "n.ipynb", model, "nn.CrossEntropyLoss()(Net()(x), y)") as notebook:
        [shown] = editor.findings(notebook.cells[2])
        assert "cell 2 line 9" in shown["message"]
        assert shown["relatedInformation"][0]["location"] == {
            "uri": notebook.cells[1],
            "range": span(8, 15, 8, 41),
        }


def test_a_new_cell_is_checked_and_is_quiet_while_half_typed(editor, root):
    with Notebook(editor, root / "n.ipynb", SET_UP) as notebook:
        notebook.cells.append(new := notebook.cells[1] + "0")
        array = {"start": 2, "deleteCount": 0, "cells": [{"kind": 2, "document": new}]}
        notebook.change(structure={"array": array, "didOpen": [notebook.item(new, "for x")]})
        assert editor.marks(new) == []
        notebook.type(new, LOOP, span(0, 0, 0, 5))
        assert editor.marks(new) == [("MLB001", 4)]
    assert editor.marks(new) == []


def test_hints_and_fix_all_in_a_notebook(editor, root):
    timed = "%time x = torch.zeros(8, 4)"
    with Notebook(editor, root / "n.ipynb", "import torch\n" + SAFE, SAFE, timed) as notebook:
        _, first, second, third = notebook.cells
        assert editor.hints(third) == [(1, 7, ": [8, 4]")]
        assert "[8, 4]" in editor.hover(third, position_of(timed, "x"))
        [in_cell] = editor.actions(second, only="source.fixAll").values()
        assert edited_by(in_cell, notebook.texts) == notebook.texts | {
            second: SAFE.replace("states", "state")
        }
        [whole] = editor.actions(first, only="notebook.source.fixAll").values()
        assert "reset_states" not in "".join(edited_by(whole, notebook.texts).values())
