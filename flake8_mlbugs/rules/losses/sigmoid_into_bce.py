from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.tensors import Scale, scale_trail
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import SIGMOID_LIMIT, losses_given, magnitude
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB021", Level.WARNING, default_up_to=Extent.ELSEWHERE)
def sigmoid_into_bce(program: Program) -> Iterator[Report]:
    """A sigmoid feeds `BCELoss`, where `BCEWithLogitsLoss` would be exact.

    In floating point a sigmoid reaches exactly 0 or 1. There is no NaN, since the loss clamps its logarithm,
    but the gradient dies on the very examples that the model gets most confidently wrong. `BCELoss` also
    refuses to run under CUDA autocast.

    ## Example
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 1), nn.Sigmoid())
    loss = nn.BCELoss()(model(x), y)
    ```

    ## Fix
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 1))
    loss = nn.BCEWithLogitsLoss()(model(x), y)
    ```

    ## When to ignore
    When the scores are known to stay small. A cosine is not reported, nor is a product or mix of
    probabilities, which has no logit form.
    """
    for loss, scaled in losses_given(program, Scale.PROBABILITIES, Scale.SIGMOID):
        can_saturate = scaled.at.op != ops.SIGMOID or magnitude(scaled.at.first) > SIGMOID_LIMIT
        if loss.binary and loss.at.op == ops.BINARY_CROSS_ENTROPY and can_saturate:
            better = "BCEWithLogitsLoss" if loss.at.layer else "binary_cross_entropy_with_logits"
            yield Report(
                loss.at,
                f"sigmoid ({program.where(scaled.at.written_at)}) feeds {loss.label}, so the gradient dies "
                f"on confident mistakes; drop the sigmoid and use {better}",
                scale_trail(scaled, loss.at, "the sigmoid"),
                cause=scaled.at.written_at,
            )
