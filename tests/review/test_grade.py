"""Tier 1 of `mlbugs grade`."""

import doctest

import pytest
from helpers import clean, write_project
from helpers.command import BUG_ROW, CORRECT, NEVER_CLEARED, mlbugs, notebook
from helpers.fixtures import REPOSITORY

from flake8_mlbugs import Task, UsageError, grade_file, grade_source

EXAMPLES = sorted((REPOSITORY / "examples/tasks").glob("*.toml"))


def faults(source, check, **task):
    [result] = [each for each in grade_source(clean(source), Task(**task)).checks if each.name == check]
    assert result.passed == (not result.faults)
    return result.faults


@pytest.mark.parametrize("task", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_task_passes_its_own_solution_and_no_other(task):
    assert len(EXAMPLES) == 3
    for other in EXAMPLES:
        grade = grade_file(other.with_suffix(".py"), task)
        assert (grade.passed, grade.score == 100, grade.xp > 0) == (other == task,) * 3


ADAM = "import torch\nopt = torch.optim.Adam(p)\n"
STEP_LR = "import torch\ns = torch.optim.lr_scheduler.StepLR(o, 1)\n"
SCALER = "from sklearn.preprocessing import StandardScaler as S, Normalizer\n"


@pytest.mark.parametrize(
    ("wanted", "source", "found"),
    [
        ("torch.nn.Linear", "import torch.nn as layers\nlayers.Linear(1, 2)", True),
        ("torch.nn.Linear", "from torch.nn import Linear as L\nL(1, 2)", True),
        ("torch.nn.Linear", "from torch.nn import *\nLinear(1, 2)", True),
        ("torch.nn.Linear", "from torch.nn.modules.linear import Linear\nLinear(1, 2)", True),
        ("torch.nn.Linear", "import torch\nmake, n = torch.nn.Linear, 2\nmake(1, n)", True),
        ("torch.nn.Linear", "import torch, functools\nf = functools.partial(torch.nn.Linear, 1)\nf(2)", True),
        ("nn.Linear()", "import torch\ntorch.nn.Linear(1, 2)", True),
        ("torch.nn.Linear", "from flax import linen as nn\nnn.Linear(1)", False),
        ("torch.nn.Linear", "from torch.nn import Linear\nx = 'Linear(1)'  # Linear(1)\nLinear", False),
        ("torch.nn.Linear", "import torch\ndef f(torch):\n    torch.nn.Linear(1, 2)", False),
        ("numpy.exp", "import math\nmath.exp(1)\nx.exp()", False),
        ("numpy.exp | math.exp", "import math\nmath.exp(1)", True),
        ("jax.jit", "import jax\n@jax.jit\ndef f(x): return x", True),
        ("train_test_split", "from sklearn.model_selection import train_test_split as t\nt(x)", True),
        ("backward", "cost.backward()", True),
        ("loss.backward", "cost.backward()", True),
        (".max", "max(x)", False),
        (".max", "import numpy\nnumpy.max(x)", False),
        ("optimizer.step", ADAM + "opt.step()", True),
        ("scheduler.step", ADAM + "opt.step()", False),
        ("optimizer.step", STEP_LR + "s.step()", False),
        ("optimizer.step", "def f(scheduler):\n    scheduler.step()", False),
        ("torch.optim.Optimizer.step", ADAM + "opt.step()", True),
        ("torch.optim.SGD.step", ADAM + "opt.step()", False),
        ("torch.Tensor.backward", "loss.backward()", True),
        ("StandardScaler.fit", SCALER + "S().fit(x)", True),
        ("sklearn.preprocessing.StandardScaler.fit", SCALER + "n = Normalizer()\nn.fit(x)", False),
    ],
)
def test_required_calls(wanted, source, found):
    assert (not faults(source, "required-calls", required_calls=[wanted])) == found


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        ("x = 1\neval('x')", [2]),
        ("run = eval\nrun('1')", [1, 2]),
        ("import builtins as b\nb.eval('1')", [2]),
        ("from builtins import eval as e\ne('1')", [2]),
        ("__builtins__['eval']('1')", [1]),
        ("getattr(__import__('builtins'), 'eval')('1')", [1]),
        ("sum = sum([1])", [1]),
        ("def f(sum):\n    return sum\ndef g(x):\n    return sum(x)", [4]),
        ("class A:\n    def eval(self):\n        return eval('1')", [3]),
        ("y = [sum for sum in x]\nsum(y)", [2]),
        ("model.eval()\nx.sum()  # eval(1)\n'eval(1)'", []),
        ("from numpy import sum\nsum(x)", []),
        ("sum = 0\nfor x in xs:\n    sum = sum + x", []),
        ("def f():\n    return sum(1)\ndef sum(x):\n    return x", []),
    ],
)
def test_forbidden_builtins(source, rows):
    found = faults(source, "forbidden-builtins", forbidden_builtins=["eval", "sum"])
    assert [each.span.row for each in found] == rows


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        ("import sklearn.svm as s", [1]),
        ("def f():\n    from sklearn import svm, tree", [2]),
        ("from torch import nn", [1]),
        ("import torch as t\nt.nn.Linear(1, 2)", [2]),
        ("from importlib import import_module as load\nload('sklearn.svm')", [2]),
        ("__import__('sklearn')", [1]),
        ("from helper import torch\ntorch.nn.Linear(1, 2)", [2]),
        ("import torch, sklearn_helpers\nfrom . import sklearn\nfrom .sklearn import x\ntorch.ones(1)", []),
    ],
)
def test_forbidden_imports(source, rows):
    found = faults(source, "forbidden-imports", forbidden_imports=["sklearn", "torch.nn"])
    assert [each.span.row for each in found] == rows


