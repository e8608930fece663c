from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    FRAMEWORK,
    AttributeSet,
    Constructed,
    SchedulerDriven,
    SchedulerMade,
    SchedulerStep,
    Step,
    Unseen,
)
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Event, Guard, Site, after, before, compatible, is_epoch_loop
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, receiver_text
from flake8_mlbugs.queries.training import HeldGradients, is_interleaved, scheduler_steps
from flake8_mlbugs.queries.values import Argument, Object, Value, nested_in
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
    for made in program.events(SchedulerMade):
        if step := _training_without(program, made):
            name = name_of(made.scheduler, "scheduler")
            yield Report(
                made.scheduler.origin or made.at,
                f"{name} is never stepped, so the learning rate stays at its first value; call {name}.step() "
                "after the optimizer's step, once for each epoch or batch",
                [(step.at, "the optimizer is stepped here")],
            )
    for early in program.events(SchedulerStep):
        if (step := _first_step_after(program, early)) and not is_interleaved(program, early.at):
            name = receiver_text(early.at, "scheduler")
            yield Report(
                early.at,
                f"{name}.step() runs before the optimizer's first step ({program.where(step.at)}), so the "
                "schedule's first learning rate is skipped; step the scheduler after the optimizer",
                [(step.at, "the optimizer is first stepped here")],
            )


def _training_without(program: Program, made: SchedulerMade) -> Step | None:
    """A step of the scheduler's optimizer, if the whole training is in sight and never uses the scheduler."""
    scheduler, gradients = made.scheduler, program.shared(HeldGradients)
    assert isinstance(scheduler, Object)
    if not made.optimizer or scheduler in program.shared(scheduler_steps) or _has_own_step(scheduler):
        return None
    # One constructor call may be run for several entry points.
    twins = [each.scheduler for each in program.events(SchedulerMade) if _made_at(each) is _made_at(made)]
    used = [each.scheduler for each in program.events(SchedulerDriven)]
    used += [
        each.scheduler
        for each in program.events(SchedulerStep)
        if each.at.entry is made.at.entry or not isinstance(each.scheduler, Argument)
    ]
    if any(each in twins or not isinstance(each, Object) for each in used):
        return None
    for step in gradients.steps:
        if (
            step.at.born > made.at.born
            and gradients.same(step.optimizer, made.optimizer)
            and compatible(step.at.guards, made.at.guards)
            and _runs_all_epochs(step)
        ):
            return None if any(_is_handed_on(program, each, step) for each in twins) else step
    return None


def _has_own_step(scheduler: Object) -> bool:
    return scheduler.cls is not None and any("step" in each.pending for each in scheduler.cls.lineage)


def _made_at(made: SchedulerMade) -> ast.AST:
    return (made.scheduler.origin or made.at).node


def _runs_all_epochs(step: Step) -> bool:
    """A method that runs one epoch leaves its caller room to step the scheduler."""
    function, loops = step.at.entry.function, step.at.loops
    if function and function.owner and not step.at.ambient.get(FRAMEWORK):
        return len(loops) > 1 or any(map(is_epoch_loop, loops))
    return bool(loops)


def _is_handed_on(program: Program, scheduler: Value, step: Step) -> bool:
    def holds(value: Value) -> bool:
        return scheduler in nested_in(value)

    outermost = step.at.invocations[-1:]
    return (
        any(each.reaches(scheduler) and not each.at.ambient.get(FORWARD) for each in program.events(Unseen))
        or any(
            any(map(holds, each.at.inputs))
            for each in program.events(Constructed)
            if roles.SCHEDULER in each.instance.types
        )
        or any(each.result and holds(each.result) for each in outermost if step.at.entry.function)
        or any(each.owner is scheduler and each.name == "last_epoch" for each in program.events(AttributeSet))
    )


def _first_step_after(program: Program, early: SchedulerStep) -> Step | None:
    gradients, scheduler, at = program.shared(HeldGradients), early.scheduler, early.at
    if early.argument or any(each.function.name == "__init__" for each in at.invocations):
        return None
    made = program.shared(_makings).get(scheduler)
    if (
        made
        and made.optimizer
        and any(
            made.at.born < each.at.born < at.born
            and each.at.entry is at.entry
            and compatible(each.at.guards, at.guards)
            for each in gradients.steps_of(made.optimizer)
        )
    ):
        return None

    def steps(event: Event) -> bool:
        if made and made.optimizer:
            return gradients.stepped_by(event, made.optimizer) or (
                isinstance(event, Unseen) and event.reaches(made.optimizer)
            )
        return isinstance(event, Step)

    if any(
        each is not made
        for each in before(at, lambda event: event is made or steps(event), wrap=False).events
    ):
        return None
    step = next((each for each in after(early, steps, wrap=False).events if isinstance(each, Step)), None)
    if step is None or not all(step.at.inside(loop) for loop in at.loops):
        return None
    if not all(_holds_at_first(guard, at, step) for guard in at.guards):
        return None
    per_epoch = len(step.at.loops) > len(at.loops)
    # An unknown that is stepped for each batch may be a hand-written warm-up, which has to go first.
    if made is None:
        return step if per_epoch and at.loops and not isinstance(scheduler, Object) else None
    return step if at.loops or len(program.shared(scheduler_steps)[scheduler]) == 1 else None


def _makings(program: Program) -> dict[Value, SchedulerMade]:
    return {each.scheduler: each for each in reversed(program.events(SchedulerMade))}


def _holds_at_first(guard: Guard, at: Site, step: Step) -> bool:
    """Whether a condition leaves the first iteration in, as `epoch <= warm` does and `epoch > 0` does not."""
    if guard in step.at.guards or (at.loops and guard.born < at.loops[-1].born):
        return True
    test = guard.value.origin
    if test is None or not test.args or test.args[0].op != ops.COUNTER:
        return False
    return test.op in ((ops.LT, ops.LE) if guard.truth else (ops.GT, ops.GE))
