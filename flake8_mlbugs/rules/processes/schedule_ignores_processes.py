from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Prepared, SchedulerMade, SchedulerStep
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import quote
from flake8_mlbugs.queries.training import processes
from flake8_mlbugs.queries.values import Call
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB403", Level.WARNING, yields_to=("MLB007",))
def schedule_ignores_processes(program: Program) -> Iterator[Report]:
    """The length of a scheduler that Accelerate has prepared ignores the number of processes.

    On N processes, each `step()` of a prepared scheduler advances it N times. Its length must count the
    batches of all processes, as `len(loader)` does before `prepare`. If it is the number of updates or epochs
    that the loop runs, or comes from `len(loader)` after `prepare`, the schedule ends after one Nth of the
    run. A linear one then trains at a rate of zero, and a cosine one climbs again.

    ## Example
    ```python
    from accelerate import Accelerator

    accelerator = Accelerator()
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=args.steps)
    model, optimizer, scheduler = accelerator.prepare(model, optimizer, scheduler)
    for step in range(args.steps):
        accelerator.backward(model(next(batches)).loss)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
    ```

    ## Fix
    Multiply the warm-up in the same way.
    ```python
    from accelerate import Accelerator

    accelerator = Accelerator()
    length = args.steps * accelerator.num_processes
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=length)
    model, optimizer, scheduler = accelerator.prepare(model, optimizer, scheduler)
    for step in range(args.steps):
        accelerator.backward(model(next(batches)).loss)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
    ```

    ## When to ignore
    When the script only ever runs on one process. With `split_batches=True` or
    `step_scheduler_with_optimizer=False` the scheduler advances once, and nothing is reported.
    """
    for prepared in program.events(Prepared):
        if not prepared.by_accelerate or not _steps_for_each_process(prepared.settings):
            continue
        for made in program.events(SchedulerMade):
            if made.horizon is None or made.scheduler not in prepared.value.options():
                continue
            steps = [
                each for each in program.events(SchedulerStep) if made.scheduler in each.scheduler.options()
            ]
            stepped = next((each.at for each in steps if each.at.loops and not each.argument), None)
            if stepped and processes.per_process_length(program, made, stepped):
                length = "=".join(filter(None, (made.horizon, quote(made.at.node_of(made.horizon), ""))))
                yield Report(
                    made.at,
                    f"{length} counts the steps of one process, but a prepared scheduler "
                    f"({program.where(prepared.at)}) advances once for each process, so on N processes the "
                    "schedule ends after one Nth of the run; multiply it by accelerator.num_processes",
                    [(prepared.at, "the scheduler is prepared"), (stepped, "advances it N times")],
                    cause=prepared.at,
                )


def _steps_for_each_process(accelerator: Call | None) -> bool:
    if accelerator is None or accelerator.const("step_scheduler_with_optimizer", True) is not True:
        return False
    loading = accelerator["dataloader_config"]
    settings = [accelerator, loading.arguments] if loading else [accelerator]
    return all(each and each.const("split_batches", False) is False for each in settings)
