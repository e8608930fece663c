from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    Backward,
    GradientsCleared,
    GradientsClipped,
    Step,
)
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import unscale_before, update_scaler
from flake8_mlbugs.queries.paths import Event, after, compatible, inside, since, until
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import receiver_text
from flake8_mlbugs.queries.training import SCALING, UNSCALING, HeldGradients, only_measures, scale_update_for
from flake8_mlbugs.queries.values import Call, Data, Value, ancestors
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.optimizer._text import optimizer_text


@rule("MLB009", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def grad_scaler_misused(program: Program) -> Iterator[Report]:
    """A `GradScaler` is used without one of its steps: `scale`, `unscale_`, `step` or `update`.

    After `scaler.scale(loss).backward()` the gradients are some 65,000 times too large. Clipping them before
    `unscale_` leaves almost nothing once they are divided back. A plain `optimizer.step()` applies them as
    they are. Without `update()`, or without `scale`, `scaler.step` raises an error, but only where the scaler
    is enabled.

    ## Example
    ```python
    scaler = torch.amp.GradScaler()
    for x, y in loader:
        optimizer.zero_grad()
        scaler.scale(criterion(model(x), y)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
    ```

    ## Fix
    ```python
    scaler = torch.amp.GradScaler()
    for x, y in loader:
        optimizer.zero_grad()
        scaler.scale(criterion(model(x), y)).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
    ```

    ## When to ignore
    When the scaler is always disabled by a setting. A limit that is multiplied by `scaler.get_scale()` is not
    reported.
    """
    backwards = {loss: each for each in reversed(program.events(Backward)) for loss in each.loss.options()}
    for scale in program.calls(ops.SCALER_SCALE):
        if scale.result in backwards and not _is_disabled(scale.first):
            yield from _still_scaled(program, scale, backwards[scale.result])
    for step in program.events(Step):
        if step.at.op == ops.SCALER_STEP and not _is_disabled(step.at.first):
            yield from _incomplete(program, step)


def _still_scaled(program: Program, scale: Call, backward: Backward) -> Iterator[Report]:
    loop = backward.at.loops[-1] if backward.at.loops else backward.at.entry

    def next_of(*kinds: type[Event]) -> list[Event]:
        return after(backward, lambda each: isinstance(each, kinds), within=loop, wrap=False).events

    def stays_scaled_until(ends: list[Event]) -> bool:
        interval = until(backward, ends.__contains__, within=loop, wrap=False)
        return bool(program.never(UNSCALING, of=scale.first, between=interval))

    first, ends = next_of(Step, GradientsCleared, GradientsClipped), next_of(Step, GradientsCleared)
    steps = [each for each in ends if isinstance(each, Step)]
    scaler, scaled = receiver_text(scale, "scaler"), [(backward.at, "the gradients are scaled here")]
    for clip in first:
        if (
            isinstance(clip, GradientsClipped)
            and not only_measures(clip)
            and all(each.op != ops.SCALER_GET_SCALE for each in ancestors(clip.limit or Data()))
            and program.never(
                UNSCALING,
                of=scale.first,
                between=since(clip.at, lambda each: each is backward, within=loop, wrap=False),
            )
        ):
            unscale = f"{scaler}.unscale_({optimizer_text(steps[0]) if steps else 'optimizer'})"
            yield Report(
                clip.at,
                f"the gradients are clipped while still scaled ({program.where(backward.at)}), so almost "
                f"nothing is left of them after unscaling; call {unscale} first",
                scaled,
                unscale_before(program, clip, steps) if stays_scaled_until(ends) else None,
            )
    is_plain = steps and all(
        each.at.op != ops.SCALER_STEP and not _is_handed(each, scale.first) for each in steps
    )
    if (
        is_plain
        and program.shared(HeldGradients).fed_by(backward, steps[0].optimizer)
        and stays_scaled_until(ends)
    ):
        yield Report(
            steps[0].at,
            f"a plain step applies the scaled gradients ({program.where(backward.at)}), which are thousands "
            f"of times too large and may be infinite; call {scaler}.step({optimizer_text(steps[0])}), then "
            f"{scaler}.update()",
            scaled,
        )


def _incomplete(program: Program, step: Step) -> Iterator[Report]:
    gradients, scaler = program.shared(HeldGradients), step.at.first
    if not (loop := gradients.backward_loop(step.at, step.optimizer)):
        return
    name, interval = receiver_text(step.at, "scaler"), inside(loop, step.at)
    backwards = [
        each
        for each in gradients.backwards_in(loop, step.optimizer)
        if compatible(each.at.guards, step.at.guards)
    ]
    if backwards and program.never(SCALING, of=scaler, between=interval):
        yield Report(
            backwards[0].at,
            f"the loss is not scaled, so {name}.step ({program.where(step.at)}) raises an error once the "
            f"scaler is enabled; call {name}.scale(loss).backward()",
            [(step.at, "expects scaled gradients")],
        )
    elif (
        backwards
        and scaler.born < loop.born
        and program.never(scale_update_for(step), of=scaler, between=interval)
    ):
        yield Report(
            step.at,
            f"{name}.update() is not called after each step, so the next {name}.step raises an error once "
            f"the scaler is enabled; call {name}.update() after the step",
            [(loop.at, "nothing in this loop updates the scaler")],
            update_scaler(program, step, loop),
            cause=scaler,
        )


def _is_handed(step: Step, scaler: Value) -> bool:
    """A wrapper's `step(scaler=scaler)` steps through the scaler."""
    return any(not set(each.options()).isdisjoint(scaler.options()) for each in step.at.inputs)


def _is_disabled(scaler: Value) -> bool:
    made = scaler.arguments
    return made is not None and made.const("enabled") is False
