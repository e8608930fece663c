from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Backward, Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import may_be_scaled
from flake8_mlbugs.queries.intent import speaks_of
from flake8_mlbugs.queries.paths import before, is_periodic
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import is_managed, looped_steps, training_loaders
from flake8_mlbugs.rules.base import Report, rule

_TINY_BATCH = 4


@rule("MLB808", Level.OPT_IN, yields_to=["MLB070"])
def noisy_or_unscaled_batches(program: Program) -> Iterator[Report]:
    """A tiny batch is not accumulated, or an accumulated loss is not divided.

    A step on four examples or fewer follows a noisy gradient, and accumulating several batches steadies it.
    Accumulated gradients add up, so an undivided loss makes them as many times larger, which shifts what
    the learning rate and any clipping limit mean.

    ## Example
    ```python
    for i, (x, y) in enumerate(loader):
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        if (i + 1) % 8 == 0:
            optimizer.step()
            optimizer.zero_grad()
    ```

    ## Fix
    ```python
    for i, (x, y) in enumerate(loader):
        loss = F.cross_entropy(model(x), y) / 8
        loss.backward()
        if (i + 1) % 8 == 0:
            optimizer.step()
            optimizer.zero_grad()
    ```

    ## When to ignore
    When each example is large, as in segmentation, and the learning rate was tuned for it; or when the sum
    is intended.
    """
    steps = [each for each in looped_steps(program) if not is_managed(each.optimizer)]
    for step in steps:
        loop = step.at.loops[0]
        counters = [each for each in step.at.guards_within(loop) if is_periodic(each)]
        earlier = before(step.at, lambda each: isinstance(each, (Backward, Step)), wrap=False).events
        for backward in earlier if counters else ():
            if isinstance(backward, Backward) and backward.at.inside(loop) and not backward.by_framework:
                every_round = not any(map(is_periodic, backward.at.guards_within(loop)))
                if every_round and not may_be_scaled(program, backward):
                    yield Report(
                        backward.at,
                        f"gradients add up over several batches before the step ({program.where(step.at)}) "
                        "and the loss is not divided, so they are that many times too large; divide it by "
                        "their number",
                        [(step.at, "this runs only on some rounds")],
                    )
    if steps and not any(each.at.guards_within(each.at.loops[0]) for each in steps):
        for built in program.shared(training_loaders):
            size = built.at.const("batch_size")
            if isinstance(size, int) and size <= _TINY_BATCH and not speaks_of(program, "accum"):
                yield Report(
                    built.at,
                    f"each step learns from a batch of {size}, so its gradient is noisy; raise batch_size, "
                    "or accumulate several batches for each step",
                )
