from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import Cause, is_only_for_evaluation, is_skipped_in_evaluation
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.autograd._cuts import severed
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB031", Level.ERROR, yields_to=("MLB008",), default_up_to=Extent.SCRIPT)
def forward_without_gradients(program: Program) -> Iterator[Report]:
    """The forward pass that is being trained runs under `no_grad` or `inference_mode`.

    No graph is recorded there. `backward()` raises if nothing else in the loss needs a gradient; otherwise
    it runs, and the network that was called inside the block never learns.

    ## Example
    ```python
    import torch

    with torch.no_grad():
        output = model(x)
    torch.nn.functional.cross_entropy(output, y).backward()
    ```

    ## Fix
    ```python
    import torch

    output = model(x)
    torch.nn.functional.cross_entropy(output, y).backward()
    ```

    ## When to ignore
    When a module is left in the optimizer although it is meant to stay fixed. Teachers, target networks and
    frozen encoders that no optimizer holds are not reported, nor is code under `enable_grad`.
    """
    for backward, cut, what, consequence in severed(program, Cause.MODE):
        switch = cut.culprit
        if is_skipped_in_evaluation(backward.at, switch) or is_only_for_evaluation(switch, backward.at):
            continue
        mode = switch.name.rpartition(".")[2]
        yield Report(
            switch if switch.module is program.module else backward.at,
            f"{what} (backward on {program.where(backward.at)}) depends on a forward pass under {mode}, so "
            f"{consequence}; run it with gradients on",
            [(cut.at, "computed with no graph"), (backward.at, "the gradient starts here")],
            cause=switch,
        )
