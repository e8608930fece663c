"""`[tool.mlbugs.models]`: what a team says of its own code."""

import re
import sys

import pytest
from helpers import write_project
from helpers.command import CORRECT, LOOP, SET_UP, mlbugs, reported
from helpers.fixtures import REPOSITORY
from helpers.linting import run_flake8

from flake8_mlbugs import Task, UsageError, check_source, explain_paths, grade_source, load_task

HEADING = "[tool.mlbugs.models]\n"
HEAD = SET_UP + "import acme\n"
LOADED = HEAD + "loader = torch.utils.data.DataLoader(rows, shuffle=True)\n"
WATCHED = HEAD + LOOP + "    acme.log.watch(model, optimizer)\n"
WATCH = '"acme.log.watch" = { does = [] }\n'
MANUAL = (REPOSITORY / "docs" / "models.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```toml\n(\[tool[^`]*)```\n\n```python\n([^`]*)```", MANUAL)


def project(root, rows, source, **others):
    return write_project(root, {"pyproject.toml": HEADING + rows, "a.py": source, **others})


def codes(root, rows, source, **others):
    return [code for _, code in reported("a.py", cwd=project(root, rows, source, **others))]


def gaps(root):
    [file] = explain_paths(root / "a.py")
    return [gap for each in file.activities for gap in each.gaps]


def test_the_manual_has_an_example_of_each_kind_of_row():
    assert {re.search(r"= \{ (\w+)", rows)[1] for rows, _ in EXAMPLES} >= {
        "like",
        "does",
        "returns",
        "called",
    }


@pytest.mark.parametrize(("rows", "code"), EXAMPLES, ids=[rows.split('"')[1] for rows, _ in EXAMPLES])
def test_an_example_of_the_manual_is_reported_only_with_its_row(tmp_path, rows, code):
    source = re.search(r"```python\n([^`]*)```", MANUAL)[1] + code
    marked = [(row, line[-6:]) for row, line in enumerate(source.splitlines(), 1) if "# MLB" in line]
    assert check_source(source, write_project(tmp_path, {}) / "a.py") == []
    write_project(tmp_path, {"pyproject.toml": rows})
    assert [(each.span.row, each.code) for each in check_source(source, tmp_path / "a.py")] == marked


def test_the_plugin_and_review_read_the_rows(tmp_path):
    project(tmp_path, WATCH, WATCHED)
    assert "MLB001" in run_flake8("--select=MLB", "a.py", cwd=tmp_path).stdout
    assert "MLB001" in mlbugs("review", cwd=tmp_path).out
    assert reported("--isolated", cwd=tmp_path) == []


def test_a_grade_takes_its_rows_from_the_task_alone(tmp_path):
    project(tmp_path, WATCH, WATCHED, **{"task.toml": "[models]\n" + WATCH})
    assert grade_source(WATCHED, Task(xp=1), path=tmp_path / "a.py").findings == ()
    assert [each.code for each in grade_source(WATCHED, load_task(tmp_path / "task.toml")).findings] == [
        "MLB001"
    ]
    with pytest.raises(UsageError, match=r'\[models\] "a.b": does must be a list'):
        Task(models={"a.b": {"does": 1}})


STEP = "    nn.functional.cross_entropy(model(x), y).backward()\n"
BATCHES = HEAD + "for x, y in batches:\n" + STEP


@pytest.mark.parametrize(
    ("argument", "set_up", "call", "name"),
    [
        ("optimizer", "", "acme.go(model, optimizer)", "acme.go"),
        ("optimizer", "", "acme.go([optimizer])", "acme.go"),
        ("1", "", "acme.go(x, optimizer)", "acme.go"),
        ("solver", "", "acme.go(solver=optimizer)", "acme.go"),
        ("optimizer", "e = acme.Engine(model, optimizer)", "e.go()", "acme.Engine.go"),
        ("optimizer", "e = acme.Engine(model, optimizer)", "e()", "acme.Engine.__call__"),
        ("solver", "e = acme.engine(solver=optimizer)", "e.go()", "acme.engine.go"),
        ("0", "class E(acme.Engine): ...\ne = E()", "e.go(optimizer)", "acme.Engine.go"),
        ("optimizer", "from acme import go as finish", "finish(optimizer)", "acme.go"),
    ],
)
def test_an_action_finds_its_argument(tmp_path, argument, set_up, call, name):
    source = f"{HEAD}{set_up}\nfor x, y in batches:\n{STEP}    {call}\n"
    assert codes(tmp_path, f'"{name}" = {{ does = ["step({argument})"] }}', source) == ["MLB001"]
    assert codes(tmp_path, f'"{name}" = {{ does = ["step({argument})", "clear({argument})"] }}', source) == []
    assert gaps(tmp_path) == []


