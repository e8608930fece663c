from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import SchedulerDriven, SchedulerMade, SchedulerStep, Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import (
    Loop,
    bound_of,
    hang_on_different_settings,
    is_batch_loop,
    is_counted,
    is_epoch_loop,
    repeats_a_pass,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote, receiver_text
from flake8_mlbugs.queries.training import (
    HeldGradients,
    Unit,
    horizon_unit,
    is_sized_wrongly,
    scheduler_steps,
)
from flake8_mlbugs.queries.values import Const, Value
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB007", Level.WARNING, guesses_need_caller=True, default_up_to=Extent.ELSEWHERE)
def scheduler_unit_mismatch(program: Program) -> Iterator[Report]:
    """A scheduler's length counts epochs and it is stepped for each batch, or the reverse.

    A scheduler only counts calls of `step()`. One that is sized in epochs and stepped for each batch runs
    through its schedule in the first epochs. One that is sized in batches and stepped for each epoch never
    leaves its warm-up. Lightning steps a scheduler once an epoch unless its `"interval"` is `"step"`.
    That key belongs beside `"scheduler"`: beside `"lr_scheduler"` it is ignored.

    The repair is to step it in the unit of its length. The length has to change instead where it is the
    batches of one epoch, or where the schedule is made for batches, as `OneCycleLR` and warm-ups are.

    ## Example
    ```python
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=epochs)
    for epoch in range(epochs):
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
            scheduler.step()
    ```

    ## Fix
    ```python
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=epochs)
    for epoch in range(epochs):
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
        scheduler.step()
    ```

    ## When to ignore
    When a short cycle is meant. The unit is read from how the length is computed, never from the class alone.
    """
    for made in program.events(SchedulerMade):
        for driven in program.events(SchedulerDriven):
            if driven.scheduler is not made.scheduler or not driven.interval:
                continue
            unit = horizon_unit(made, [])
            if driven.ignored and unit is None:
                yield Report(
                    driven.ignored,
                    'Lightning ignores an "interval" beside "lr_scheduler", and steps the scheduler once an '
                    'epoch; write "lr_scheduler": {"scheduler": ..., "interval": "step"}',
                    [(made.at, "the scheduler")],
                    cause=driven.at,
                )
            elif unit and unit.value != driven.interval:
                problem = _mismatch(_length(made), unit, "Lightning steps the scheduler")
                move = f'return it as {{"scheduler": ..., "interval": "{unit.value}"}}'
                yield Report(made.at, f"{problem}; {_repair(made, unit, move)}", cause=driven.at)
        if made.horizon is None:
            continue
        steps = program.shared(scheduler_steps).get(made.scheduler, [])
        units = [_wrong_unit(program, made, each) for each in steps]
        # Where it is stepped in two places, a setting picks the right one.
        if units and (unit := units[0]) and all(units):
            name = receiver_text(steps[0].at, "the scheduler")
            problem = _mismatch(f"{_length(made)} ({program.where(made.at)})", unit, f"{name} is stepped")
            place = "after each optimizer step" if unit is Unit.STEP else "once for each epoch"
            yield Report(
                steps[0].at,
                f"{problem}; {_repair(made, unit, f'step it {place}')}",
                [(made.at, "the length of the schedule")],
                cause=made.at,
            )


def _repair(made: SchedulerMade, unit: Unit, move: str) -> str:
    if not is_sized_wrongly(made, unit):
        return move
    if made.horizon == "steps_per_epoch":
        return "set steps_per_epoch to the number of batches in an epoch"
    return f"set {made.horizon} to the number of {'epochs' if unit is Unit.STEP else 'batches in all epochs'}"


def _length(made: SchedulerMade) -> str:
    return f"{made.horizon}={quote(made.at.node_of(made.horizon or ''), '...')}"


def _mismatch(length: str, unit: Unit, stepping: str) -> str:
    if unit is Unit.STEP:
        return f"{length} counts batches, but {stepping} once an epoch, so the schedule does not fit the run"
    return f"{length} counts epochs, but {stepping} after each batch, so the schedule runs out far too early"


def _wrong_unit(program: Program, made: SchedulerMade, stepped: SchedulerStep) -> Unit | None:
    """The unit of the length, if the scheduler is stepped in the other one."""
    gradients, at = program.shared(HeldGradients), stepped.at
    if stepped.argument or not at.loops:
        return None
    loop = at.loops[0]
    steps = [
        each
        for each in gradients.inside(loop, Step)
        if not made.optimizer or gradients.stepped_by(each, made.optimizer)
    ]
    if not steps or hang_on_different_settings(made.at, at, apart_from=steps[0].at):
        return None
    loops = steps[0].at.loops
    unit = horizon_unit(made, loops)
    if loops[0] is not loop:
        # An outer loop that counts rounds of its own, as in reinforcement learning, is no loop over epochs.
        is_a_pass = loops[1] is loop and (
            is_counted(loop) or repeats_a_pass(loop, loops[0]) or is_batch_loop(loops[0])
        )
        is_epochs = is_a_pass or is_epoch_loop(loop, at)
        return unit if unit is Unit.STEP and is_epochs and bound_of(loop) is not made.length else None
    each_time = all(
        guard.born < loop.born or any(guard.key == other.key for other in steps[0].at.guards)
        for guard in at.guards_within(loop)
    )
    over_batches = is_batch_loop(loop) or (not is_epoch_loop(loop) and any(map(bound_of, loops[1:2])))
    if unit is not Unit.EPOCH or not each_time or not over_batches or made.at.born > loop.born:
        return None
    return None if _caps_steps(program, made, loops) else unit


def _caps_steps(program: Program, made: SchedulerMade, loops: list[Loop]) -> bool:
    """`if step >= n: break` makes `n` a number of steps, even if it also bounds the loop over epochs."""
    lengths = [made.length, *filter(None, map(bound_of, loops[1:2]))]
    return any(
        limit in lengths and not _is_epoch_number(count, loops)
        for test in program.calls_in(loops[-1], ops.EQ, ops.GE, ops.GT, ops.LE, ops.LT)
        if len(test.args) == 2
        for count, limit in (test.args, test.args[::-1])
    )


def _is_epoch_number(value: Value, loops: list[Loop]) -> bool:
    shifted = value.origin.args if value.origin and value.op in (ops.ADD, ops.SUB) else [value]
    counters = [loop.item for loop in loops[1:]]
    return all(
        each in counters or isinstance(each, Const) or hints.named(each, {"epoch"}) for each in shifted
    )
