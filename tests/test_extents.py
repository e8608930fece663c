"""Findings beyond the extent in which a default rule has proved itself are in preview, and are counted."""

import pytest
from helpers.command import mlbugs
from helpers.linting import codes, lint
from helpers.projects import write_project

from flake8_mlbugs.session import Session

MAIN = """
import torch
from torch import nn
from scoring import score

net = nn.Sequential(nn.Linear(8, 4), nn.{last})
score(net(torch.randn(16, 8)), torch.zeros(16, dtype=torch.long))
"""
SCORING = {
    "scoring.py": """
import torch.nn.functional as F

def score(outputs, labels):
    return F.cross_entropy(outputs, labels)
"""
}
SQUASHED = MAIN.format(last="Sigmoid()")
CLASH = """
import torch
from torch import nn

def run():
    return nn.Linear(4, 2)(torch.zeros(3, 5))
"""


def test_a_report_in_another_file_is_a_gap(tmp_path):
    root = write_project(tmp_path, {"main.py": SQUASHED, **SCORING})
    checked = Session().check(str(root / "main.py"))
    assert not checked.findings
    (gap,) = (each for each in checked.gaps if each.cause == "preview")
    assert (gap.location.row, gap.held_back) == (4, ("MLB029",))


@pytest.mark.parametrize("options", [{"preview": True}, {"select": ["MLB029"]}])
def test_a_preview_shows_it(options):
    found = lint(SQUASHED, files=SCORING, **options)
    assert [(each.code, each.preview) for each in found] == [("MLB029", True)]


def test_a_rule_that_has_proved_itself_there_needs_no_preview():
    found = lint(MAIN.format(last="Softmax(dim=1)"), files=SCORING)
    assert [(each.code, each.preview) for each in found] == [("MLB020", False)]


def test_a_crash_is_foretold_only_on_the_files_own_run():
    assert codes(lint(CLASH)) == []
    assert codes(lint(f"{CLASH}\nif __name__ == '__main__':\n    run()\n")) == ["MLB012"]


def test_the_functions_and_modules_of_an_exercise_count_as_its_run():
    assert codes(lint(SQUASHED, files=SCORING, is_exercise=True)) == ["MLB029"]
    assert codes(lint(CLASH, is_exercise=True)) == ["MLB012"]


def test_a_trail_through_another_file_goes_beyond_the_file():
    draw = "import jax\n\ndef noise(key):\n    return jax.random.normal(key, (2,))\n"
    main = "key = jax.random.key(0)\nprint(noise(key) + jax.random.uniform(key, (2,)))\n"
    apart = "import jax\nfrom draws import noise\n" + main
    assert codes(lint(draw + main)) == ["MLB104"]
    assert codes(lint(apart, files={"draws.py": draw})) == []
    assert codes(lint(apart, files={"draws.py": draw}, preview=True)) == ["MLB104"]


def test_a_guess_may_need_a_caller():
    source = """
import torch
from torch import nn

def check(val_loader):
    model = nn.Sequential(nn.Linear(4, 2), nn.Dropout())
    with torch.no_grad():
        for x, y in val_loader:
            print(model(x).mean().item())
"""
    assert codes(lint(source)) == []
    assert [(each.code, each.guess) for each in lint(source, preview=True)] == [("MLB040", True)]
    assert codes(lint(f"{source}\ncheck(rows)\n")) == ["MLB040"]


def test_so_may_one_form_of_a_bug():
    source = """
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

X_train, X_test, y_train, y_test = train_test_split(X, y)
model = Ridge().fit(X_train / X_train.STATISTIC(axis=0), y_train)
print(model.score(X_test / X_test.STATISTIC(axis=0), y_test))
"""
    assert codes(lint(source.replace("STATISTIC", "std"))) == ["MLB051"]
    assert codes(lint(source.replace("STATISTIC", "max"))) == []
    assert codes(lint(source.replace("STATISTIC", "max"), preview=True)) == ["MLB051"]


def test_the_command_does_not_call_such_a_file_clean(tmp_path):
    root = write_project(tmp_path, {"net.py": CLASH})
    told = mlbugs("check", cwd=root)
    assert told.out == "No problems found.\n1 less sure finding is in preview; `--preview` shows it.\n"
    assert told.status == 0
    assert "MLB012" in mlbugs("check", "--preview", cwd=root).out
    assert mlbugs("check", "--ignore=MLB012", cwd=root).out == "All checks passed!\n"


def test_neither_does_a_review(tmp_path):
    root = write_project(tmp_path, {"net.py": CLASH})
    assert mlbugs("review", "--output-format=json", cwd=root).json()["in_preview"] == 1
    assert "1 less sure finding is in preview" in mlbugs("review", cwd=root).out
    assert "MLB012" in mlbugs("review", "--preview", cwd=root).out


@pytest.mark.parametrize(
    ("code", "action"),
    [("MLB075", "torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)"), ("MLB070", "pass")],
)
def test_accumulation_that_ships_turned_off_is_in_preview(code, action):
    source = f"""
import argparse
import torch

parser = argparse.ArgumentParser()
parser.add_argument("--batches", type=int, default=COUNT)
args = parser.parse_args()
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.Adam(model.parameters())
for i, x in enumerate(loader):
    {"optimizer.zero_grad()" if code == "MLB070" else "pass"}
    model(x).sum().backward()
    {action}
    if (i + 1) % args.batches == 0:
        optimizer.step()
        optimizer.zero_grad()
"""
    assert codes(lint(source.replace("COUNT", "4"))) == [code]
    assert codes(lint(source.replace("COUNT", "1"))) == []
    assert codes(lint(source.replace("COUNT", "1"), preview=True)) == [code]


def test_a_dropped_detach_is_in_preview():
    source = "import torch\n\ndef f():\n    x = torch.rand(3)\n    x.detach()\n    return x\n"
    assert codes(lint(source)) == []
    assert codes(lint(source, preview=True)) == ["MLB038"]


KEY_TWICE = """
import flax.linen as nn
import jax

def run(key, xs, ys):
    one = jax.random.{0}
    other = jax.random.{1}
    return {2}
"""
RECUT = """
import torch

def enlarge(x: torch.Tensor):
    batch, rows, columns = x.shape
    return x.unsqueeze(-1).repeat(1, 1, 2, 2).view(batch, rows * 2, columns * 2)
"""


@pytest.mark.parametrize(
    ("source", "code"),
    [
        (KEY_TWICE.format("choice(key, a=xs)", "choice(key, a=ys)", "one, other"), "MLB104"),
        (
            KEY_TWICE.format("normal(key, (2,))", "normal(key, (3,))", "nn.GRUCell(2).init(xs, one, other)"),
            "MLB104",
        ),
        (RECUT, "MLB013"),
    ],
    ids=["paired rows", "inputs of init", "copies"],
)
def test_a_form_that_is_often_meant_is_in_preview(source, code):
    assert codes(lint(source)) == []
    assert codes(lint(source, preview=True)) == [code]


def test_sizes_alone_show_a_moved_axis_only_on_the_files_own_run():
    source = (
        "import torch\n\ndef turn(x: torch.Tensor, heads):\n    a, b, c = x.shape\n    return x.view({})\n"
    )
    assert codes(lint(source.format("a, c, b"))) == []
    assert codes(lint(source.format("a, c, b") + "turn(torch.load(path), 2)\n")) == ["MLB013"]
    assert codes(lint(source.format("a, heads, b, c // heads"))) == ["MLB013"]
