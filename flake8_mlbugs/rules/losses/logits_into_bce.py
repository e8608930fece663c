from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Scale, scale_trail
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import is_named_logits, losses_given
from flake8_mlbugs.queries.fixes import take_logits
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Extent, Report, rule

_ADVICE = "{}, which takes probabilities and raises outside 0 to 1; use {}"
_WITH_LOGITS = {"BCELoss": "BCEWithLogitsLoss", "binary_cross_entropy": "binary_cross_entropy_with_logits"}


@rule("MLB022", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def logits_into_bce(program: Program) -> Iterator[Report]:
    """`BCELoss` is given raw logits instead of probabilities.

    `BCELoss` takes values from 0 to 1. It raises as soon as one score leaves that range, which on a GPU
    shows as a device-side assert; until then it trains on the wrong quantity. With the model out of sight,
    the rule trusts a value that is named `logits`, and the message says so: `BCEWithLogitsLoss` on the
    real logits is the better form either way.

    ## Example
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 1))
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
    When a value named `logits` really holds probabilities. Renaming it is the better cure.
    """
    negative = (Scale.TANH, Scale.LOG_SIGMOID, Scale.LOG_SOFTMAX)
    for loss, scaled in losses_given(program, Scale.PROBABILITIES, Scale.LOGITS, *negative):
        if better := _WITH_LOGITS.get(loss.label):
            made, advice = scaled.at.written_at, _ADVICE.format(loss.label, better)
            if scaled.kind is Scale.LOGITS:
                message = f"raw logits ({program.where(made)}) feed {advice}"
                note = "the last layer, with no sigmoid after it"
            else:
                message = f"{scaled.kind.value} ({program.where(made)}) gives negative values and feeds "
                message, note = f"{message}{advice} on the logits", "not probabilities"
            fix = take_logits(program, loss, better) if loss.prediction.scale is Scale.LOGITS else None
            yield Report(loss.at, message, scale_trail(scaled, loss.at, note), fix, cause=made)
    for loss in program.events(LossComputed):
        better = _WITH_LOGITS.get(loss.label)
        if better and loss.at.name.startswith("torch.") and is_named_logits(loss.prediction):
            advice = _ADVICE.format(loss.label, better)
            yield Report(loss.at, f"a value named logits (the model is out of sight) feeds {advice}")
