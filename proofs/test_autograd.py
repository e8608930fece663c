"""MLB030 to MLB039 on PyTorch."""

import pytest
import torch
from harness import edit, prove

TRAINING = """
    import torch
    import torch.nn.functional as F
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(0)
    x, y = torch.randn(16, 4), torch.rand(16, 1)
    body, head = nn.Linear(4, 4), nn.Linear(4, 1)
    start = body.weight.detach().clone()
    optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)
    for step in range(3):
        optimizer.zero_grad()
        features = body(x)
        loss = F.mse_loss(head(features), y)
        loss.backward()
        optimizer.step()
    moved = not torch.equal(start, body.weight)
"""


def with_features(lines):
    return edit(TRAINING, "features = body(x)", lines.replace("\n", "\n    "))


def test_a_detached_part_never_moves():
    buggy, fixed = prove("MLB030", with_features("features = body(x).detach()"), TRAINING)
    assert (buggy["moved"], fixed["moved"]) == (False, True)


def test_a_term_turned_into_a_number_changes_no_gradient():
    program = edit(TRAINING, "(features), y)", "(features), y) + features.abs().mean()")
    buggy, fixed = prove("MLB030", edit(program, ".mean()", ".mean().item()"), program)
    _, without_the_term = prove("MLB030", edit(program, ".mean()", ".mean().item()"), TRAINING)
    assert torch.equal(buggy["body"].weight, without_the_term["body"].weight)
    assert not torch.equal(buggy["body"].weight, fixed["body"].weight)


def test_a_forward_under_no_grad_trains_nothing():
    buggy, fixed = prove("MLB031", with_features("with torch.no_grad():\n    features = body(x)"), TRAINING)
    assert (buggy["moved"], fixed["moved"]) == (False, True)


def test_changing_a_leaf_in_place_raises():
    program = edit(TRAINING, "optimizer.step()", "for p in body.parameters():\n        p -= 0.1 * p.grad")
    buggy, fixed = prove("MLB032", program, edit(program, "p -=", "p.data -="))
    assert "leaf Variable that requires grad" in str(buggy.error)
    assert fixed["moved"]


@pytest.mark.parametrize(
    "saving",
    [
        *(f"features = torch.{op}(body(x))" for op in ("sigmoid", "tanh", "relu", "exp", "sqrt")),
        *(f"features = body(x).{op}(1)" for op in ("softmax", "log_softmax")),
        *(
            f"features = body(x)\ny = y + torch.{op}(features).mean()"
            for op in ("log", "square", "sin", "abs")
        ),
        "features = body(x)\ny = y + nn.LayerNorm(4)(features).mean()",
        "features = body(x)\ny = y + (features * head(x)).mean()",
    ],
)
def test_changing_a_saved_value_makes_backward_raise(saving):
    program = edit(with_features(f"{saving}\nfeatures += 1"), "range(3)", "range(1)")
    buggy, fixed = prove("MLB033", program, edit(program, "features += 1", "features = features + 1"))
    assert "modified by an inplace operation" in str(buggy.error)
    assert fixed["moved"]


def graph_size(tensor):
    seen, waiting = set(), [getattr(tensor, "grad_fn", None)]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return len(seen)


def test_a_running_total_keeps_the_graph_of_every_step():
    program = edit(TRAINING, "for step in range(3):", "total = 0\nfor step in range(20):")
    program = edit(program, "optimizer.step()", "optimizer.step()\n    total += loss")
    buggy, fixed = prove("MLB034", program, edit(program, "+= loss", "+= loss.item()"))
    assert graph_size(buggy["total"]) > 10 * graph_size(buggy["loss"])
    assert graph_size(fixed["total"]) == 0


def test_rounding_passes_no_gradient():
    buggy, fixed = prove("MLB035", with_features("features = body(x).round()"), TRAINING)
    assert (buggy["moved"], fixed["moved"]) == (False, True)


def test_an_optimizer_of_frozen_parameters_trains_nothing():
    program = edit(TRAINING, "[*body.parameters(), *head.parameters()]", "body.parameters()")
    program = edit(program, "for step", "for_head = torch.optim.SGD(head.parameters(), lr=0.1)\nfor step")
    program = edit(program, "optimizer.step()", "optimizer.step(); for_head.step(); for_head.zero_grad()")
    buggy, fixed = prove("MLB036", edit(program, "start =", "body.requires_grad_(False)\nstart ="), program)
    assert (buggy["moved"], fixed["moved"]) == (False, True)


def test_a_flag_on_a_module_freezes_nothing():
    program = edit(TRAINING, "start =", "body.requires_grad = False\nstart =")
    buggy, fixed = prove("MLB037", program, edit(program, "requires_grad = False", "requires_grad_(False)"))
    assert (buggy["moved"], fixed["moved"]) == (True, False)


def test_a_dropped_result_leaves_the_tensor_as_it_was():
    program = "import torch\nx = torch.ones(2)\nx.masked_fill(x > 0, 0)\ntotal = x.sum().item()\n"
    buggy, fixed = prove("MLB038", program, edit(program, "x.masked_fill", "x = x.masked_fill"))
    assert (buggy["total"], fixed["total"]) == (2, 0)


def test_an_input_on_another_device_raises():
    """There is no GPU here, so the `meta` device stands in for one."""
    program = """
        import torch

        model = torch.nn.Linear(4, 2).to("meta")
        loss = torch.nn.functional.mse_loss(model(torch.ones(3, 4).to("meta")), torch.ones(3, 2))
    """
    buggy, fixed = prove("MLB039", program, edit(program, "ones(3, 2)", 'ones(3, 2).to("meta")'))
    assert "device" in str(buggy.error)
    assert fixed["loss"].device.type == "meta"
