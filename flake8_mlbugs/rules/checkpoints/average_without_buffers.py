from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, receiver_text
from flake8_mlbugs.queries.training import checkpoints
from flake8_mlbugs.queries.values import Call
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB415", Level.WARNING, preview=True)
def average_without_buffers(program: Program) -> Iterator[Report]:
    """An average of a model with batch norm leaves out its buffers.

    The running mean and variance are buffers, and `parameters()` does not list them. A copy that is only run
    in eval mode keeps the statistics that it was made with, so its outputs are far off, however good its
    weights are. `AveragedModel` copies the latest statistics (since PyTorch 2.0). Those do not fit the plain
    average of many epochs, which needs `update_bn`.

    ## Example
    ```python
    import copy

    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 1))
    average = copy.deepcopy(model).eval()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for x, y in loader:
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
        for mean, weight in zip(average.parameters(), model.parameters()):
            mean.data.lerp_(weight.data, 0.01)
    torch.save(average.state_dict(), "average.pt")
    ```

    ## Fix
    ```python
    import copy

    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 1))
    average = copy.deepcopy(model).eval()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for x, y in loader:
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
        for mean, weight in zip(average.parameters(), model.parameters()):
            mean.data.lerp_(weight.data, 0.01)
        for kept, latest in zip(average.buffers(), model.buffers()):
            kept.copy_(latest)
    torch.save(average.state_dict(), "average.pt")
    ```

    ## When to ignore
    When another script gathers the statistics afresh. A teacher that runs in train mode gathers its own, and
    is not reported.
    """
    for found in checkpoints.stale_statistics(program):
        name = name_of(found.model, "the copy")
        if isinstance(found.at, Call) and found.at.first is found.model:
            name = receiver_text(found.at, name)
        if found.is_copied:
            message = (
                f"{name} averages the weights of many steps but has the batch-norm statistics of the last, "
                "which do not fit them; call torch.optim.swa_utils.update_bn before it is used"
            )
        else:
            message = (
                f"this updates only the parameters of {name}, so its batch norm keeps the statistics that it "
                "started with; copy the buffers too"
            )
        trail = [(found.layer, "this layer has running statistics"), (found.use, "the average is used here")]
        yield Report(found.at, message, trail, cause=found.model)
