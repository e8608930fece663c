from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Backward, GradientsCleared, GradientsClipped, Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Event, Region, after, before
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import HeldGradients, is_interleaved
from flake8_mlbugs.queries.values import External, constant
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.optimizer._empty_steps import empty_steps, may_run_backward

_NO_LIMIT = 1e6


@rule("MLB005", Level.ERROR)
def misplaced_clipping(program: Program) -> Iterator[Report]:
    """Gradients are clipped before the backward pass or after the step.

    Clipping changes the gradients that exist at that moment. Before `backward()` there are none, and after
    `step()` they have been used, so every update is made with unclipped gradients.

    ## Example
    ```python
    for x, y in loader:
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        loss.backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    for x, y in loader:
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    ```

    ## When to ignore
    When the call only measures the norm. With an infinite limit it is not reported.
    """
    for clip in program.events(GradientsClipped):
        gradients, at = program.shared(HeldGradients), clip.at
        if _is_plainly_in_place(clip):
            continue
        scope = _stepping_scope(gradients, clip)
        steps = [
            each
            for each in gradients.inside(scope, Step)
            if gradients.shares(each.optimizer, clip.target) is not False
        ]
        backwards = gradients.backwards_in(scope, clip.target)
        if (
            not steps
            or not backwards
            or _only_measures(clip)
            or is_interleaved(program, at)
            or any(each.step in steps for each in program.shared(empty_steps))
        ):
            continue
        if _finds_none_to_use(gradients, clip, steps) or _precedes_each_backward(gradients, clip, steps):
            pending = [each for each in backwards if each.at.born > at.born]
            done = [each for each in steps if each.at.born < at.born]
            order, event = (
                ("after the step", done[-1]) if done else ("before the backward", (pending or backwards)[0])
            )
            yield Report(
                at,
                f"gradients are clipped {order} ({program.where(event.at)}), so every update uses unclipped "
                "ones; clip between backward() and step()",
                [(event.at, f"the clipping comes {order}")],
            )


def _stepping_scope(gradients: HeldGradients, clip: GradientsClipped) -> Region:
    return next((loop for loop in clip.at.loops if gradients.inside(loop, Step)), clip.at.entry)


def _is_plainly_in_place(clip: GradientsClipped) -> bool:
    """The usual case: on every path a backward pass comes before it, and a step after it."""

    def trains(event: Event) -> bool:
        return isinstance(event, (Backward, Step, GradientsCleared))

    last = before(clip.at, trains, wrap=False).events
    if not last or not all(isinstance(each, Backward) for each in last):
        return False
    return any(isinstance(each, Step) for each in after(clip, trains, wrap=False).events)


def _only_measures(clip: GradientsClipped) -> bool:
    limit = clip.limit
    if isinstance(limit, External):
        return limit.name.lower().endswith("inf")
    if limit and limit.origin and limit.origin.args:
        return constant(limit.origin.args[0]) in ("inf", "Inf", "infinity")
    number = constant(limit)
    return isinstance(number, (int, float)) and number >= _NO_LIMIT


def _finds_none_to_use(gradients: HeldGradients, clip: GradientsClipped, steps: list[Step]) -> bool:
    """Whether on every path it follows a step or a clearing, and no step follows it directly."""
    optimizers = {each.optimizer for each in steps}

    def spends(event: Event) -> bool:
        return event in steps or any(gradients.wiped_by(event, each) for each in (clip.target, *optimizers))

    def fills(event: Event) -> bool:
        return (
            gradients.fed_by(event, clip.target)
            or gradients.hidden(event, clip.target)
            or may_run_backward(event)
        )

    last = gradients.last_events(clip.at, lambda event: spends(event) or fills(event))
    if not last or not all(map(spends, last)):
        return False
    # Of two optimizers, the second may be the one that the clipping is for.
    return not any(each in steps for each in after(clip, lambda event: event in steps or fills(event)).events)


def _precedes_each_backward(gradients: HeldGradients, clip: GradientsClipped, steps: list[Step]) -> bool:
    """Where batches are accumulated it finds the earlier ones, but the last is never clipped."""
    loop = next(iter(clip.at.loops), None)
    if loop is None or any(
        each.at.node is not clip.at.node
        for each in gradients.inside(_stepping_scope(gradients, clip), GradientsClipped)
        if gradients.shares(each.target, clip.target) is not False
    ):
        return False

    def differentiates(event: Event) -> bool:
        return isinstance(event, Backward) or may_run_backward(event)

    following = after(clip, lambda event: event in steps or differentiates(event), wrap=False).events
    return (
        bool(following)
        and all(gradients.fed_by(each, clip.target) and each.at.inside(loop) for each in following)
        and not before(clip.at, differentiates, within=loop, wrap=False).events
    )