def test_a_call_without_the_argument_stays_a_gap(tmp_path):
    assert codes(tmp_path, '"acme.log.watch" = { does = ["clear(solver)"] }', WATCHED) == []
    assert [gap.model_row for gap in gaps(tmp_path)] == [None]


def test_what_an_idle_call_is_given_stays_with_its_result(tmp_path):
    source = HEAD + "hooks = acme.Hooks(optimizer)\n" + LOOP + "    hooks.run()\n"
    assert codes(tmp_path, '"acme.Hooks" = { does = [] }', source) == []
    assert codes(tmp_path, '"acme.Hooks.*" = { does = [] }', source) == ["MLB001"]
    longer = '"acme.*" = { does = [] }\n"acme.Hooks.run" = { does = ["clear(optimizer)"] }'
    assert codes(tmp_path, longer, source) == []


def test_modes_are_set_by_rows(tmp_path):
    source = CORRECT.replace("nn.Linear(4, 2)", "nn.Sequential(nn.Linear(4, 2), nn.Dropout())")
    source = "import acme\n" + source.replace("for x, y", "acme.switch(model)\nfor x, y")
    assert codes(tmp_path, '"acme.switch" = { does = ["train(model)"] }', source) == []
    assert codes(tmp_path, '"acme.switch" = { does = ["eval(model)"] }', source) == ["MLB041"]


@pytest.mark.parametrize(
    ("row", "made"),
    [
        ('"acme.make" = { returns = "optimizer", of = "model" }', "acme.make(model)"),
        ('"acme.make" = { returns = "optimizer", of = 0 }', "acme.make(model.parameters())"),
        ('"acme.make" = { returns = "argument", of = "optimizer" }', "acme.make(3, optimizer)"),
        ('"acme.Lion" = { like = "torch.optim.Adam" }', "acme.Lion(model.parameters())"),
        ('"acme.optim" = { like = "torch.optim" }', "acme.optim.SGD(model.parameters())"),
    ],
)
def test_a_made_optimizer_is_known_and_its_own_methods_are_not(tmp_path, row, made):
    source = f"{HEAD}thing = {made}\nfor x, y in batches:\n{STEP}    thing.step()\n"
    assert codes(tmp_path, row, source) == ["MLB001"]
    if "argument" not in row:
        assert codes(tmp_path, row, source + "    thing.reset()\n") == []


FOCAL = "import _kernels\nclass Focal:\n    def __call__(self, x, y):\n        return _kernels.focal(x, y)\n"
OWN = {"team/__init__.py": "from .losses import Focal", "team/losses.py": FOCAL, "other/losses.py": FOCAL}


@pytest.mark.parametrize(
    ("name", "code", "found"),
    [
        ("team.losses.Focal", "from team.losses import Focal", True),
        ("team.losses.Focal", "from team import Focal", True),
        ("team.Focal", "from team.losses import Focal", True),
        ("team.Focal", "import team\nclass Focal(team.Focal): ...", True),
        ("a.Focal", FOCAL, True),
        ("team.losses.Focal", "from other.losses import Focal", False),
    ],
)
def test_a_row_applies_to_the_projects_own_class(tmp_path, name, code, found):
    source = f"{SET_UP}{code}\nFocal()(model(x).softmax(1), y)\n"
    row = f'"{name}" = {{ like = "torch.nn.CrossEntropyLoss" }}'
    assert codes(tmp_path, row, source, **OWN) == ["MLB020"] * found


def test_a_row_stands_in_for_a_function_whose_own_body_is_still_checked(tmp_path):
    body = "def finish(a, b):\n    torch.nn.functional.cross_entropy(a.softmax(1), y)\n    acme.go(b)\n"
    source = BATCHES.replace("for x", body + "for x") + "    finish(1, optimizer)\n"
    assert codes(tmp_path, '"a.finish" = { does = ["step(b)"] }', source) == ["MLB020", "MLB001"]


def test_a_file_is_analysed_for_the_sake_of_a_row(tmp_path):
    rows = (
        '"acme.soft" = { like = "torch.softmax" }\n"acme.ce" = { like = "torch.nn.functional.cross_entropy" }'
    )
    assert codes(tmp_path, rows, "import acme\nacme.ce(acme.soft(x, 1), y)\n") == ["MLB020"]


