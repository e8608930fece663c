"""`mlbugs shapes`."""

import json

import pytest
from helpers import write_project
from helpers.command import mlbugs

NET = """
    import torch.nn.functional as F
    from torch import nn

    class Net(nn.Module):
        def __init__(self, classes=10):
            super().__init__()
            self.conv = nn.Conv2d(3, 8, 5)
            self.head = nn.Linear(1568, classes)

        def forward(self, x):
            x = F.max_pool2d(self.conv(x), 2)
            x = x.flatten(1)
            return self.head(x)

    def scores(queries, keys):
        table = queries @ keys.transpose(1, 2)
        return table, unseen(table)
"""


@pytest.fixture
def shapes(tmp_path):
    write_project(tmp_path, {"net.py": NET})
    return lambda *arguments: mlbugs("shapes", *arguments, cwd=tmp_path)


def notes(run):
    return [line.partition("# ")[2] for line in run.out.splitlines() if "# " in line]


def test_the_source_is_printed_with_what_is_known(shapes, tmp_path):
    run = shapes("net.py")
    assert run.status == 0
    assert notes(run)[:3] == ["x: [..., 8, ?, ?]", "x: [?, ?]", "return: [?, classes]"]
    printed = [line.partition("  # ")[0].rstrip() for line in run.out.splitlines()]
    assert printed == (tmp_path / "net.py").read_text().splitlines()


def test_a_class_is_traced_with_its_defaults_or_given_arguments(shapes):
    assert notes(shapes("net.py", "--input", "Net:B,3,32,32"))[:3] == [
        "x: [B, 8, 14, 14]",
        "x: [B, 1568]",
        "return: [B, 10]",
    ]
    assert (
        notes(shapes("net.py", "--input", "Net(classes=3):2,3,32,32"))[-1]
        == "output of Net(classes=3): [2, 3]"
    )


def test_a_trace_shows_the_size_that_fits(shapes):
    assert "the size that fits is 1152" in shapes("net.py", "--input", "Net:B,3,28,28").out
    assert "the size that fits is 1152" in shapes("net.py", "--input", "Net(3):B,3,28,28").out


def test_json_of_a_function_with_two_inputs(shapes):
    listed = shapes("net.py", "--input", "scores:B,T,D;B,S,D", "--output-format", "json").json()
    table = {
        "cell": None,
        "location": {"row": 16, "column": 5},
        "target": "table",
        "shapes": [["B", "T", "S"]],
    }
    assert table in listed["assignments"]
    assert listed["outputs"] == [
        {"target": "scores[0]", "shapes": [["B", "T", "S"]]},
        {"target": "scores[1]", "shapes": [None]},
    ]
    assert listed["clashes"] == []


def test_a_notebook_is_shown_cell_by_cell(shapes, tmp_path):
    cells = [
        {"cell_type": "code", "source": each}
        for each in ("import numpy as np", "%time\nx = np.ones((2, 3)).T")
    ]
    (tmp_path / "n.ipynb").write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}))
    assert shapes("n.ipynb").out.splitlines()[-3:] == [
        "# cell 2",
        "%time",
        "x = np.ones((2, 3)).T  # x: [3, 2]",
    ]


def test_control_characters_in_the_source_stay_text(shapes, tmp_path):
    (tmp_path / "loud.py").write_text("# \x1b[31m\n")
    assert shapes("loud.py").out == "# \\x1b[31m\n"


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["missing.py"], "cannot read missing.py"),
        (["broken.py"], "not valid Python"),
        (["net.py", "--input", "Net"], "--input takes"),
        (["net.py", "--input", "Net:"], "--input takes"),
        (["net.py", "--input", "Net:B,-1"], "--input takes"),
        (["net.py", "--input", "Nett:B,3"], "no class, model or function 'Nett'"),
    ],
)
def test_bad_input_gets_a_clear_error(shapes, tmp_path, arguments, error):
    (tmp_path / "broken.py").write_text("x = (\n")
    run = shapes(*arguments)
    assert (run.status, run.out) == (2, "")
    assert error in run.err


def test_a_shape_may_be_pasted_with_its_brackets(shapes):
    plain = shapes("net.py", "--input", "Net:B,3,32,32")
    assert shapes("net.py", "--input", "Net:[B, 3, 32, 32]") == plain
    assert shapes("net.py", "--input", "Net: (B, 3, 32, 32,)") == plain


def test_a_clash_with_the_input_cites_the_option(shapes):
    assert "[B, 1, 32, 32] (from --input)" in shapes("net.py", "--input", "Net:B,1,32,32").out
