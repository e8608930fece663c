from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import callee_text
from flake8_mlbugs.queries.training import processes
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB401", Level.ERROR, default_up_to=Extent.SCRIPT)
def forward_round_ddp(program: Program) -> Iterator[Report]:
    """The forward pass that is trained goes round `DistributedDataParallel`, so gradients are not averaged.

    The wrapper's own `forward` is what makes the next backward pass average the gradients. If the loss comes
    from `model.module`, from `accelerator.unwrap_model(model)` or from the module as it was before wrapping,
    each process trains a copy of its own on its own share of the data. The copy that is saved has seen only
    that share. On one process nothing differs, so the bug is seldom noticed.

    ## Example
    ```python
    model = nn.parallel.DistributedDataParallel(nn.Linear(8, 1))
    optimizer = torch.optim.AdamW(model.parameters())
    for x, y in loader:
        optimizer.zero_grad()
        criterion(model.module(x), y).backward()
        optimizer.step()
    ```

    ## Fix
    Call the wrapper. If the loss is computed by another method of the module, have `forward` call that.
    ```python
    model = nn.parallel.DistributedDataParallel(nn.Linear(8, 1))
    optimizer = torch.optim.AdamW(model.parameters())
    for x, y in loader:
        optimizer.zero_grad()
        criterion(model(x), y).backward()
        optimizer.step()
    ```

    ## When to ignore
    When the copies are meant to differ, or Accelerate is always launched with DeepSpeed. Generating and
    saving through the bare module are not reported, nor is a loop that also calls the wrapper with gradients
    on, or that reduces the gradients itself.
    """
    for call, _, replica, backward in processes.bypasses(program):
        yield Report(
            call,
            f"{callee_text(call, 'this call')} goes round DistributedDataParallel "
            f"({program.where(replica.at)}), so gradients are never averaged and each process trains a model "
            "of its own; compute the loss by calling the wrapped model",
            [(replica.at, "the model is wrapped"), (backward.at, "uses this process's gradients alone")],
            cause=replica.at,
        )
