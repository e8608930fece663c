"""MLB006 and MLB007 on PyTorch and Lightning."""

import pytest
from harness import edit, prove

from flake8_mlbugs.models.torch.schedulers import ENDLESS

TRAINING = """
    import torch
    from torch import nn

    torch.manual_seed(0)
    loader, epochs, rates = torch.utils.data.DataLoader(torch.ones(4, 2), shuffle=True), 4, []
    model = nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    scheduler = torch.optim.lr_scheduler.PolynomialLR(optimizer, total_iters=epochs)
    for epoch in range(epochs):
        for x in loader:
            rates.append(optimizer.param_groups[0]["lr"])
            optimizer.zero_grad()
            model(x).sum().backward()
            optimizer.step()
        scheduler.step()
"""
UNSTEPPED = edit(TRAINING, "    scheduler.step()\n", "")


def test_stepping_first_skips_the_first_rate():
    buggy, fixed = prove("MLB006", edit(UNSTEPPED, "    for x", "    scheduler.step()\n    for x"), TRAINING)
    assert (buggy["rates"][0], fixed["rates"][0]) == (0.75, 1.0)


def test_an_unstepped_scheduler_keeps_the_first_rate():
    buggy, fixed = prove("MLB006", UNSTEPPED, TRAINING)
    assert set(buggy["rates"]) == {1.0}
    assert fixed["rates"][-1] == pytest.approx(0.25)


def test_a_schedule_in_epochs_runs_out_in_the_first_epoch():
    buggy, fixed = prove("MLB007", edit(TRAINING, "scheduler.step()", "    scheduler.step()"), TRAINING)
    assert set(buggy["rates"][4:]) == {0.0}
    assert min(fixed["rates"]) > 0


LIGHTNING = """
    import lightning as L
    import torch

    class Model(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 1)

        def training_step(self, batch):
            return self.layer(batch).sum()

        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), lr=1.0)
            steps = self.trainer.estimated_stepping_batches
            scheduler = torch.optim.lr_scheduler.PolynomialLR(optimizer, total_iters=steps)
            return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    torch.manual_seed(0)
    trainer = L.Trainer(max_epochs=1, accelerator="cpu", barebones=True)
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(4, 2), shuffle=True))
    rate = trainer.optimizers[0].param_groups[0]["lr"]
"""


def test_lightning_steps_once_an_epoch_by_default():
    buggy, fixed = prove("MLB007", edit(LIGHTNING, ', "interval": "step"', ""), LIGHTNING)
    assert (buggy["rate"], fixed["rate"]) == (0.75, 0.0)


def test_a_length_of_one_epoch_is_mended_by_resizing_and_not_by_moving_the_step():
    six_epochs = edit(TRAINING, "), 4, []", "), 6, []")
    too_short = edit(six_epochs, "total_iters=epochs", "total_iters=len(loader)")
    buggy, fixed = prove("MLB007", too_short, six_epochs)
    assert buggy["rates"][-1] == 0 < fixed["rates"][-1]
    _, moved = prove("MLB007", too_short, edit(too_short, "scheduler.step()", "    scheduler.step()"))
    assert moved["rates"][4] == 0


def test_which_schedules_of_transformers_ignore_their_length():
    import torch
    from transformers import SchedulerType, get_scheduler

    def rates(kind, length):
        optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], lr=1.0)
        scheduler, seen = get_scheduler(kind, optimizer, 2, length), []
        for _ in range(8):
            seen.append(optimizer.param_groups[0]["lr"])
            optimizer.step()
            scheduler.step(*[1.0] * (kind == SchedulerType.REDUCE_ON_PLATEAU))
        return seen

    assert set(rates("constant", 4)) == {1.0}
    assert all(rates(kind, 4) == rates(kind, 400) for kind in ENDLESS)
    assert all(rates(kind, 4) != rates(kind, 400) for kind in ("linear", "cosine", "polynomial"))
