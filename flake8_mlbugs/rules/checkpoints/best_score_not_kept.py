from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import checkpoints
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB413", Level.ERROR, yields_to=["MLB412"], preview=True)
def best_score_not_kept(program: Program) -> Iterator[Report]:
    """The best score so far is never updated, or is overwritten in every epoch.

    If it keeps its first value, every epoch counts as the best: the "best" checkpoint is the last one, and
    early stopping never comes. If every score replaces it, an epoch only has to beat the one before. If it is
    updated before the test, or starts where no score can beat it, the best model is never saved.

    ## Example
    ```python
    import torch

    best_loss = float("inf")
    for epoch in range(20):
        loss = train_and_validate(model)
        if loss < best_loss:
            torch.save(model.state_dict(), "best.pt")
    ```

    ## Fix
    ```python
    import torch

    best_loss = float("inf")
    for epoch in range(20):
        loss = train_and_validate(model)
        if loss < best_loss:
            best_loss = loss
            torch.save(model.state_dict(), "best.pt")
    ```

    ## When to ignore
    When the variable is a fixed bar, or the last epoch's score: then give it a name that says so.
    """
    for contest in program.shared(checkpoints.contests):
        if contest.keeps or (checkpoints.is_called_best(contest) and contest.direction(program)):
            if report := _judge(program, contest):
                yield report
    for at, best, score, stays_none in checkpoints.never_past_the_first(program):
        harm = "it stays None, and every score" if stays_none else "any score that beats the first"
        yield Report(
            at,
            f"`{best}` is never updated, so {harm} counts as the best; "
            f"set it to `{score}` when that is better",
        )


def _judge(program: Program, contest: checkpoints.Contest) -> Report | None:
    at, best, score = contest.at, f"`{contest.best.text}`", f"`{contest.score.text}`"
    last = "the model that is kept is the last one" if contest.keeps else "the last one is taken for the best"
    if checkpoints.is_updated_too_early(program, contest):
        return Report(
            at,
            f"{best} already holds this {score}, so the test always comes out the same way; "
            "update it after the test",
        )
    if checkpoints.cannot_be_beaten(program, contest):
        start = "-inf" if contest.keeps_the_higher else "inf"
        return Report(
            at,
            f"{best} starts at a value that no {score} can beat, so this test never finds a best one; "
            f"start it at {start}",
        )
    if (update := checkpoints.overwriting(program, contest)) and checkpoints.is_called_best(contest):
        return Report(
            update.at,
            f"{best} takes every {score}, better or not, so a score only has to beat the one before it; "
            "update it only when the test finds a better one",
            [(at, "it is compared here")],
            cause=at,
        )
    if where := checkpoints.standing_still(program, contest) or checkpoints.forgetting_epochs(
        program, contest
    ):
        if contest.updates:
            problem, repair = "is back at its first value on each round", "keep it from one round to the next"
        else:
            problem, repair = "is never updated", f"set it to {score} when that is better"
        return Report(
            at,
            f"{best} {problem}, so every {score} beats it and {last}; {repair}",
            [(where, "this repeats the test")],
        )
    return None
