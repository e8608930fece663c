"""MLB074, MLB075, MLB076 and MLB313."""

import pytest
from harness import edit, prove

TWO_MODULES = """
    import torch
    from torch import nn

    torch.manual_seed(0)
    encoder, head = nn.Linear(4, 4), nn.Linear(4, 1)
    start = head.weight.detach().clone()
    optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], lr=0.1)
    for step in range(3):
        optimizer.zero_grad()
        head(encoder(torch.ones(2, 4)).tanh()).square().mean().backward()
        optimizer.step()
"""


def test_a_module_that_no_optimizer_holds_keeps_its_random_weights():
    buggy, fixed = prove("MLB074", edit(TWO_MODULES, ", *head.parameters()", ""), TWO_MODULES)
    assert buggy["head"].weight.grad.any()
    assert buggy["head"].weight.equal(buggy["start"])
    assert not fixed["head"].weight.equal(fixed["start"])


ACCUMULATED = """
    import torch
    from accelerate import Accelerator
    from torch import nn

    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
    model = nn.Linear(2, 1, bias=False)
    nn.init.zeros_(model.weight)
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, 10)
    average = torch.optim.swa_utils.AveragedModel(model)
    model, optimizer = accelerator.prepare(model, optimizer)
    for x in 100 * torch.eye(2):
        with accelerator.accumulate(model):
            accelerator.backward(model(x).sum())
            if accelerator.sync_gradients:
                accelerator.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            if accelerator.sync_gradients:
                scheduler.step()
            if accelerator.sync_gradients:
                average.update_parameters(model)
"""


def on_every_micro_batch(statement):
    return edit(ACCUMULATED, f"if accelerator.sync_gradients:\n            {statement}", statement)


def test_clipping_a_partial_sum_lets_the_last_batch_outweigh_the_first():
    buggy, fixed = prove("MLB075", on_every_micro_batch("accelerator.clip"), ACCUMULATED)
    (first, last), (one, other) = (run["model"].weight[0].tolist() for run in (buggy, fixed))
    assert last == pytest.approx(50 * first, rel=1e-3)
    assert one == other


def test_a_scheduler_and_an_average_count_each_micro_batch():
    buggy, fixed = prove("MLB075", on_every_micro_batch("scheduler.step"), ACCUMULATED)
    assert (buggy["scheduler"].last_epoch, fixed["scheduler"].last_epoch) == (2, 1)
    buggy, fixed = prove("MLB075", on_every_micro_batch("average.update"), ACCUMULATED)
    assert (buggy["average"].n_averaged, fixed["average"].n_averaged) == (2, 1)


SCHEDULED = """
    import torch
    import torch.nn.functional as F
    from torch import nn

    torch.manual_seed(0)
    model = nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.1)
    for epoch in range(4):
        optimizer.zero_grad()
        loss = F.mse_loss(model(torch.zeros(2, 4)), torch.zeros(2, 1))
        loss.backward()
        optimizer.step()
        scheduler.step()
    rate = optimizer.param_groups[0]["lr"]
"""


def test_a_scheduler_that_is_given_the_loss_stays_in_its_first_epoch():
    buggy, fixed = prove(
        "MLB076", edit(SCHEDULED, "scheduler.step()", "scheduler.step(loss.item())"), SCHEDULED
    )
    assert (buggy["rate"], fixed["rate"]) == pytest.approx((1e-2, 1e-4))


POSITIONS = """
    import torch

    places = torch.arange(1024, dtype=torch.float32)
    distinct = len(torch.outer(places.float(), torch.tensor([1.0, 0.01])).sin().unique(dim=0))
"""
AVERAGE = """
    import copy

    import torch
    from torch import nn

    model = nn.Linear(4, 1, bias=False)
    nn.init.ones_(model.weight)
    average = copy.deepcopy(model).float()
    nn.init.constant_(model.weight, 1.5)
    with torch.no_grad():
        for step in range(1000):
            for slow, fast in zip(average.parameters(), model.parameters()):
                slow.lerp_(fast.to(slow.dtype), 0.001)
"""
WEIGHTS = """
    import torch
    from torch import nn

    model = nn.Linear(4, 1, bias=False)
    nn.init.constant_(model.weight, {start})
    model = model.float()
    start = model.weight.detach().clone()
    optimizer = torch.optim.AdamW(model.parameters(), lr={rate}, eps=1e-4)
    for step in range(20):
        optimizer.zero_grad()
        model(torch.ones(1, 4, dtype=start.dtype)).sum().backward()
        optimizer.step()
    moved = (start - model.weight).mean().item()
"""


def test_neighbouring_positions_share_an_embedding():
    buggy, fixed = prove("MLB313", edit(POSITIONS, "torch.float32", "torch.bfloat16"), POSITIONS)
    assert (buggy["distinct"], fixed["distinct"]) == (513, 1024)


def test_an_average_in_bfloat16_never_moves():
    buggy, fixed = prove("MLB313", edit(AVERAGE, ".float()", ".bfloat16()"), AVERAGE)
    assert buggy["average"].weight.mean().item() == 1.0
    assert fixed["average"].weight.mean().item() == pytest.approx(1.316, abs=1e-3)


@pytest.mark.parametrize(("cast", "start", "rate"), [("bfloat16", 0.02, 6e-5), ("half", 0.07, 3e-5)])
def test_steps_at_the_largest_rate_that_is_reported_are_lost(cast, start, rate):
    wide = WEIGHTS.format(start=start, rate=rate)
    buggy, fixed = prove("MLB313", edit(wide, ".float()", f".{cast}()"), wide)
    assert buggy["moved"] == 0
    assert fixed["moved"] == pytest.approx(20 * rate, rel=0.01)
