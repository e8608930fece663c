"""MLB401 to MLB406. They all run on one pair of processes."""

import math

import pytest
from harness import edit, prove
from process_pair import two_processes


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with two_processes(tmp_path_factory.mktemp("pair")) as run:
        yield run


REPLICATED = """
    import torch
    from torch import nn

    torch.manual_seed(0)
    x = torch.full((1, 2), 1.0 + torch.distributed.get_rank())
    model = nn.parallel.DistributedDataParallel(nn.Linear(2, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(2):
        optimizer.zero_grad()
        model(x).sum().backward()
        optimizer.step()
    result = model.module.weight.sum().item()
"""
ACCELERATED = edit(
    edit(REPLICATED, "import torch\n", "import torch\nfrom accelerate import Accelerator\n"),
    "model = nn.parallel.DistributedDataParallel(nn.Linear(2, 1))",
    "accelerator = Accelerator(cpu=True)\nmodel = accelerator.prepare(nn.Linear(2, 1))",
)


@pytest.mark.parametrize(
    ("program", "bare"),
    [(REPLICATED, "model.module"), (ACCELERATED, "accelerator.unwrap_model(model)")],
    ids=["DDP", "Accelerate"],
)
def test_the_copies_drift_apart(pair, program, bare):
    buggy, fixed = prove("MLB401", edit(program, "model(x)", f"{bare}(x)"), program, run=pair)
    assert buggy["results"][0] - buggy["results"][1] == pytest.approx(0.4, abs=1e-5)
    assert fixed["results"][0] == fixed["results"][1]


def test_one_call_of_the_wrapper_averages_every_gradient(pair):
    both = edit(REPLICATED, "model(x).sum()", "(model(x) + model.module(x)).sum()")
    _, fixed = prove("MLB401", edit(REPLICATED, "model(x)", "model.module(x)"), both, run=pair)
    assert fixed["results"][0] == fixed["results"][1]


SHARDED = """
    import torch
    from accelerate import Accelerator
    from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

    data = TensorDataset(torch.arange(16))
    loader = Accelerator(cpu=True).prepare(DataLoader(data, batch_size=2))
    result = [row for (batch,) in loader for row in batch.tolist()]
"""


def test_half_of_the_rows_are_never_seen(pair):
    twice = edit(SHARDED, "batch_size=2", "batch_size=2, sampler=DistributedSampler(data)")
    buggy, fixed = prove("MLB402", twice, SHARDED, run=pair)
    assert [len({*run["results"][0], *run["results"][1]}) for run in (buggy, fixed)] == [8, 16]


SCHEDULED = """
    import torch
    from accelerate import Accelerator
    from torch import nn

    accelerator, steps, result = Accelerator(cpu=True), 4, []
    model = nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps * accelerator.num_processes)
    model, optimizer, scheduler = accelerator.prepare(model, optimizer, scheduler)
    for step in range(steps):
        result.append(round(scheduler.get_last_lr()[0], 6))
        accelerator.backward(model(torch.ones(1, 2)).sum())
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
"""


def test_the_schedule_ends_half_way(pair):
    buggy, fixed = prove("MLB403", edit(SCHEDULED, " * accelerator.num_processes", ""), SCHEDULED, run=pair)
    assert buggy["results"][0] == [1.0, 0.5, 0.0, 0.0]
    assert fixed["results"][0] == [1.0, 0.75, 0.5, 0.25]


CLIPPED = """
    import torch
    from torch import nn
    from torch.distributed.fsdp import FullyShardedDataParallel

    model = FullyShardedDataParallel(nn.Linear(4, 1, bias=False), device_id=torch.device("cpu"))
    model(torch.tensor([[3.0, 0.0, 0.0, 4.0]])).sum().backward()
    model.clip_grad_norm_(1.0)
    result = sum(each.grad.norm().item() for each in model.parameters())
"""


def test_each_shard_is_clipped_by_its_own_norm(pair):
    plain = edit(CLIPPED, "model.clip_grad_norm_(", "nn.utils.clip_grad_norm_(model.parameters(), ")
    buggy, fixed = prove("MLB404", plain, CLIPPED, run=pair)
    assert buggy["results"] == pytest.approx([1.0, 1.0], abs=1e-4)
    assert fixed["results"] == pytest.approx([0.6, 0.8], abs=1e-4)
    assert math.hypot(*fixed["results"]) == pytest.approx(1.0, abs=1e-4)


NOISY = """
    import torch
    from torch import nn

    torch.manual_seed(7 + torch.distributed.get_rank())
    model, result = nn.parallel.DistributedDataParallel(nn.Linear(2, 1)), []
    for step in range(2):
        noise = torch.randn(1, 2)
        model(noise).sum().backward()
        result += noise[0].tolist()
"""


def test_every_process_draws_the_same_noise(pair):
    buggy, fixed = prove("MLB406", edit(NOISY, " + torch.distributed.get_rank()", ""), NOISY, run=pair)
    assert buggy["results"][0] == buggy["results"][1]
    assert set(fixed["results"][0]).isdisjoint(fixed["results"][1])


STREAM = """
    from torch.utils.data import DataLoader, IterableDataset, get_worker_info


    class Numbers(IterableDataset):
        def __iter__(self):
            return iter(range(get_worker_info().id, 4, 2))


    result = sorted(DataLoader(Numbers(), batch_size=None, num_workers=2, multiprocessing_context="fork"))
"""
DRAWN = """
    import numpy as np
    from torch.utils.data import DataLoader, Dataset


    class Noise(Dataset):
        def __init__(self):
            self.rng = np.random.default_rng()

        def __len__(self):
            return 4

        def __getitem__(self, index):
            return np.random.random()


    loader = DataLoader(Noise(), batch_size=None, num_workers=2, multiprocessing_context="fork")
    result = [number for epoch in range(2) for number in loader]
"""


def test_each_worker_yields_every_item(pair):
    buggy, fixed = prove("MLB405", edit(STREAM, "get_worker_info().id, 4, 2", "4"), STREAM, run=pair)
    assert buggy["results"][0] == [0, 0, 1, 1, 2, 2, 3, 3]
    assert fixed["results"][0] == [0, 1, 2, 3]


def test_workers_and_epochs_repeat_a_generator_of_the_data_set(pair):
    buggy, fixed = prove("MLB405", edit(DRAWN, "np.random.random()", "self.rng.random()"), DRAWN, run=pair)
    assert [len(set(run["results"][0])) for run in (buggy, fixed)] == [2, 8]
