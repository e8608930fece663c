from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import Cause
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import COMPARISONS
from flake8_mlbugs.rules.autograd._cuts import severed
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB035", Level.ERROR)
def discrete_step_before_loss(program: Program) -> Iterator[Report]:
    """An argmax, a rounding or a comparison lies on the only path from the network to the loss.

    Such a step has no gradient, or one that is zero everywhere. After `round` or `sign`, training runs and no
    weight moves. After `argmax` or a comparison, `backward()` raises unless some other term needs a gradient.

    ## Example
    ```python
    import torch

    mask = torch.sigmoid(model(x)).round()
    loss = 1 - 2 * (mask * y).sum() / (mask.sum() + y.sum())
    loss.backward()
    ```

    ## Fix
    ```python
    import torch

    mask = torch.sigmoid(model(x))
    loss = 1 - 2 * (mask * y).sum() / (mask.sum() + y.sum())
    loss.backward()
    ```

    ## When to ignore
    When a term is added only to be shown. Masks, pseudo-labels and straight-through estimators are not
    reported.
    """
    for backward, cut, what, consequence in severed(program, Cause.DISCRETE):
        at = cut.at
        step = "a comparison" if at.op in COMPARISONS else f"{at.name.rpartition('.')[2]}()"
        yield Report(
            at,
            f"{step} passes no gradient back from {what} (backward on {program.where(backward.at)}), so "
            f"{consequence}; compute the loss from the scores or probabilities",
            [(backward.at, "the gradient starts here")],
            cause=at,
        )
