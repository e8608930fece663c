from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import receiver_text
from flake8_mlbugs.queries.training import empty_steps
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB002", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def cleared_before_step(program: Program) -> Iterator[Report]:
    """Gradients are cleared between the backward pass and the optimizer's step.

    The step then finds no gradients and leaves the weights as they were. Nothing is raised, and the loss
    never falls.

    ## Example
    ```python
    for x, y in loader:
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.zero_grad()
        optimizer.step()
    ```

    ## Fix
    ```python
    for x, y in loader:
        loss = criterion(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    ```

    ## When to ignore
    When a hook has already applied the gradients. Clearing another optimizer's gradients is not reported,
    nor is a clearing that a second backward pass follows.
    """
    for step, (cleared, wasted) in program.shared(empty_steps).items():
        if wasted:
            clear = f"{receiver_text(cleared.at, 'optimizer')}.zero_grad()"
            yield Report(
                cleared.at,
                f"{clear} erases the gradients of the backward ({program.where(wasted.at)}) before the step "
                f"({program.where(step.at)}), so the weights never change; move it before the backward",
                [(wasted.at, "computes the gradients"), (step.at, "finds none")],
            )
