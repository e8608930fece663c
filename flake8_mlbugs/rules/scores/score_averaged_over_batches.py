from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import units
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB702", Level.WARNING, default_up_to=Extent.SCRIPT)
def score_averaged_over_batches(program: Program) -> Iterator[Report]:
    """F1, AUC, precision or recall is computed for each batch, and then averaged.

    These scores are ratios of counts or ranks of the whole set. Their mean over batches is another number,
    which changes with the batch size and the order of the rows: a class that is missing from a batch scores 0
    there. The rule follows running totals, lists and meters. It also reports such a value that Lightning's
    `self.log` averages over the epoch, and a plain function that is named for such a score among the
    `metrics` of a Keras model.

    Accuracy, losses, micro averages and the Dice score of each image do average, and are left alone. So is a
    running mean that only a progress bar shows.

    ## Example
    ```python
    import torch
    from sklearn.metrics import f1_score

    @torch.no_grad()
    def evaluate(model, loader):
        model.eval()
        scores = []
        for x, y in loader:
            scores.append(f1_score(y, model(x).argmax(1), average="macro"))
        return sum(scores) / len(scores)
    ```

    ## Fix
    ```python
    import torch
    from sklearn.metrics import f1_score

    @torch.no_grad()
    def evaluate(model, loader):
        model.eval()
        truth, predicted = [], []
        for x, y in loader:
            truth.extend(y.tolist())
            predicted.extend(model(x).argmax(1).tolist())
        return f1_score(truth, predicted, average="macro")
    ```

    ## When to ignore
    When each batch is one image, query or user, and the mean over those is the score that you want.
    """
    for found in units.averaged_scores(program):
        yield Report(
            found.score,
            f"{found.label} is computed for each batch and then averaged ({program.where(found.at)}), which "
            "is not the score of the whole set and changes with the batch size; collect all predictions "
            "and score them once",
            [(found.at, "the scores of the batches are averaged here")],
            cause=found.score,
        )
    for compiled, function in units.keras_batch_scores(program):
        yield Report(
            compiled,
            f"Keras runs the function {function.name} on each batch and averages the results, which is not "
            "the score of the whole set; use a keras.metrics class, which adds up the counts",
            [(function.at, "the function is defined here")],
            cause=function.node,
        )
