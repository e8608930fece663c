"""What could not be judged is a result, and is never passed off as clean."""

import json
import subprocess

import pytest
from helpers import lint, write_project
from helpers.command import COMMAND, CORRECT, LOOP, NEVER_CLEARED, SET_UP, mlbugs, notebook
from helpers.linting import run_flake8

from flake8_mlbugs import Task, explain_paths, explain_source, grade_source
from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.engine import checking
from flake8_mlbugs.session import Session

HOOKED = SET_UP + "import acme\nhooks = acme.Hooks(optimizer)\n" + LOOP + "    hooks.run()\n"
"""The loop is on line 8, and `hooks.run()`, which may clear the gradients, on line 12."""
LOADED = SET_UP + "import acme\nloader = torch.utils.data.DataLoader(rows, shuffle=True)\n"
IN_PART = "No problems found, but 1 training loop was judged only in part; `mlbugs explain a.py` says why.\n"
DEEP = (
    SET_UP
    + "def update(x, y):\n    nn.functional.cross_entropy(model(x), y).backward()\n    optimizer.step()\n"
    + "def level0(x, y):\n    update(x, y)\n"
    + "".join(f"def level{n + 1}(x, y):\n    level{n}(x, y)\n" for n in range(limits.DEPTH))
    + f"for x, y in batches:\n    level{limits.DEPTH}(x, y)\n"
)


def run(tmp_path, source, *arguments):
    write_project(tmp_path, {"a.py": source})
    return mlbugs(*arguments, cwd=tmp_path)


def activities(source):
    return explain_source(source, isolated=True).activities


def test_the_summary_says_so_and_the_status_stays(tmp_path):
    result = run(tmp_path, HOOKED, "check")
    assert (result.status, result.out) == (0, IN_PART)
    assert run(tmp_path, HOOKED, "check", "--quiet").out == ""


def test_the_summary_says_so_beside_findings(tmp_path):
    write_project(tmp_path, {"b.py": NEVER_CLEARED})
    result = run(tmp_path, HOOKED, "check")
    assert "Found 1 problem.\nAlso, 1 training loop was judged only in part;" in result.out


def test_many_files_are_named_by_their_folder(tmp_path):
    write_project(tmp_path, {f"my runs/{name}.py": HOOKED for name in "abcd"})
    said = mlbugs("check", cwd=tmp_path).out
    assert "4 training loops were judged only in part; `mlbugs explain 'my runs'`" in said


def test_a_gap_has_its_place_its_reason_and_its_rules():
    [gap] = Session().check_source(HOOKED, "a.py").gaps
    assert (gap.location.row, gap.cause) == (12, "call")
    assert gap.reason == "`hooks.run` is a call into code that is not modelled"
    assert "MLB001" in gap.held_back


@pytest.mark.parametrize("call", ["acme.log(loss.item())", "acme.tick()", "acme.watch(optimizer)"])
def test_an_unseen_call_that_hides_nothing_is_no_gap(tmp_path, call):
    assert run(tmp_path, f"import acme\n{CORRECT}    {call}\n", "check").out == "All checks passed!\n"


def test_a_rule_that_is_off_is_not_held_back(tmp_path):
    assert run(tmp_path, HOOKED, "check", "--select=MLB05").out == "All checks passed!\n"


@pytest.mark.parametrize(
    ("training", "kind"),
    [
        ("for batch in loader:\n    acme.train_step(model, optimizer, batch)", "training loop"),
        ("run = acme.Runner(model, optimizer)\nfor x, y in loader:\n    run(x, y)", "training loop"),
        ("for epoch in range(9):\n    acme.one_epoch(model, optimizer, loader)", "training loop"),
        ("for x, y in loader:\n    acme.update(model, nn.functional.mse_loss(model(x), y))", "training loop"),
        ("for batch in loader:\n    acme.work(model, batch)", "batch loop"),
        ("acme.train(model, optimizer, loader)", "fit"),
        ("acme.Runner(model, optimizer, loader).go()", "fit"),
    ],
)
def test_training_that_is_wholly_out_of_sight_is_not_clean(training, kind):
    [found] = activities(LOADED + training)
    assert found.kind == kind
    assert () in [gap.held_back for gap in found.gaps]


