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


DECODER = """
    import torch
    import torch.nn.functional as F
    from dataclasses import dataclass
    from torch import nn

    @dataclass
    class Output:
        logits: torch.Tensor
        extras: dict

    class Decoder(nn.Module):
        def __init__(self, config):
            super().__init__()
            self.size = config.width // config.heads
            self.embed = nn.Embedding(config.vocab, config.width)
            self.q = nn.Linear(config.width, config.heads * self.size)
            self.kv = nn.Linear(config.width, 2 * config.groups * self.size)
            self.out = nn.Linear(config.heads * self.size, config.vocab)

        def forward(self, tokens):
            B, T = tokens.shape
            x = self.embed(tokens)
            q = self.q(x).view(B, T, -1, self.size).transpose(1, 2)
            k, v = self.kv(x).view(B, T, -1, self.size).transpose(1, 2).chunk(2, dim=1)
            q = torch.cat((-q[..., self.size // 2 :], q[..., : self.size // 2]), dim=-1)
            y = F.scaled_dot_product_attention(q, k, v, enable_gqa=True)
            return Output(self.out(y.transpose(1, 2).reshape(B, T, -1)), {"queries": q})
"""


def test_the_fields_of_a_decoders_output(shapes, tmp_path):
    write_project(tmp_path, {"decoder.py": DECODER})
    assert notes(shapes("decoder.py", "--input", "Decoder:B,T"))[-2:] == [
        "output of Decoder.logits: [B, T, vocab]",
        "output of Decoder.extras['queries']: [B, heads, T, width//heads]",
    ]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return acme.mix(x) * 2", "what `acme.mix(...)` gives is not modelled (line 3)"),
        ("return x[x > 0]", "the sizes of `x[x > 0]` cannot be worked out (line 3)"),
        ("return x.sum(0) if acme.pooled else x", "its shape differs between branches (line 3)"),
        ("return 'done'", "it returns no tensor"),
    ],
)
def test_an_unknown_output_has_its_reason(shapes, tmp_path, body, reason):
    write_project(tmp_path, {"lost.py": f"import acme, torch\ndef run(x):\n    {body}\n"})
    arguments = ("lost.py", "--input", "run:B,4")
    assert shapes(*arguments).out.endswith(f"#   because {reason}\n")
    assert shapes(*arguments, "--output-format=json").json()["reasons"] == [
        {"target": "run", "message": reason}
    ]


def test_numbers_and_texts_get_no_question_mark(shapes, tmp_path):
    source = """
        import torch

        def cost(x, count, name):
            rows = x.size(0) * x.shape[-1] // 2
            label = f"{name}-{rows}".lower()
            total = count * x.dtype.itemsize + min(count, 8)
            doubled = x * rows
    """
    write_project(tmp_path, {"plain.py": source})
    assert notes(shapes("plain.py")) == ["doubled: ?"]
