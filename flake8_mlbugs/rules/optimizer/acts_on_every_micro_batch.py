from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import GradientsClipped, SchedulerStep
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import HeldGradients, only_measures, processes
from flake8_mlbugs.rules.base import Extent, Report, rule

_CLIPPING = (
    "gradients are clipped",
    "the sum so far is scaled down each time, and the last batch outweighs the others",
)
_SCHEDULING = "the scheduler is stepped", "the schedule runs out several times too early"
_AVERAGING = (
    "the moving average is updated",
    "it takes in the same weights several times and forgets that much faster",
)


@rule("MLB075", Level.WARNING, yields_to=("MLB005", "MLB007"), default_up_to=Extent.ELSEWHERE)
def acts_on_every_micro_batch(program: Program) -> Iterator[Report]:
    """Clipping, a scheduler or a moving average acts on every micro-batch, not once for each update.

    All three belong to the update. Clipping a partial sum shrinks the earlier batches each time, so the last
    one outweighs them. A scheduler whose length counts updates runs out early. A moving average takes in the
    same weights N times, as if its decay were raised to the Nth power.

    Inside `accelerator.accumulate`, only a prepared optimizer and a prepared scheduler wait for the last
    micro-batch. `accelerator.clip_grad_norm_` does not.

    ## Example
    ```python
    for i, (x, y) in enumerate(loader):
        (criterion(model(x), y) / 4).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        if (i + 1) % 4 == 0:
            optimizer.step()
            optimizer.zero_grad()
    ```

    ## Fix
    With Accelerate, put it under `if accelerator.sync_gradients:`.
    ```python
    for i, (x, y) in enumerate(loader):
        (criterion(model(x), y) / 4).backward()
        if (i + 1) % 4 == 0:
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
    ```

    ## When to ignore
    When the number of micro-batches is a setting that is always 1, or the decay allows for it. A scheduler
    whose length counts micro-batches is not reported.
    The form in which every shipped default and config accumulates one batch is in preview.
    """
    for accumulation in program.shared(processes.accumulations):
        step = accumulation.step.at
        place = (
            "under `if accelerator.sync_gradients:`" if accumulation.block else "beside the optimizer's step"
        )
        for at, (action, harm) in _actions(program, accumulation):
            if accumulation.runs_on_each(at):
                is_off = processes.ships_turned_off(program, accumulation.backward, accumulation.step)
                calls = at.invocations_apart_from(accumulation.backward.at)
                yield Report(
                    calls[-1].at if calls and not step.inside(calls[-1]) else at,
                    f"{action} on every micro-batch, but the optimizer ({program.where(step)}) steps "
                    f"only after several, so {harm}; move it {place}",
                    [(accumulation.block or step, "gradients are accumulated")],
                    cause=(step.node, action),
                    default_up_to=Extent.NONE if is_off else Extent.ELSEWHERE,
                )


def _actions(
    program: Program, accumulation: processes.Accumulation
) -> Iterator[tuple[Site, tuple[str, str]]]:
    loop, optimizer = accumulation.loop, accumulation.step.optimizer
    for clip in program.events(GradientsClipped, loop):
        is_own = program.shared(HeldGradients).shares(clip.target, optimizer) is not False
        if is_own and clip.at.born > accumulation.backward.at.born and not only_measures(clip):
            yield clip.at, _CLIPPING
    for stepped in program.events(SchedulerStep, loop):
        if processes.outruns_the_updates(program, accumulation, stepped):
            yield stepped.at, _SCHEDULING
    for averaging in program.shared(processes.averagings):
        yield averaging.at, _AVERAGING