GAPS = {
    "function": WATCHED,
    "method": HEAD + "hooks = acme.Hooks(optimizer)\n" + LOOP + "    hooks.run()\n",
    "called object": HEAD + "hooks = acme.Hooks(optimizer)\n" + LOOP + "    hooks()\n",
    "constructor": HEAD + LOOP + "    acme.Report(optimizer)\n",
    "result's method": HEAD + "run = acme.start(optimizer)\n" + LOOP + "    run.log.flush()\n",
    "inherited": HEAD + "class H(acme.Hooks): ...\nh = H()\n" + LOOP + "    h.run(optimizer)\n",
    "manager": BATCHES + "    with acme.timer(optimizer):\n        optimizer.step()\n",
    "iterator": HEAD + LOOP.replace("in batches", "in acme.progress(batches, optimizer)"),
    "decorator": HEAD
    + "@acme.timed\ndef go(o):\n    o.step()\n"
    + LOOP.replace("optimizer.step()", "go(optimizer)"),
    "made decorator": HEAD
    + "@acme.retry(3)\ndef go(o):\n    o.step()\n"
    + LOOP.replace("optimizer.step()", "go(optimizer)"),
    "caller": "import torch\ndef go(model, optimizer: torch.optim.SGD, x, y):\n"
    "    torch.nn.functional.cross_entropy(model(x), y).backward()\n    optimizer.step()\n",
    "hidden step": LOADED + "for batch in loader:\n    acme.train_step(model, optimizer, batch)\n",
    "hidden update": LOADED
    + "for x, y in loader:\n    acme.update(model, nn.functional.mse_loss(model(x), y))\n",
    "hidden fit": LOADED + "acme.Runner(model, optimizer, loader).go()\n",
    "recursion": HEAD + "def walk(o):\n    walk(o)\n    return o.step\n" + LOOP + "    walk(optimizer)\n",
}


@pytest.mark.parametrize("kind", GAPS)
def test_the_row_that_explain_prints_closes_its_gap(tmp_path, kind):
    project(tmp_path, "", GAPS[kind])
    assert gaps(tmp_path)
    printed = re.findall(r"^  row: (.*)", mlbugs("explain", cwd=tmp_path).out, re.MULTILINE)
    assert printed == list(dict.fromkeys(gap.model_row for gap in gaps(tmp_path)))
    found = codes(tmp_path, "\n".join(printed), GAPS[kind])
    assert gaps(tmp_path) == []
    assert found == ([] if kind.startswith("hidden") else ["MLB001"])
    assert "match nothing" not in mlbugs("explain", cwd=tmp_path).out


def test_explain_lists_the_rows_that_match_in_no_file(tmp_path):
    project(tmp_path, WATCH + '"acme.log.wach" = { does = [] }', WATCHED, **{"b.py": CORRECT})
    assert 'in the files that were read:\n  "acme.log.wach"\n\n' in mlbugs("explain", cwd=tmp_path).out
    first, _ = mlbugs("explain", "--output-format=json", cwd=tmp_path).json()
    assert (first["matched_rows"], first["unmatched_rows"]) == (["acme.log.watch"], ["acme.log.wach"])


@pytest.mark.parametrize(
    ("row", "says"),
    [
        ('"a.b" = { liek = "torch.relu" }', "did you mean 'like'?"),
        ('"a.b" = { like = "torch.nn.CrossEntropyLos" }', "did you mean 'torch.nn.CrossEntropyLoss'?"),
        ('"a.b" = { like = 3 }', "like must be a dotted name"),
        ('"a.b" = { like = "torch.relu", does = [] }', "like takes no other key"),
        ('"a.b" = "torch.relu"', "a row is a table"),
        ('"a.b" = {}', "a row is a table"),
        ("a.b = { does = [] }", "in quotes"),
        ("a = { does = [] }", 'write "a.*"'),
        ('"a/b.py" = { does = [] }', "dotted as in an import"),
        ('"a.*" = { does = ["step(0)"] }', "takes only does = []"),
        ('"a.b" = { does = "step(optimizer)" }', "does must be a list"),
        ('"a.b" = { does = ["step"] }', "a verb and one argument"),
        ('"a.b" = { does = ["stepp(optimizer)"] }', "did you mean 'step'?"),
        ('"a.b" = { returns = "scheduler" }', "go together"),
        ('"a.b" = { returns = "scheduler", of = -1 }', "a position from 0"),
        ('"a.b" = { returns = ["loss"], of = 0 }', "returns must be one of"),
        ('"a.b" = { called = "each_batch" }', "did you mean 'each-batch'?"),
        ('"a.b" = { registry = { add = "register" } }', "must name two methods"),
    ],
)
def test_a_bad_row_is_a_usage_error_that_names_it(tmp_path, row, says):
    result = mlbugs("check", cwd=project(tmp_path, row, CORRECT))
    assert result.status == 2
    assert '[tool.mlbugs.models] "a' in result.err
    assert says in result.err


