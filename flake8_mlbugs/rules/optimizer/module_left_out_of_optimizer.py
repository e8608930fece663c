from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import processes
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB074", Level.ERROR, yields_to=("MLB008",), preview=True)
def module_left_out_of_optimizer(program: Program) -> Iterator[Report]:
    """A newly built module is on the way to the loss, and no optimizer holds its weights.

    It gets gradients and keeps its random start. The rest of the network learns to work round it, so the loss
    still falls. It happens to a head, a projector, or a loss with weights of its own, that is built beside
    the model.

    ## Example
    ```python
    encoder, head = nn.Linear(8, 4), nn.Linear(4, 1)
    optimizer = torch.optim.Adam(encoder.parameters())
    for x, y in loader:
        optimizer.zero_grad()
        criterion(head(encoder(x).relu()), y).backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    encoder, head = nn.Linear(8, 4), nn.Linear(4, 1)
    optimizer = torch.optim.Adam([*encoder.parameters(), *head.parameters()])
    for x, y in loader:
        optimizer.zero_grad()
        criterion(head(encoder(x).relu()), y).backward()
        optimizer.step()
    ```

    ## When to ignore
    When a random projection is meant to stay fixed. Then freeze it with `requires_grad_(False)`, which saves
    its gradients too. One that is frozen, pretrained, loaded, copied or updated by hand is not reported.
    """
    for module, backward, step in processes.unheld_weights(program):
        made, built = module.origin or backward.at, step.optimizer.origin or step.at
        name, optimizer = name_of(module, "this module"), name_of(step.optimizer, "the optimizer")
        yield Report(
            built,
            f"{name} ({program.where(made)}) gets gradients but no optimizer holds it, so it keeps its "
            f"random weights; give its parameters to {optimizer}, or freeze it",
            [(made, "starts at random"), (backward.at, "sends gradients into it")],
            cause=made,
        )
