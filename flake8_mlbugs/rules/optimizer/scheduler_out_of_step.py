from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    FRAMEWORK,
    SchedulerMade,
    SchedulerStep,
    Step,
)
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.modes import is_the_frameworks
from flake8_mlbugs.queries.paths import (
    Guard,
    Site,
    anywhere,
    compatible,
    is_epoch_loop,
    is_fixed_in,
    repeats,
    since,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, receiver_text
from flake8_mlbugs.queries.training import (
    SCHEDULING,
    STEPPING,
    HeldGradients,
    has_stepped_twin,
    scheduler_steps,
)
from flake8_mlbugs.queries.values import Object
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB006", Level.WARNING)
def scheduler_out_of_step(program: Program) -> Iterator[Report]:
    """A learning-rate scheduler is stepped before the optimizer's first step, or is never stepped.

    A scheduler sets the first rate when it is made. Stepping it before any training skips that rate and
    shifts the whole schedule by one. A scheduler that is never stepped keeps the first rate for ever, and
    with a warm-up that rate is close to zero.

    ## Example
    ```python
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=10)
    for epoch in range(30):
        scheduler.step()
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
    ```

    ## Fix
    ```python
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=10)
    for epoch in range(30):
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
        scheduler.step()
    ```

    ## When to ignore
    In code for PyTorch 1.0 or older, which expected the scheduler first. A scheduler that is given the epoch,
    or is handed to a framework or a callback, is not reported.
    """
    makings = {each.scheduler: each for each in reversed(program.events(SchedulerMade))}
    for made in program.events(SchedulerMade):
        if step := _training_without(program, made):
            name = name_of(made.scheduler, "scheduler")
            repair = f"call {name}.step() after the optimizer's step, once for each epoch or batch"
            if is_the_frameworks(step.at):
                repair = 'return it from configure_optimizers, under "lr_scheduler"'
            yield Report(
                made.scheduler.origin or made.at,
                f"{name} is never stepped, so the learning rate stays at its first value; {repair}",
                [(step.at, "the optimizer is stepped here")],
            )
    for early in program.events(SchedulerStep):
        if step := _first_step_after(program, early, makings.get(early.scheduler)):
            name = receiver_text(early.at, "scheduler")
            yield Report(
                early.at,
                f"{name}.step() runs before the optimizer's first step ({program.where(step.at)}), so the "
                "schedule's first learning rate is skipped; step the scheduler after the optimizer",
                [(step.at, "the optimizer is first stepped here")],
            )


def _training_without(program: Program, made: SchedulerMade) -> Step | None:
    """A step of the scheduler's optimizer, if the whole training is in sight and never uses the scheduler."""
    scheduler = made.scheduler
    assert isinstance(scheduler, Object)
    has_own_step = scheduler.cls and any("step" in each.pending for each in scheduler.cls.lineage)
    if not made.optimizer or has_own_step or scheduler in program.shared(scheduler_steps):
        return None
    if has_stepped_twin(program, made):
        return None
    for step in program.shared(HeldGradients).steps_of(made.optimizer):
        loops = step.at.loops
        if loops and step.at.born > made.at.born and compatible(step.at.guards, made.at.guards):
            # Code that runs one epoch leaves its caller room to step the scheduler.
            runs_all = (
                any(map(repeats, loops[1:])) or any(map(is_epoch_loop, loops)) or FRAMEWORK in step.at.ambient
            )
            interval = anywhere(step.at.under(made.at.guards), with_caller=not runs_all)
            return step if program.never(SCHEDULING, of=scheduler, between=interval) else None
    return None


def _first_step_after(program: Program, early: SchedulerStep, made: SchedulerMade | None) -> Step | None:
    gradients, at = program.shared(HeldGradients), early.at
    if early.argument or any(each.function.name == "__init__" for each in at.invocations):
        return None
    steps = (
        each
        for each in program.events(Step, at.entry)
        if compatible(each.at.guards, at.guards)
        and (
            not made
            or not made.optimizer
            or (each.at.born > made.at.born and gradients.stepped_by(each, made.optimizer))
        )
    )
    step = next(steps, None)
    if not step or step.at.born < at.born or not all(map(step.at.inside, at.loops)):
        return None
    if made:
        is_early = bool(at.loops) or len(program.shared(scheduler_steps)[early.scheduler]) == 1
    else:
        # An unknown that is stepped for each batch may be a hand-written warm-up, which has to go first.
        is_early = 0 < len(at.loops) < len(step.at.loops) and not isinstance(early.scheduler, Object)
    if not is_early or not all(_holds_at_first(guard, at, step) for guard in at.guards):
        return None
    start = since(at, lambda event: event is made, within=at.entry if made else at.loops[-1], wrap=False)
    return step if program.never(STEPPING, of=step.optimizer, between=start) else None


def _holds_at_first(guard: Guard, at: Site, step: Step) -> bool:
    """Whether a condition leaves the first iteration in, as `epoch <= warm` does and `epoch > 0` does not."""
    if guard in step.at.guards or (at.loops and is_fixed_in(guard, at.loops[-1])):
        return True
    test = guard.value.origin
    if test is None or not test.args or test.args[0].op not in (ops.COUNTER, ops.UNSTABLE):
        return False
    return test.op in ((ops.LT, ops.LE) if guard.truth else (ops.GT, ops.GE))
