from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Backward, GradientsClipped, Step
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Event, Region, after, earlier_in, since
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import BACKWARD, HeldGradients, empty_steps, only_measures
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB005", Level.ERROR, default_up_to=Extent.ELSEWHERE)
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
    gradients = program.shared(HeldGradients)
    for clip in program.events(GradientsClipped):
        at = clip.at
        scope = next((loop for loop in at.loops if program.events(Step, loop)), at.entry)
        if _comes_before_a_step(gradients, clip, scope):
            continue
        steps = [
            each
            for each in program.events(Step, scope)
            if gradients.shares(each.optimizer, clip.target) is not False
        ]
        if any(each.at is call.at for each in steps for call in at.invocations):
            continue  # the project's own optimizer clips as a part of its step
        backwards = gradients.backwards_in(scope, clip.target) if steps else []
        if (
            not steps
            or not backwards
            or only_measures(clip)
            or any(map(program.shared(empty_steps).get, steps))
        ):
            continue
        if _finds_no_gradients(program, clip, steps) or _precedes_each_backward(program, clip, scope):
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


def _comes_before_a_step(gradients: HeldGradients, clip: GradientsClipped, scope: Region) -> bool:
    """Whether on some path a step of the clipped weights follows, with no backward for them between."""

    def concerns_them(event: Event) -> bool:
        if isinstance(event, Step) and event.at.inside(scope):
            return gradients.shares(event.optimizer, clip.target) is not False
        return isinstance(event, Backward) and event.at.inside(scope) and gradients.fed_by(event, clip.target)

    return any(isinstance(each, Step) for each in after(clip, concerns_them).events)


def _finds_no_gradients(program: Program, clip: GradientsClipped, steps: list[Step]) -> bool:
    """Whether on every path it follows a step or a clearing, with no backward since."""
    gradients = program.shared(HeldGradients)
    loop, targets = gradients.training_loop(clip.at), {clip.target, *(each.optimizer for each in steps)}

    def spends(event: Event) -> bool:
        return event in steps or any(gradients.wiped_by(event, each) for each in targets)

    proof = program.never(
        BACKWARD, of=clip.target, between=since(clip.at, spends, within=loop or clip.at.entry)
    )
    return bool(proof and proof.ends and (loop or not proof.open))


def _precedes_each_backward(program: Program, clip: GradientsClipped, scope: Region) -> bool:
    """Where batches are accumulated it finds the earlier ones, but the last is never clipped."""
    gradients, at = program.shared(HeldGradients), clip.at
    clips = program.events(GradientsClipped, scope)
    return bool(
        at.loops
        and all(
            each.at.node is at.node or gradients.shares(each.target, clip.target) is False for each in clips
        )
        and after(
            clip, lambda event: gradients.fed_by(event, clip.target), within=at.loops[0], wrap=False
        ).events
        and program.never(BACKWARD, of=clip.target, between=earlier_in(at.loops[0], at))
    )
