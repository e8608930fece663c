from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import ACCUMULATE, Backward, GradientsCleared, Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Event, Guard, Site, before, is_periodic
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import receiver_text
from flake8_mlbugs.queries.training import HeldGradients, is_interleaved
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB070", Level.ERROR, yields_to=("MLB002",))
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
    """
    for step in program.events(Step) if program.events(GradientsCleared) else ():
        gradients = program.shared(HeldGradients)
        if not _may_accumulate(gradients, step):
            continue
        backwards = _repeated_backwards(gradients, step)
        found = [_defeating(gradients, each, step) for each in backwards]
        if found and all(found) and (cleared := found[0]) and not is_interleaved(program, step.at):
            clear = f"{receiver_text(cleared.at, 'optimizer')}.zero_grad()"
            yield Report(
                cleared.at,
                f"{clear} discards the gradients being accumulated, so each step ({program.where(step.at)}) "
                "uses only the last batch; clear them only right after the step",
                [(backwards[0].at, "runs for every batch"), (step.at, "runs after several")],
            )


def _may_accumulate(gradients: HeldGradients, step: Step) -> bool:
    """Not if the step is taken on every iteration of the innermost loop around a backward pass."""
    at = step.at
    if not at.loops or ACCUMULATE in at.ambient or any(map(is_periodic, at.guards_within(at.loops[-1]))):
        return True
    backwards = gradients.inside(at.loops[0], Backward)
    return (
        not backwards
        or backwards[0].at.born > at.born
        or any(each.at.loops[0] is not at.loops[0] for each in backwards)
    )


def _repeated_backwards(gradients: HeldGradients, step: Step) -> list[Backward]:
    """The backward passes that a step follows, if all of them are in loops."""

    def fills(event: Event) -> bool:
        return gradients.fed_by(event, step.optimizer) or gradients.hidden(event, step.optimizer)

    last = [] if step.closure else before(step.at, fills, wrap=False).events
    backwards = [each for each in last if isinstance(each, Backward) and each.at.loops]
    return backwards if len(backwards) == len(last) else []


def _defeating(gradients: HeldGradients, backward: Backward, step: Step) -> GradientsCleared | None:
    optimizer, loop = step.optimizer, backward.at.loops[0]
    taken = {(each.key, each.test, each.truth) for each in backward.at.guards}

    def extra_guards(at: Site) -> list[Guard]:
        return [each for each in at.guards_within(loop) if (each.key, each.test, each.truth) not in taken]

    in_block = step.at.ambient.get(ACCUMULATE)
    # A step on every batch, also another optimizer's, shows that the backward is not run to accumulate.
    users = [each for each in gradients.inside(loop, Step) if gradients.fed_by(backward, each.optimizer)]
    if not in_block and not all(any(map(is_periodic, extra_guards(each.at))) for each in users):
        return None
    for cleared in gradients.inside(loop, GradientsCleared):
        at = cleared.at
        if at.loops[0] is not loop or extra_guards(at) or not gradients.wiped_by(cleared, optimizer):
            continue
        # Only a prepared optimizer holds back its clearing; a model's acts at once.
        too_early = at.ambient.get(ACCUMULATE) and at.born < backward.at.born
        if not in_block or too_early or roles.MODULE in cleared.target.types:
            return None if gradients.may_use_by_hand(loop, optimizer) else cleared
    return None
