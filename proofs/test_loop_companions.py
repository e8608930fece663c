"""timm's helpers, weight averages, buffers and the project's own samplers, held against the libraries."""

import pkgutil

import numpy as np
import pytest
import torch
from harness import edit, prove

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.models import load_models
from flake8_mlbugs.models.companions.timm_training import OPTIMIZERS, SCHEDULERS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TIMM = """
    import torch
    from timm.data import Mixup
    from timm.loss import SoftTargetCrossEntropy
    from timm.optim import create_optimizer_v2
    from timm.scheduler import create_scheduler_v2
    from timm.utils import ModelEmaV2, NativeScaler

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4, 2))
    optimizer = create_optimizer_v2(model, "sgd", lr=1e-9)
    scheduler, epochs = create_scheduler_v2(optimizer, "cosine", num_epochs=3)
    finish, average, mix = NativeScaler("cpu"), ModelEmaV2(model), Mixup(prob=0.0, num_classes=2)
    for epoch in range(epochs):
        x, y = mix(torch.ones(2, 1, 2, 2), torch.tensor([0, 0]))
        optimizer.zero_grad()
        finish(SoftTargetCrossEntropy()(model(x), y), optimizer)
        average.update(model)
        scheduler.step(epoch)
    gradient, rate = model[1].bias.grad[0].item(), optimizer.param_groups[0]["lr"]
"""


def test_the_scaler_steps_and_does_not_clear():
    # Without a GPU, the default scaler leaves the loss as it is.
    plain = edit(TIMM, '"cpu"', "")
    buggy, fixed = prove("MLB001", edit(plain, "optimizer.zero_grad()", "pass"), plain)
    assert buggy["gradient"] == pytest.approx(3 * fixed["gradient"], rel=1e-3)


def test_a_timm_scheduler_that_is_never_stepped():
    buggy, fixed = prove("MLB006", edit(TIMM, "scheduler.step(epoch)", "pass"), TIMM)
    assert fixed["rate"] < buggy["rate"] == 1e-9


def test_need_update_holds_the_step_back():
    from timm.utils import NativeScaler

    weight = torch.nn.Parameter(torch.ones(1))
    NativeScaler("cpu")(weight.sum(), torch.optim.SGD([weight], lr=1), need_update=False)
    assert weight.item() == 1 and weight.grad is not None


def test_timms_classes_are_what_the_tables_say():
    base = pkgutil.resolve_name("timm.scheduler.scheduler.Scheduler")
    assert all(issubclass(pkgutil.resolve_name(each), torch.optim.Optimizer) for each in split(OPTIMIZERS))
    assert all(issubclass(pkgutil.resolve_name(each), base) for each in split(SCHEDULERS))


def test_every_other_spelling_exists():
    for name, canonical in load_models().aliases.items():
        if canonical.startswith(("timm.", "ema_pytorch", "torch_ema")) or canonical == "torch.optim":
            pkgutil.resolve_name(name)


@pytest.mark.parametrize(
    "name", [*split("timm.utils.ModelEma{,V2,V3}"), "ema_pytorch.EMA", "torch_ema.ExponentialMovingAverage"]
)
def test_an_average_only_reads_the_model(name):
    model = torch.nn.Linear(2, 1)
    model(torch.ones(2)).backward()
    weight, gradient = model.weight.clone(), model.weight.grad.clone()
    make = pkgutil.resolve_name(name)
    average = make(model.parameters(), 0.9) if name.startswith("torch_ema") else make(model)
    average.update(*[model] * name.startswith("timm"))
    if name.startswith("ema_pytorch"):
        average.eval()
    assert model.training and model.weight.equal(weight) and model.weight.grad.equal(gradient)


@pytest.mark.parametrize("discrete", [True, False])
def test_the_shapes_of_a_replay_sample(discrete):
    from gymnasium import spaces
    from stable_baselines3.common.buffers import ReplayBuffer

    actions = spaces.Discrete(2) if discrete else spaces.Box(-1, 1, (1,))
    memory = ReplayBuffer(4, spaces.Box(-1, 1, (2, 3)), actions, "cpu")
    memory.add(np.zeros((2, 3)), np.zeros((2, 3)), np.zeros(1), np.zeros(1), np.zeros(1), [{}])
    drawn = memory.sample(5)
    assert drawn.observations.shape == drawn.next_observations.shape == (5, 2, 3)
    assert drawn.rewards.shape == drawn.dones.shape == drawn.actions.shape == (5, 1)


def test_an_own_sampler_repeats_its_order():
    program = """
        import torch
        from torch.utils.data import DataLoader, Sampler

        class Shuffled(Sampler):
            epoch = 0

            def set_epoch(self, epoch):
                self.epoch = epoch

            def __iter__(self):
                generator = torch.Generator().manual_seed(self.epoch)
                return iter(torch.randperm(8, generator=generator).tolist())

        model, sampler, orders = torch.nn.Linear(8, 1), Shuffled(), set()
        optimizer = torch.optim.SGD(model.parameters())
        loader = DataLoader(torch.arange(8.0), 8, sampler=sampler)
        for epoch in range(3):
            sampler.set_epoch(epoch)
            for x in loader:
                optimizer.zero_grad()
                model(x).sum().backward()
                optimizer.step()
                orders.add(tuple(x.tolist()))
    """
    buggy, fixed = prove("MLB066", edit(program, "sampler.set_epoch(epoch)", "pass"), program)
    assert (len(buggy["orders"]), len(fixed["orders"])) == (1, 3)
