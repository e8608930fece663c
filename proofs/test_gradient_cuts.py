"""What the autograd rules assume of less common spellings."""

import pytest
import torch


def test_a_new_variable_leaves_the_graph():
    weight = torch.ones(2, requires_grad=True)
    torch.autograd.Variable((2 * weight).sum(), requires_grad=True).backward()
    assert weight.grad is None


def test_the_flag_of_data_is_not_the_parameters():
    weight = torch.nn.Parameter(torch.ones(2))
    weight.data.requires_grad = False
    assert weight.requires_grad


@pytest.mark.parametrize(
    "measure", [torch.norm, torch.std, torch.var, lambda x: torch.nn.functional.normalize(x, dim=0)]
)
def test_measures_of_spread_save_their_input(measure):
    features = 2 * torch.tensor([1.0, 3.0], requires_grad=True)
    features /= measure(features)
    with pytest.raises(RuntimeError, match="inplace operation"):
        features.sum().backward()


def test_a_normal_draw_passes_no_gradient_to_its_mean():
    mean = torch.ones(2, requires_grad=True)
    torch.normal(mean, 1.0).sum().backward()
    assert not mean.grad.any()


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_gradient_has_a_graph_only_when_asked(create_graph):
    point = torch.ones(2, requires_grad=True)
    (slope,) = torch.autograd.grad(torch.nn.Linear(2, 1)(point), point, create_graph=create_graph)
    assert slope.requires_grad is create_graph


def test_moving_a_module_moves_the_weights_of_its_loss_but_no_plain_tensor():
    module = torch.nn.CrossEntropyLoss(weight=torch.ones(2))
    module.positions = torch.ones(2)
    module.to("meta")
    assert (module.weight.device.type, module.positions.device.type) == ("meta", "cpu")