def test_return_types_cover_methods_and_nested_functions_but_not_init():
    source = """
        class A:
            def __init__(self): ...
            def forward(self): ...
        def outer() -> None:
            async def inner(): ...
    """
    assert [each.span.row for each in faults(source, "return-types", require_return_types=True)] == [3, 5]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f(:\n", "syntax"),
        ("def f():\nreturn 1\n", "indented block"),
        ("if x:\n\ty\n        z\n", "tabs and spaces"),
        ("def f():\n    x = 1\nreturn x\n", "outside function"),
        ('"""To do."""\n# later\n', "no code"),
        ("x = 1\0", "null"),
        (b"\xff\xfex\0", "UTF-8"),
        ("x = " + "1+" * 50_000 + "1", "too"),
        ("#" * 2_000_001, "too long"),
    ],
    ids=range(9),
)
def test_what_is_not_a_program_scores_nothing(source, reason):
    grade = grade_source(source, Task())
    assert (grade.score, grade.passed, grade.xp) == (0, False, 0)
    assert [each.name for each in grade.checks] == ["syntax"]
    assert reason in grade.critique


def test_the_score_is_100_less_the_penalties():
    task = Task(
        required_calls=["backward", "step", "softmax"], forbidden_builtins=["eval"], require_return_types=True
    )
    grade = grade_source(NEVER_CLEARED + "def f(): return eval('1'), eval('2')\n", task)
    penalties = {each.name: each.penalty for each in grade.checks if each.penalty}
    assert penalties == {"required-calls": 34, "forbidden-builtins": 25, "return-types": 5, "ml-bugs": 25}
    assert (grade.score, grade.xp) == (11, 0)


def test_a_student_cannot_switch_a_rule_off(tmp_path):
    source = "# flake8: noqa\n" + NEVER_CLEARED.replace("step()", "step()  # noqa")
    source += "import pytest\ndef test_it():\n    assert model\n"
    root = write_project(tmp_path, {"a.py": source, "pyproject.toml": "[tool.mlbugs]\nignore = ['ALL']\n"})
    assert [each.code for each in grade_file(root / "a.py", Task()).findings] == ["MLB001"]


def test_the_submission_is_never_run(tmp_path):
    assert grade_source(f"open({str(tmp_path / 'ran')!r}, 'w')\n" + CORRECT, Task()).passed
    assert list(tmp_path.iterdir()) == []


def test_a_notebook_is_graded_by_cell():
    content = notebook("%pip install x", "x = 1\neval('x')")
    [fault] = grade_source(content, Task(forbidden_builtins=["eval"]), path="n.ipynb").checks[1].faults
    assert (fault.span.cell, fault.span.row) == (2, 2)


def test_the_command(tmp_path):
    files = {"good.py": CORRECT, "bad.py": NEVER_CLEARED, "t.toml": "xp = 7", "broken.toml": "xp = '7'"}
    root = write_project(tmp_path, files)
    good = mlbugs("grade", "good.py", "--task", "t.toml", cwd=root)
    assert (good.status, good.out.splitlines()[0]) == (0, "Passed: score 100/100, 7 XP (tier 1 only)")
    bad = mlbugs("grade", "bad.py", "--task=t.toml", "--output-format=json", cwd=root)
    result = bad.json()
    assert list(result) == [
        "score",
        "passed",
        "xp",
        "checks",
        "findings",
        "critique",
        "tier",
        "llm",
        "judged_in_part",
    ]
    assert (bad.status, result["score"], result["passed"], result["xp"]) == (1, 75, False, 0)
    assert [(each["code"], each["line"]) for each in result["findings"]] == [("MLB001", BUG_ROW)]
    for arguments in (["gone.py", "--task=t.toml"], ["good.py", "--task=broken.toml"], ["good.py"]):
        run = mlbugs("grade", *arguments, cwd=root)
        assert (run.status, run.out) == (2, "")
    with pytest.raises(UsageError, match="submission cannot be read"):
        grade_file(root, Task())


def test_the_examples_of_the_page():
    outcome = doctest.testfile(str(REPOSITORY / "docs/grading.md"), module_relative=False)
    assert (outcome.attempted > 0, outcome.failed) == (True, 0)
