from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import copy_model
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, quote
from flake8_mlbugs.queries.training import checkpoints
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB414", Level.ERROR, preview=True)
def copy_is_the_same_model(program: Program) -> Iterator[Report]:
    """A target, average or reference model is the trained one under another name, or is synced with itself.

    Assignment, `.to(device)`, `.eval()` and `copy.copy` make no new weights. The "copy" then moves with every
    step: a target network does not hold still, a moving average averages nothing, and the distance to a
    reference model is always zero.

    ## Example
    ```python
    import torch

    model = torch.nn.Linear(8, 2)
    average = model
    for step in range(1000):
        train_step(model)
        for mean, weight in zip(average.parameters(), model.parameters()):
            mean.data.lerp_(weight.data, 0.01)
    ```

    ## Fix
    ```python
    import copy

    import torch

    model = torch.nn.Linear(8, 2)
    average = copy.deepcopy(model)
    for step in range(1000):
        train_step(model)
        for mean, weight in zip(average.parameters(), model.parameters()):
            mean.data.lerp_(weight.data, 0.01)
    ```

    ## When to ignore
    When one network is meant to play both parts, as with an adapter that is switched off for the reference
    pass. A setting that chooses between a copy and the model itself is not reported.
    """
    for sync in checkpoints.syncs_with_itself(program):
        at, use = checkpoints.where_paired(sync), (sync.at, "this copies the model onto itself")
        if aliases := checkpoints.aliases_of(program, sync.source, sync.at):
            yield _second_name(program, aliases[0], use)._replace(cause=at)
        else:
            yield Report(
                at,
                f"both sides of this update are the weights of {name_of(sync.source, 'one model')}, so no "
                "copy lags behind; copy from the trained model into another, made by copy.deepcopy",
                [] if at is sync.at else [use],
                cause=at,
            )
    for alias, run in checkpoints.aliased_teachers(program):
        yield _second_name(program, alias, (run, "its outputs go into the training of the same weights"))


def _second_name(program: Program, alias: checkpoints.Alias, use: tuple[Site, str]) -> Report:
    source = quote(alias.source, "the model")
    return Report(
        alias.at,
        f"{alias.name} is only another name for {source}, so it changes with every training step; "
        f"make it copy.deepcopy({source})",
        [use],
        copy_model(program, alias.at, alias.source),
    )
