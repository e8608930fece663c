from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import roles
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import RESETTING, continued_in_folds
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import parts_of
from flake8_mlbugs.queries.values import Object
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB080", Level.ERROR)
def weights_kept_across_folds(program: Program) -> Iterator[Report]:
    """A network keeps its weights from one fold of cross-validation to the next.

    Each later fold is scored on rows that earlier folds trained on, so its score climbs towards the
    training score. PyTorch and Keras go on from the weights that they have. scikit-learn's `fit` starts
    afresh and is not reported, unless `warm_start` is on. Folds that are cut by hand count too.

    ## Example
    ```python
    import torch
    from sklearn.model_selection import KFold
    from torch import nn

    net = nn.Linear(20, 2)
    for seen, unseen in KFold(5).split(X):
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(X[seen]), y[seen]).backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    import torch
    from sklearn.model_selection import KFold
    from torch import nn

    for seen, unseen in KFold(5).split(X):
        net = nn.Linear(20, 2)
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(X[seen]), y[seen]).backward()
        optimizer.step()
    ```

    ## When to ignore
    When the folds only serve as batches, and no fold's score is reported.
    """
    for use, model, loop in continued_in_folds(program):
        parts = [*model.options(), *(each for each in parts_of(model) if isinstance(each, Object))]
        if roles.MODULE in model.types:
            # It may also hold its trainer, optimizers and loaders.
            parts = [each for each in parts if roles.MODULE in each.types or each.is_duck]
        is_older = all(each.born < loop.born for each in parts)
        if is_older and program.never(RESETTING, of=model, between=inside(loop, loop.at)):
            outermost = [each.at for each in use.at.invocations if each.born > loop.born]
            yield Report(
                outermost[-1] if outermost else use.at,
                f"{name_of(model, 'the model')} is built once, before the loop over folds "
                f"({program.where(loop.at)}), so each fold is scored on rows that earlier folds trained on; "
                "build it anew in each fold",
                [(model.origin, "it is built here")] if model.origin else [],
                cause=loop.at,
            )
