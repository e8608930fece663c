from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import LossComputed
from flake8_mlbugs.domain.tensors import Scale, scale_reaching, scale_trail
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import take_logits
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.losses._scales import is_hooked, is_named_logits, learnt_product

_WITH_LOGITS = {"BCELoss": "BCEWithLogitsLoss", "binary_cross_entropy": "binary_cross_entropy_with_logits"}
_NEGATIVE = (Scale.TANH, Scale.LOG_SIGMOID, Scale.LOG_SOFTMAX)


@rule("MLB022", Level.ERROR)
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
    for loss in program.events(LossComputed):
        better = _WITH_LOGITS.get(loss.label)
        if not better or not loss.at.name.startswith("torch."):
            continue
        if any(is_hooked(program, each) for each in loss.prediction.scales):
            continue
        advice = f"{loss.label}, which takes probabilities and raises outside 0 to 1; use {better}"
        if scaled := scale_reaching(loss.prediction, loss.at, Scale.LOGITS):
            made = scaled.at.written_at
            fix = None if scaled.guards else take_logits(program, loss, better)
            evidence = scale_trail(scaled, loss.at, "the last layer, with no sigmoid after it")
            yield Report(
                loss.at, f"raw logits ({program.where(made)}) feed {advice}", evidence, fix, cause=made
            )
        elif scaled := scale_reaching(loss.prediction, loss.at, *_NEGATIVE):
            made = scaled.at.written_at
            yield Report(
                loss.at,
                f"{scaled.kind.value} ({program.where(made)}) gives negative values and feeds "
                f"{advice} on the logits",
                scale_trail(scaled, loss.at, "not probabilities"),
                cause=made,
            )
        elif product := learnt_product(loss.prediction):
            evidence = [(product, "the scores, with no sigmoid after them")]
            yield Report(loss.at, f"raw logits ({program.where(product)}) feed {advice}", evidence)
        elif is_named_logits(loss.prediction):
            yield Report(loss.at, f"a value named logits (the model is out of sight) feeds {advice}")
