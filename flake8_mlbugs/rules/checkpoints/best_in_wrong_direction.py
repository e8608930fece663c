from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import watch_the_other_way
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import checkpoints
from flake8_mlbugs.queries.values import directions
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB412", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def best_in_wrong_direction(program: Program) -> Iterator[Report]:
    """A checkpoint, an early stop or a plateau scheduler watches its score in the wrong direction.

    It then keeps the worst model, or stops or slows down while the score still improves. `ReduceLROnPlateau`
    and Lightning's callbacks take the lowest value by default. The Hugging Face `Trainer` takes the highest,
    unless the metric's name ends in `loss`. With `mode="auto"`, Keras 2 takes the lowest of nearly any metric
    whose name lacks `acc`. Today's Keras 3 knows its own metrics, and raises for a function of yours. So a
    function is always reported, and a built-in metric only in code that needs Keras 2.

    The direction is read from what computes the score, so `1 - accuracy` and `-loss` are understood. Only
    where that is out of sight does its name count. Callbacks that a YAML config sets up are checked too.

    ## Example
    ```python
    import torch
    from sklearn.metrics import f1_score

    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
    for epoch in range(20):
        scheduler.step(f1_score(labels, train_and_predict(model)))
    ```

    ## Fix
    ```python
    import torch
    from sklearn.metrics import f1_score

    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, mode="max")
    for epoch in range(20):
        scheduler.step(f1_score(labels, train_and_predict(model)))
    ```

    ## When to ignore
    When the worst score is what you are after, as in unlearning, or in training an attack.
    """
    for watch in checkpoints.watches(program):
        if (found := watch.direction) and found.is_better_high != watch.wants_high:
            is_mode = watch.parameter == "mode"
            right = f'"{"max" if found.is_better_high else "min"}"' if is_mode else str(found.is_better_high)
            where = (
                f" in {program.project.display_path(watch.place.file)} line {watch.place.line}"
                if watch.place
                else ""
            )
            yield Report(
                watch.at,
                f"{watch.label} takes the {_end(watch.wants_high)} `{watch.score}` for the best"
                f"{' by default' if watch.is_default else ''}, {_but(found)}; "
                f"set {watch.parameter}={right}{where}",
                _trail(found),
                None if watch.place else watch_the_other_way(watch.made, watch.parameter, right),
            )
    for contest in program.shared(checkpoints.contests):
        higher = contest.keeps_the_higher
        # A counter alone does not tell the winning outcome: it may count the improvements.
        is_a_record = contest.updates or (contest.keeps and checkpoints.is_called_best(contest))
        if higher is None or not is_a_record or not checkpoints.steers_training(program, contest):
            continue
        found = contest.direction(program)
        if found and found.is_better_high != higher and not checkpoints.has_a_mirror(program, contest):
            yield Report(
                contest.at,
                f"this test takes the {_end(higher)} `{contest.score.text}` for the best, {_but(found)}; "
                f"turn it round, and the first value of `{contest.best.text}` too",
                _trail(found),
            )


def _end(high: bool) -> str:
    return "highest" if high else "lowest"


def _but(found: directions.Direction) -> str:
    way = "high" if found.is_better_high else "low"
    return f"but that score is better when {way}, so each improvement counts as a setback"


def _trail(found: directions.Direction) -> list[tuple[Site, str]]:
    return [(found.at, "the score comes from here")] if found.at else []
