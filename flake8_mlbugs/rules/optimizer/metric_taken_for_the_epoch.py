from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import SchedulerStep, Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import step_without_argument
from flake8_mlbugs.queries.paths import compatible, hang_on_different_settings
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import argument_texts, receiver_text
from flake8_mlbugs.queries.training import processes
from flake8_mlbugs.queries.values import ancestors
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB076", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def metric_taken_for_the_epoch(program: Program) -> Iterator[Report]:
    """A loss or a score is passed to `step()` of a scheduler that takes it for the epoch.

    Only `ReduceLROnPlateau` takes a metric. Any other scheduler sets its epoch to the number it is given.
    With a loss of 0.3 it stays in its first epoch, and the rate never decays. With an accuracy of 90 it jumps
    to the rate of epoch 90. timm's schedulers take the epoch first and the metric second.

    ## Example
    ```python
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=10)
    for epoch in range(100):
        loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step(loss)
    ```

    ## Fix
    ```python
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=10)
    for epoch in range(100):
        loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step()
    ```

    ## When to ignore
    When a setting picks the scheduler, and only the plateau one is ever used. A call that the program keeps
    for plateau schedulers is not reported.
    """
    steps = program.events(SchedulerStep)
    for stepped in steps:
        at, scheduler, given = stepped.at, stepped.scheduler, stepped.argument
        if not given or "metrics" in at.keywords or not processes.takes_the_epoch(scheduler):
            continue
        made = scheduler.origin or at
        updates = program.events(Step, at.entry)
        if updates and hang_on_different_settings(made, at, apart_from=updates[0].at):
            continue
        if processes.is_metric(program, given) and not _is_kept_for_another_kind(program, stepped):
            name, metric = (
                receiver_text(at, "the scheduler"),
                next(iter(argument_texts(at)), "") or "the metric",
            )
            is_only = all(each.scheduler is scheduler for each in steps if each.at.node is at.node)
            repair = (
                "pass the epoch first"
                if scheduler.types[0].startswith("timm.")
                else "call step() with no argument"
            )
            yield Report(
                at,
                f"{name} ({program.where(made)}) is no plateau scheduler and takes {metric} for the epoch, "
                f"so the rate does not follow its schedule; {repair}, or use ReduceLROnPlateau",
                [(made, "counts epochs")],
                step_without_argument(program, at) if is_only else None,
            )


def _is_kept_for_another_kind(program: Program, stepped: SchedulerStep) -> bool:
    """Under a test of the scheduler, or as the other branch of a step that gets no metric."""
    at, scheduler = stepped.at, stepped.scheduler
    others = [each for each in program.events(SchedulerStep) if each.at.node is not at.node]
    return any(
        each.scheduler is scheduler
        and each.argument is not stepped.argument
        and not compatible(each.at.guards, at.guards)
        for each in others
    ) or any(
        guard.value is not scheduler
        and scheduler not in guard.value.options()
        and scheduler in ancestors(guard.value)
        for guard in at.guards
    )
