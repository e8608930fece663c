"""The IPython extension, in a shell of this process. The shell parses the cells but does not run them."""

import ast
import logging
from unittest import mock

import pytest
from helpers import write_project
from helpers.command import BUG_LINE, LOOP, SET_UP, SOFTMAX_PROJECT
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from flake8_mlbugs.ipython.history import History

IMPORTS, _, MODEL = SET_UP.partition("\n\n")
MENDED = LOOP + "    optimizer.zero_grad()\n"
NET = """\
class Net(nn.Module):
    def forward(self, x):
        return x.softmax(dim=1)
"""
LOSS = "loss = nn.CrossEntropyLoss()(net(x), y)"


class OnlyMagics(ast.NodeTransformer):
    def visit_Module(self, node):
        return ast.Module([each for each in node.body if "get_ipython()" in ast.unparse(each)], [])


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    config = Config({"HistoryManager": {"enabled": False}})
    made = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path_factory.mktemp("ipython")))
    made.ast_transformers.append(OnlyMagics())
    yield made
    made.restore_sys_module_state()
    InteractiveShell.clear_instance()


@pytest.fixture
def run(shell, tmp_path, monkeypatch):
    """Runs a cell, and gives the text that it shows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    del shell.history_manager.input_hist_raw[1:]
    shell.execution_count = 1

    def run(text, cell_id=None, kind="text/plain"):
        with mock.patch.object(shell.display_pub, "publish") as publish:
            assert shell.run_cell(text, store_history=True, cell_id=cell_id).error_in_exec is None
        return "\n".join(call.args[0][kind] for call in publish.call_args_list)

    assert run("%load_ext flake8_mlbugs") == ""
    yield run
    shell.extension_manager.unload_extension("flake8_mlbugs")


def test_a_finding_is_shown_once_with_its_trail(run):
    assert run(SET_UP) == ""
    shown = run(LOOP)
    assert shown.startswith("mlbugs error: MLB001 ")
    assert "  In[3] line 4: optimizer.step()" in shown and "In[3] line 3: loss.backward()" in shown
    assert run("print(loss)") == run(LOOP) == ""
    listed = run("%mlbugs")
    assert "In[5] line 4" in listed and listed.endswith("1 problem found in 3 cells.")


@pytest.mark.parametrize("cell_id", ["loop", None])
def test_a_cell_that_runs_again_replaces_its_earlier_text(run, cell_id):
    run(SET_UP, "set-up")
    assert "MLB001" in run(LOOP, cell_id)
    run("print(loss)", "between")
    assert run(MENDED, cell_id) == ""
    assert "no problems" in run("%mlbugs")
    assert "MLB001" in run(LOOP, cell_id)


def test_an_edit_that_leaves_the_bug_leaves_the_finding(run):
    run(SET_UP), run(LOOP, "loop"), run("print(loss)")
    assert run(LOOP + "    print(1)", "loop") == ""
    assert "In[5] line 4" in run("%mlbugs")


def test_ids_keep_equal_cells_apart_and_an_emptied_cell_is_gone(run):
    run(SET_UP, "a")
    assert "MLB001" in run(LOOP, "b")
    run(MENDED, "c")
    assert "MLB001" in run("%mlbugs")
    run("# no more", "b")
    assert "no problems" in run("%mlbugs")


def test_the_order_is_that_of_the_runs(run):
    run("from sklearn.preprocessing import StandardScaler")
    run("from sklearn.model_selection import train_test_split")
    run("import pandas as pd\nX = pd.read_csv('a.csv')", "read")
    split = "a, b = train_test_split(X)\nfrom sklearn.svm import SVC\nSVC().fit(a, y).predict(b)"
    assert run(split, "split") == run("X = StandardScaler().fit_transform(X)", "scale") == ""
    assert "MLB050" in run(split, "split")


def test_to_run_the_imports_again_loses_nothing(run):
    for text, cell_id in ((IMPORTS, "a"), (MODEL, "b"), (IMPORTS + "\nimport os", "a")):
        assert run(text, cell_id) == ""
    assert "MLB001" in run(LOOP, "c")


def test_a_mended_class_is_reported_again_only_if_its_old_instance_is_used(run):
    run(IMPORTS), run(NET, "class"), run("net = Net()", "net")
    assert "MLB020" in run(LOSS, "loss")
    assert run(NET.replace(".softmax(dim=1)", ""), "class") == ""
    assert "no problems" in run("%mlbugs")
    assert "In[3] line 3, before it was edited" in run(LOSS, "loss")
    assert run("net = Net()", "net") == run(LOSS, "loss") == ""
    assert "no problems" in run("%mlbugs")


def test_the_history_does_not_grow_with_repeats():
    history = History()
    for number in range(100):
        for cell_id, text in enumerate(
            ["model.train()\nn = n + 1\n" + LOOP, "model.eval()\nprint(model(x))"]
        ):
            history.add(f"{text}\n# {number}", "", f"id {cell_id}")
    assert len(history.runs) <= 4


def test_off_on_reset_and_a_late_load(run):
    run("%mlbugs off")
    assert run(SET_UP) == run(LOOP) == ""
    assert "MLB001" in run("%mlbugs on")
    run("%mlbugs reset")
    assert "no problems found in 0 cells" in run("%mlbugs")
    assert "unknown argument 'of'" in run("%mlbugs of")
    assert "In[4] line 4" in run("%reload_ext flake8_mlbugs")
    assert run(MENDED, "its id") == ""
    assert "no problems" in run("%mlbugs")


def test_a_captured_cell_counts_once_and_one_that_does_not_parse_never_ran(run):
    run(SET_UP)
    assert run("%%capture\n" + LOOP, "loop").count("MLB001") == 1
    assert run("for x in", "loop") == ""
    assert run("%mlbugs").endswith("1 problem found in 2 cells.")


def test_settings_comments_and_the_projects_modules(run, tmp_path, shell):
    write_project(tmp_path, {**SOFTMAX_PROJECT, "pyproject.toml": "[tool.mlbugs]\nall-rules = 3"})
    assert "all-rules must be true or false" in run(SET_UP)
    assert run("x = 1") == ""
    (tmp_path / "pyproject.toml").write_text("[tool.mlbugs.per-file-ignores]\n'quiet.ipynb' = ['MLB020']")
    assert run(LOOP.replace(BUG_LINE, f"{BUG_LINE}  # noqa: MLB001")) == ""
    assert "net.py line 9: return self.out(x).softmax(dim=1)" in run(
        f"from net import Net\nnet = Net()\n{LOSS}"
    )
    with mock.patch.dict(shell.user_ns, __session__="folder/quiet.ipynb"):
        assert "no problems" in run("%mlbugs")


def test_a_finding_in_preview_is_named_until_it_is_shown(run, tmp_path):
    assert run("import torch\ndef head():\n    return torch.nn.Linear(4, 2)(torch.zeros(3, 5))") == ""
    assert "In[2] line 3: a less sure MLB012 is in preview" in run("%mlbugs")
    (tmp_path / "pyproject.toml").write_text("[tool.mlbugs]\npreview = true")
    listed = run("%mlbugs")
    assert "error: MLB012" in listed
    assert "less sure" not in listed


def test_a_gap_is_listed_and_stays_out_of_the_users_log(run, caplog):
    caplog.set_level(logging.INFO)
    assert run(f"import acme\n{SET_UP}{LOOP}    acme.finish(optimizer)") == ""
    assert "training loop was judged only in part" in run("%mlbugs")
    assert not caplog.records


@pytest.mark.parametrize(
    ("kind", "shown"), [("text/html", "&lt;img src=x&gt; \\x1b"), ("text/plain", "> \\x1b")]
)
def test_the_users_text_stays_text(run, kind, shown):
    text = run(SET_UP + LOOP.replace(BUG_LINE, f"{BUG_LINE}  # <img src=x> \x1b[2J"), kind=kind)
    assert shown in text and "\x1b" not in text


def test_a_fault_of_ours_is_told_once_and_fails_no_cell(run):
    with mock.patch.object(History, "leading_to", side_effect=KeyError("oops")):
        assert "internal error (KeyError" in run(SET_UP)
        assert run("x = 1") == ""
    assert "MLB001" in run(LOOP)
