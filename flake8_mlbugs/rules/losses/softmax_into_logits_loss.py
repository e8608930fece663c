from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.tensors import Scale, scale_trail
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import hold_back_last_activations, losses_given, softmaxes_given
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB020", Level.ERROR, yields_to=["MLB201"], default_up_to=Extent.ELSEWHERE)
def softmax_into_logits_loss(program: Program) -> Iterator[Report]:
    """A loss or distribution that takes logits is given a softmax.

    Cross-entropy applies a softmax of its own. Given probabilities, it sees scores that differ by at most 1:
    with n classes the loss cannot fall below ln(1 + (n - 1) / e), and the gradients flatten. The model still
    learns a little, so the bug can live for a long time.

    ## Example
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 3), nn.Softmax(dim=1))
    loss = nn.CrossEntropyLoss()(model(x), y)
    ```

    ## Fix
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 3))
    loss = nn.CrossEntropyLoss()(model(x), y)
    ```

    ## When to ignore
    When you reproduce published results that had the same bug. A `log_softmax` is harmless, and so is a
    softmax that is used only as the target or at inference; these are not reported. A `loss` method that
    nothing in the file calls is taken to score what its class's `forward` returns.
    """
    hold_back_last_activations(program, Scale.SOFTMAX)
    for loss, scaled in losses_given(program, Scale.LOGITS, Scale.SOFTMAX):
        again = "squashes it again" if loss.binary else "applies it again"
        yield Report(
            loss.at,
            f"softmax ({program.where(scaled.at.written_at)}) feeds {loss.label}, which {again} and flattens "
            "the gradients; pass the logits",
            scale_trail(scaled, loss.at, "the softmax"),
            cause=scaled.at.written_at,
        )
    for call, scaled in softmaxes_given(program, Scale.SOFTMAX):
        yield Report(
            call,
            f"softmax ({program.where(scaled.at.written_at)}) feeds {call.op}, which applies it again and "
            "flattens the gradients; pass the logits",
            scale_trail(scaled, call, "the first softmax"),
            cause=scaled.at.written_at,
        )