@pytest.mark.parametrize("name", ["bitsandbytes.optim.AdamW8bit", "lion_pytorch.Lion", "prodigyopt.Prodigy"])
def test_shipped_rows_have_the_same_schema(tmp_path, name):
    made = f"import {name.partition('.')[0]}\nthing = {name}(model.parameters())\n"
    source = f"{SET_UP}{made}for x, y in batches:\n{STEP}    thing.step()\n"
    assert [(each.code, each.guess) for each in check_source(source, isolated=True)] == [("MLB001", False)]


def test_a_shipped_row_may_say_that_a_call_only_reads():
    saving = "    optimizer.step()\n    huggingface_hub.save_torch_model(model, 'out')\n"
    source = f"{SET_UP}import huggingface_hub\nfor x, y in batches:\n{STEP}{saving}"
    assert [each.code for each in check_source(source, isolated=True)] == ["MLB001"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(rows):
        files = {"acme/__init__.py": "raise SystemExit('imported')", "acme/mlbugs.toml": rows}
        monkeypatch.syspath_prepend(write_project(tmp_path / "site-packages", files))
        return tmp_path / "work"

    return write


def test_an_installed_package_ships_rows_and_is_not_imported(install):
    root = install(re.search(r"```toml\n(\[models[^`]*)```", MANUAL)[1])
    assert codes(root, "", WATCHED) == ["MLB001"]
    assert codes(root, "", HEAD + "acme.losses.Focal()(model(x).softmax(1), y)") == ["MLB020"]
    assert codes(root, '"acme.log.*" = { does = [] }\n' + WATCH.replace("[]", '["clear(1)"]'), WATCHED) == []
    assert "acme" not in sys.modules


def test_the_projects_row_wins_over_the_packages(install):
    assert codes(install("[models]\n" + WATCH), WATCH.replace("[]", '["clear(1)"]'), WATCHED) == []


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('[models]\n"acme.f" = { does = 1 }', '"acme.f": does must be a list'),
        ('[models]\n"torch.relu" = { does = [] }', "only its own names"),
        (WATCH, "under [models]"),
        ("[models", "not valid TOML"),
        ("[models]".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_packages_bad_file_is_named_only_where_it_is_imported(install, text, says):
    root = install(text)
    assert codes(root, "", CORRECT) == []
    [finding] = check_source(WATCHED, root / "a.py")
    assert finding.code == "MLB902"
    assert "mlbugs.toml" in finding.message
    assert says in finding.message


def test_no_row_is_offered_for_whatever_getattr_gives(tmp_path):
    source = f"{SET_UP}import acme\nfor x, y in batches:\n{STEP}    optimizer.step()\n"
    write_project(tmp_path, {"main.py": f"{source}    getattr(acme, name)(optimizer)\n"})
    shown = mlbugs("explain", "main.py", cwd=tmp_path).out
    assert "held back MLB001" in shown
    assert "row:" not in shown


def test_no_row_is_offered_for_a_limit_or_a_frameworks_hook(tmp_path):
    chain = "".join(f"def f{n}(o): f{n + 1}(o)\n" for n in range(45)) + "def f45(o): o.zero_grad()\n"
    files = {
        "chain.py": chain,
        "deep.py": f"{SET_UP}import chain\nfor x, y in batches:\n{STEP}    optimizer.step()\n"
        "    chain.f0(optimizer)\n",
        "task.py": """
            import lightning, torch

            class Task(lightning.LightningModule):
                def __init__(self, net):
                    self.net = net

                def validation_step(self, batch):
                    self.log("loss", torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1]))
        """,
    }
    shown = mlbugs("explain", "deep.py", "task.py", cwd=write_project(tmp_path, files)).out
    assert "the limit on nested calls" in shown
    assert "the caller of `validation_step` is not in sight" in shown
    assert "row:" not in shown
