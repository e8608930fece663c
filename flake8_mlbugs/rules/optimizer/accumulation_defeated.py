from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain

from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import ACCUMULATE, Backward, GradientsCleared, Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Event, Guard, Site, before, inside, is_periodic, since
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import receiver_text
from flake8_mlbugs.queries.training import BACKWARD, USE_BY_HAND, HeldGradients, follows_a_step, processes
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB070", Level.ERROR, yields_to=("MLB002",), default_up_to=Extent.ELSEWHERE)
def accumulation_defeated(program: Program) -> Iterator[Report]:
    """Gradients are cleared for every batch, but the optimizer steps only after several.

    Each clearing throws away what the batches before it added, so a step sees one batch and the others are
    wasted. Inside `accelerator.accumulate`, `optimizer.zero_grad()` acts only on the batch that steps, so
    before the backward pass it erases all that was accumulated.

    ## Example
    ```python
    for i, (x, y) in enumerate(loader):
        optimizer.zero_grad()
        loss = criterion(model(x), y) / 4
        loss.backward()
        if (i + 1) % 4 == 0:
            optimizer.step()
    ```

    ## Fix
    ```python
    for i, (x, y) in enumerate(loader):
        loss = criterion(model(x), y) / 4
        loss.backward()
        if (i + 1) % 4 == 0:
            optimizer.step()
            optimizer.zero_grad()
    ```

    ## When to ignore
    When a network is meant to learn from every nth batch only. Then skip its backward pass as well, which
    saves the time and is not reported.
    The form in which every shipped default and config accumulates one batch is in preview.
    """
    gradients = program.shared(HeldGradients)
    for step in program.events(Step):
        fed = partial(gradients.fed_by, target=step.optimizer)
        backwards = [] if step.closure else before(step.at, fed, wrap=False).events
        found = [each.at.loops and _defeating(program, each, step) for each in backwards]
        if not found or not all(found) or not (cleared := found[0]):
            continue
        if program.never(
            BACKWARD, of=step.optimizer, between=since(step.at, fed, within=step.at.entry, wrap=False)
        ):
            clear = f"{receiver_text(cleared.at, 'optimizer')}.zero_grad()"
            first = backwards[0]
            is_off = isinstance(first, Backward) and processes.ships_turned_off(program, first, step)
            yield Report(
                cleared.at,
                f"{clear} discards the gradients being accumulated, so each step ({program.where(step.at)}) "
                "uses only the last batch; clear them only right after the step",
                [(backwards[0].at, "runs for every batch"), (step.at, "runs after several")],
                default_up_to=Extent.NONE if is_off else Extent.ELSEWHERE,
            )


def _defeating(program: Program, backward: Event, step: Step) -> GradientsCleared | None:
    gradients, optimizer, loop = program.shared(HeldGradients), step.optimizer, backward.at.loops[0]
    taken = {(each.key, each.test, each.truth) for each in backward.at.guards}

    def extra_guards(at: Site) -> list[Guard]:
        return [each for each in at.guards_within(loop) if (each.key, each.test, each.truth) not in taken]

    in_block = step.at.ambient.get(ACCUMULATE)
    # A step on every batch, also another optimizer's, shows that the backward is not run to accumulate.
    steps = chain([step] if step.at.inside(loop) else [], gradients.inside(loop, Step))
    users = (each for each in steps if gradients.fed_by(backward, each.optimizer))
    if not in_block and not all(any(map(is_periodic, extra_guards(each.at))) for each in users):
        return None
    for cleared in gradients.inside(loop, GradientsCleared):
        at = cleared.at
        if at.loops[0] is not loop or extra_guards(at) or not gradients.wiped_by(cleared, optimizer):
            continue
        # Only a prepared optimizer holds back its clearing; a model's acts at once.
        too_early = at.ambient.get(ACCUMULATE) and at.born < backward.at.born
        too_early = too_early and not follows_a_step(program, at, optimizer)
        if not in_block or too_early or roles.MODULE in cleared.target.types:
            return cleared if program.never(USE_BY_HAND, of=optimizer, between=inside(loop, at)) else None
    return None
