"""In a marimo notebook, values cross cells."""

from itertools import permutations

import pytest
from helpers import codes, lint

HEAD = 'import marimo\n\n__generated_with = "0.26.1"\napp = marimo.App(width="medium")\n'
TAIL = 'if __name__ == "__main__":\n    app.run()\n'
IMPORTS = (
    "@app.cell\ndef _():\n    import torch\n    from torch import nn as layers\n    return layers, torch\n"
)
MODEL = """\
@app.cell(hide_code=True)
def _(layers):
    model = layers.Sequential(layers.Linear(4, 2), layers.Softmax(dim=1))
    return (model,)
"""
LOSS = "@app.cell\nasync def _(layers, model, x, y):\n    loss = layers.CrossEntropyLoss()(model(x), y)\n"


def marimo(*cells):
    return "\n".join([HEAD, *cells, TAIL])


@pytest.mark.parametrize("cells", list(permutations([IMPORTS, MODEL, LOSS])))
def test_cells_run_after_those_that_they_read(cells):
    source = marimo(*cells)
    [finding] = lint(source)
    assert finding.code == "MLB020"
    assert "CrossEntropyLoss" in source.splitlines()[finding.location.row - 1]


def test_the_setup_cell_and_top_level_definitions():
    setup = "with app.setup:\n    from torch import nn as layers\n"
    function = "@app.function\ndef model(x):\n    return x.softmax(dim=1)\n"
    assert codes(lint(marimo(setup, LOSS.replace("layers, model, ", ""), function))) == ["MLB020"]


def test_a_disabled_cell_gives_no_values():
    assert lint(marimo(IMPORTS, MODEL.replace("hide_code", "disabled"), LOSS)) == []


def test_cells_in_a_cycle_are_still_checked():
    cycle = MODEL.replace("_(layers)", "_(layers, loss)")
    assert codes(lint(marimo(IMPORTS, cycle, LOSS))) == ["MLB020"]


def test_the_last_expression_of_a_cell_is_shown():
    cell = "@app.cell\ndef _():\n    import jax.numpy as jnp\n    a = jnp.zeros(3)\n    a.at[0].set(1)\n"
    assert lint(marimo(cell)) == []
    assert lint(cell) != []
