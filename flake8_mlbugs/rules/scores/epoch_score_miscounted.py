from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import units
from flake8_mlbugs.rules.base import Report, rule

_WORDING = {
    units.Miscount.MEANS_OVER_SAMPLES: (
        "means of batches ({}) are divided by the number of samples, so the score is too small by a factor "
        "of the batch size; multiply each mean by the size of its batch, or divide by the number of batches",
        "each batch adds its mean here",
    ),
    units.Miscount.SUMS_OVER_BATCHES: (
        "sums over samples ({}) are divided by the number of batches, so the score is too large by a factor "
        "of the batch size; divide by the number of samples",
        "each batch adds its sum here",
    ),
    units.Miscount.LAST_BATCH: (
        "this score covers only the last batch, since each batch overwrites the one before ({}); add up or "
        "collect the results of all batches",
        "each batch starts afresh here",
    ),
    units.Miscount.FIRST_BATCH: (
        "the loop always ends here after its first batch, so the total ({}) covers that batch only; move "
        "this statement out of the loop, or remove it",
        "the total is kept here",
    ),
}


@rule("MLB701", Level.ERROR)
def epoch_score_miscounted(program: Program) -> Iterator[Report]:
    """The loss or accuracy of an epoch is divided by the wrong count, or comes from one batch only.

    A loss is the mean over its batch unless it is told otherwise. The sum of these means, divided by the
    number of samples, is too small by a factor of the batch size, so runs with different batch sizes, and
    training and validation, cannot be compared. The rule also reports:

    - sums over the batches, such as `loss.item() * len(x)` or the number of right answers, divided by the
      number of batches;
    - an evaluation that reports what its last batch left, because `=` stands for `+=` or the total is reset
      inside the loop;
    - a loop that keeps totals, and always returns or breaks after its first batch.

    A loss with `reduction="sum"`, one whose reduction is out of sight, and a loader with batches of one are
    left alone. So is the last batch's loss that a training loop prints.

    ## Example
    ```python
    import torch
    import torch.nn.functional as F

    @torch.no_grad()
    def evaluate(model, loader):
        model.eval()
        total = 0.0
        for x, y in loader:
            total += F.cross_entropy(model(x), y).item()
        return total / len(loader.dataset)
    ```

    ## Fix
    ```python
    import torch
    import torch.nn.functional as F

    @torch.no_grad()
    def evaluate(model, loader):
        model.eval()
        total = 0.0
        for x, y in loader:
            total += F.cross_entropy(model(x), y).item() * len(x)
        return total / len(loader.dataset)
    ```

    ## When to ignore
    When the loader is known to give one sample at a time, or all of them at once.
    """
    for found in units.miscounts(program):
        message, note = _WORDING[found.kind]
        yield Report(
            found.at, message.format(program.where(found.term)), [(found.term, note)], cause=found.term
        )
