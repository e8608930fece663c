from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FORWARD, Backward, ModelFitted, RowsSplit, Unseen, WeightsLoaded
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import model_uses
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.training import overlap, parts_of
from flake8_mlbugs.queries.values import Object, Value
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.leakage._folds import fold_loop, omissions

_RESETS = (
    Op(".apply"),
    Op(".reset_parameters"),
    Op(".set_weights"),
    Op(".load_weights"),
    Op(".load_state_dict"),
)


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
    resuming = {fit.at for fit in program.events(ModelFitted) if fit.resumes and fit.at.loops}
    if not resuming and not any(each.at.loops for each in program.events(Backward)):
        return
    has_splitter = any(split.folds and not split.internal for split in program.events(RowsSplit))
    if not has_splitter and not program.shared(omissions):
        return
    for use in program.shared(model_uses):
        goes_on = use.trains and (use.at in resuming or use.at.layer)
        model, loop = use.model, fold_loop(program, use) if goes_on else None
        if not model or not loop:
            continue
        if all(each.born < loop.born for each in model.options()) and not _may_be_reset(program, model, loop):
            outermost = [each.at for each in use.at.invocations if each.born > loop.born]
            yield Report(
                outermost[-1] if outermost else use.at,
                f"{name_of(model, 'the model')} is built once, before the loop over folds "
                f"({program.where(loop.at)}), so each fold is scored on rows that earlier folds trained on; "
                "build it anew in each fold",
                [(model.origin, "it is built here")] if model.origin else [],
                cause=loop.at,
            )


def _may_be_reset(program: Program, model: Value, loop: Loop) -> bool:
    if any(each.at.inside(loop) and overlap(each.module, model) for each in program.events(WeightsLoaded)):
        return True
    if any(part.born > loop.born for part in parts_of(model) if isinstance(part, Object)):
        return True
    if any(call.inside(loop) for call in program.calls(*_RESETS)):
        return True
    escapes = [each for each in program.events(Unseen) if each.at.inside(loop) and each.at.op != ops.PREDICT]
    return any(FORWARD not in each.at.ambient and each.reaches(model) for each in escapes)