@pytest.mark.parametrize(
    "code",
    [
        "schedule = acme.warm_up(optimizer)",
        "for group in optimizer.param_groups:\n    acme.log(group['lr'])",
        "for x, y in loader:\n    acme.show(x)",
    ],
)
def test_setting_up_is_not_training(code):
    assert activities(LOADED + code) == ()


def test_a_limit_is_a_gap(tmp_path):
    write_project(tmp_path, {"a.py": DEEP})
    result = subprocess.run(
        [*COMMAND, "check", "-v"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "judged only in part" in result.stdout
    assert "was not followed, because of the limit on nested calls" in result.stderr


def test_a_limit_where_nothing_trains_is_listed_but_kept_out_of_the_summary(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DEPTH", 1)
    source = CORRECT + "def inner(x):\n    return torch.relu(x)\ndef outer(x):\n    return inner(x)\n"
    assert run(tmp_path, source, "check").out == "All checks passed!\n"
    [gap] = explain_source(source, isolated=True).other_gaps
    assert gap.cause == "limit"
    assert "outside any training loop" in run(tmp_path, source, "explain").out


def test_a_failed_rule_is_a_gap_even_if_its_finding_is_ignored(tmp_path, monkeypatch):
    def failing(rule, program):
        raise KeyError(rule.code)

    monkeypatch.setattr(checking, "reports_of", failing)
    assert run(tmp_path, CORRECT, "check", "--ignore=MLB900").out == IN_PART


STEP = """\
import torch

def train_step(model, optimizer: torch.optim.SGD, x, y):
    torch.nn.functional.cross_entropy(model(x), y).backward()
    optimizer.step()
"""
CALLER = SET_UP + (
    "from a import train_step\nfor x, y in batches:\n    optimizer.zero_grad()\n"
    "    train_step(model, optimizer, x, y)\n"
)


def test_an_unseen_caller_is_a_gap_until_the_run_holds_the_real_one(tmp_path):
    write_project(tmp_path, {"a.py": STEP, "main.py": CALLER})
    assert "1 training step was judged only in part" in mlbugs("check", "a.py", cwd=tmp_path).out
    assert "the caller of `train_step` is not in sight" in mlbugs("explain", "a.py", cwd=tmp_path).out
    assert mlbugs("check", cwd=tmp_path).out == "All checks passed!\n"
    assert not any(each.gaps for file in explain_paths(tmp_path) for each in file.activities)


RECOGNISED = {
    "scikit-learn": (
        "from sklearn import metrics, svm\nm = svm.SVC().fit(X, y)\np = m.predict(Z)\n"
        "metrics.f1_score(z, p)\nmetrics.recall_score(z, p)",
        [("fit", 2), ("evaluation", 4)],
    ),
    "keras": (
        "import keras\nm = keras.Sequential()\nm.compile(loss='mse')\nm.fit(X, y)\nm.evaluate(Z, z)",
        [("fit", 4), ("evaluation", 5)],
    ),
    "trainer": (
        "from transformers import Trainer\nt = Trainer(model)\nt.train()\nt.evaluate()",
        [("fit", 3), ("evaluation", 4)],
    ),
    "lightning": (
        "import lightning as L, torch\nclass M(L.LightningModule):\n"
        "    def __init__(self):\n        super().__init__()\n        self.net = torch.nn.Linear(4, 2)\n"
        "    def training_step(self, batch):\n        return self.net(batch).sum()\n"
        "    def validation_step(self, batch):\n        return self.net(batch).sum()\n"
        "L.Trainer().fit(M())",
        [("training loop", 6), ("evaluation", 8), ("fit", 10)],
    ),
    "optax": (
        "import jax, optax\ntx = optax.adam(0.1)\nstate = tx.init(params)\nfor batch in batches:\n"
        "    updates, state = tx.update(jax.grad(f)(params, batch), state)",
        [("training loop", 4)],
    ),
    "torch": (
        CORRECT + "with torch.no_grad():\n    for x, y in rest:\n        right = model(x).argmax(1) == y",
        [("training loop", 6), ("evaluation", 12)],
    ),
}


@pytest.mark.parametrize("library", RECOGNISED)
def test_each_kind_is_recognised_once(library):
    source, expected = RECOGNISED[library]
    assert [(each.kind, each.span.row) for each in activities(source)] == expected


def test_explain_says_what_was_checked_and_what_was_held_back(tmp_path):
    said = run(tmp_path, HOOKED, "explain", "a.py").out
    assert said.startswith("a.py:8: training loop: judged only in part\n  saw: forward pass (line 9), loss")
    assert "  gap: line 12: `hooks.run` is a call into code that is not modelled; held back MLB001" in said
    [file] = run(tmp_path, HOOKED, "explain", "--output-format=json").json()
    [loop] = file["activities"]
    [gap] = loop["gaps"]
    assert (file["file"], loop["line"], gap["line"], gap["cause"]) == ("a.py", 8, 12, "call")
    assert "MLB020" in loop["checked"]
    assert set(gap["held_back"]).isdisjoint(loop["checked"])


def test_calls_that_hide_the_same_answer_share_a_line(tmp_path):
    said = run(tmp_path, HOOKED + "    hooks.finish()\n", "explain").out
    assert said.count("gap:") == 1
    assert "(also at line 13)" in said


def test_explain_reads_notebooks_and_standard_input(tmp_path):
    (tmp_path / "n.ipynb").write_bytes(notebook(*HOOKED.partition("import acme\n")))
    said = mlbugs("explain", "n.ipynb", cwd=tmp_path).out
    assert "n.ipynb:cell 3:2: training loop" in said
    assert "gap: cell 3 line 6:" in said
    assert "gap: line 12:" in mlbugs("explain", "-", cwd=tmp_path, stdin=HOOKED.encode()).out


@pytest.mark.parametrize("name", ["a.py", "missing.py"])
def test_explain_fails_on_a_file_that_it_could_not_check(tmp_path, name):
    result = run(tmp_path, "def (", "explain", name, "--ignore=MLB902")
    assert result.status == 1
    assert result.out.startswith(f"{name}:1: ")
    assert "was not checked" in result.out


def test_explain_says_when_it_recognised_nothing(tmp_path):
    assert run(tmp_path, "x = 1", "explain").out.startswith("No training loop, fit or evaluation was")


def test_mlb903_is_opt_in(tmp_path):
    assert lint(HOOKED) == lint(CORRECT, select=["MLB903"]) == []
    [found] = lint(HOOKED, select=["MLB903"])
    assert (found.code, found.location.row, found.evidence[0].location.row) == ("MLB903", 8, 12)
    assert run(tmp_path, HOOKED, "check", "--select=MLB").out == IN_PART
    assert run_flake8("--select=MLB", cwd=tmp_path).stdout == ""
    assert "a.py:8:1: MLB903 this training loop" in run_flake8("--select=MLB903", cwd=tmp_path).stdout


def test_a_baseline_accepts_mlb903(tmp_path):
    assert run(tmp_path, HOOKED, "check", "--select=MLB903").status == 1
    assert run(tmp_path, HOOKED, "check", "--select=MLB903", "--write-baseline=b.json").status == 0
    assert run(tmp_path, HOOKED, "check", "--select=MLB903", "--baseline=b.json").status == 0


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_review_shows_the_same(tmp_path, form):
    said = run(tmp_path, HOOKED, "review", "--output-format", form).out
    assert "1 training loop was judged only in part" in said
    assert "hooks.run" in said


def test_grade_shows_the_same_and_takes_no_points(tmp_path):
    grade = grade_source(HOOKED, Task())
    assert (grade.score, grade.passed) == (100, True)
    assert "the training loop was judged only in part: line 12: `hooks.run`" in grade.critique
    (tmp_path / "task.toml").write_text("xp = 10")
    graded = ("grade", "a.py", "--task=task.toml")
    assert "judged only in part: line 8: training loop" in run(tmp_path, HOOKED, *graded).out
    records = [
        json.loads(run(tmp_path, HOOKED, *command, "--output-format=json").out)["judged_in_part"]
        for command in (graded, ("review",))
    ]
    assert records[0] == records[1] != []


def test_a_step_for_one_named_part_holds_back_the_rule_on_missing_steps(tmp_path):
    source = (
        "import torch\ndef fit(net, optimizer, batches):\n    for x in batches:\n"
        "        optimizer.zero_grad()\n        net(x).sum().backward()\n        optimizer.step('critic')\n"
    )
    assert "MLB004" in run(tmp_path, source, "explain").out


def test_an_unseen_pass_after_eval_holds_back_the_rule_on_training_modes(tmp_path):
    source = (
        "import torch\ndef fit(agent, optimizer, batches):\n    agent.net.eval()\n    for x in batches:\n"
        "        optimizer.zero_grad()\n        agent.score(x).backward()\n        optimizer.step()\n"
    )
    assert "MLB041" in run(tmp_path, source, "explain").out


def test_a_rule_that_would_look_at_too_much_gives_up_and_says_so(tmp_path, monkeypatch):
    source = """
import torch
model = torch.nn.Linear(4, 2)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for x in rows:
    model(x).sum().backward()
    optimizer.step()
"""
    path = str(write_project(tmp_path, {"main.py": source}) / "main.py")
    assert [each.code for each in Session().check(path).findings] == ["MLB001"]
    monkeypatch.setattr(limits, "LOOKS", 2)
    checked = Session().check(path)
    assert not checked.findings
    assert any(each.cause == "limit" and "MLB001" in each.held_back for each in checked.gaps)


NETWORK = "import torch\nfrom torch import nn\nclass Net(nn.Module):\n    def forward(self, x, y):\n"
CRITERION = "import torch\ndef angle_loss(network, x):\n    axis, spread = network.predict(x)\n"
SCORED = (
    "import acme, torch\nmodel = acme.Task()\nmodel.load_state_dict(torch.load('w'))\n{}\n"
    "with torch.no_grad():\n    for x, y in test_loader:\n        hits = model.net(x).argmax(1) == y\n"
)
BY_KEY = "import torch\ndef depth_loss(out, batch):\n    return torch.abs({}).mean()"
WEIGHTED = (
    "import torch.nn.functional as F\ndef weighted_loss(scores, y, weights):\n"
    "    return (F.cross_entropy(scores, y, reduction='none') * {}).sum()"
)
SERVED = (
    "import acme, torch\nmodel = acme.restore().model\n{}\n"
    "with torch.no_grad():\n    acme.keep(model.forward_encoder(x))"
)


@pytest.mark.parametrize(
    ("code", "start", "unjudged", "judged"),
    [
        ("MLB020", NETWORK + "        return {}", "x.softmax(-1)", "x.softmax(-1) @ y"),
        ("MLB023", NETWORK + "        return {}", "x.sigmoid(), y", "y, x.sigmoid()"),
        (
            "MLB030",
            NETWORK + "        loss = (x - y).abs().mean()\n        return {}",
            "dict(a=loss.detach() / 2)",
            "dict(a=loss / 2, b=loss.detach())",
        ),
        (
            "MLB030",
            NETWORK + "        return {}",
            "dict(a=x.square().sum() - y.sum().detach())",
            "dict(a=x - x.mean().detach())",
        ),
        ("MLB010", CRITERION + "    return {}", "spread * (axis * x).sum(-1)", "spread * (axis * x).sum()"),
        ("MLB010", BY_KEY, "out['z'] - batch['z']", "out['z'].flatten() - batch['z'].flatten()"),
        ("MLB010", WEIGHTED, "weights.view(-1, 1)", "weights.view(-1)"),
        ("MLB040", SCORED, "", "model.eval()"),
        ("MLB040", SERVED, "", "model.eval()"),
    ],
)
def test_half_of_a_bug_is_a_gap_if_the_other_half_is_out_of_sight(code, start, unjudged, judged):
    def held_back(end):
        checked = Session().check_source(start.format(end), "a.py")
        assert not checked.findings
        return {each for gap in checked.gaps for each in gap.held_back}

    assert code in held_back(unjudged)
    assert code not in held_back(judged)
