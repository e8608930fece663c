from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    FORWARD,
    Backward,
    GradientsCleared,
    GradientsClipped,
    GradientsRead,
    Step,
    Unscaled,
    Unseen,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import unscale_before, update_scaler
from flake8_mlbugs.queries.paths import Event, Loop, after, compatible
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import receiver_text
from flake8_mlbugs.queries.training import HeldGradients, is_interleaved
from flake8_mlbugs.queries.values import Call, Data, Value, ancestors
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.optimizer._text import optimizer_text, spelled


@rule("MLB009", Level.ERROR)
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
    for scale in program.calls(ops.SCALER_SCALE):
        backward = program.shared(_backwards_by_loss).get(scale.result)
        if backward and not _is_disabled(scale.first):
            yield from _still_scaled(program, scale, backward)
    for step in program.events(Step):
        if step.at.op == ops.SCALER_STEP and not _is_disabled(step.at.first):
            if (report := _incomplete(program, step)) and not is_interleaved(program, step.at):
                yield report


def _backwards_by_loss(program: Program) -> dict[Value | None, Backward]:
    return {loss: each for each in reversed(program.events(Backward)) for loss in each.loss.options()}


def _is_disabled(scaler: Value) -> bool:
    made = scaler.arguments
    return made is not None and made.const("enabled") is False


def _still_scaled(program: Program, scale: Call, backward: Backward) -> Iterator[Report]:
    gradients = program.shared(HeldGradients)

    def may_unscale(event: Event) -> bool:
        return isinstance(event, (Unscaled, GradientsRead)) or (
            isinstance(event, Unseen) and event.reaches(scale.first) and not event.at.ambient.get(FORWARD)
        )

    def next_of(*kinds: type[Event]) -> list[Event]:
        within = backward.at.loops[-1] if backward.at.loops else None
        return after(
            backward, lambda each: isinstance(each, kinds) or may_unscale(each), within=within, wrap=False
        ).events

    first = next_of(Step, GradientsCleared, GradientsClipped)
    uses = [each for each in first if isinstance(each, (Step, GradientsClipped))]
    if all(each.at.op == ops.SCALER_STEP for each in uses) or any(map(may_unscale, first)):
        return
    ends = next_of(Step, GradientsCleared)
    steps = [each for each in ends if isinstance(each, Step)]
    scaler, scaled = receiver_text(scale, "scaler"), [(backward.at, "the gradients are scaled here")]
    for clip in first:
        if isinstance(clip, GradientsClipped) and not any(
            each.op == ops.SCALER_GET_SCALE for each in ancestors(clip.limit or Data())
        ):
            name = spelled(steps[0]) if steps else ""
            unscale = f"{scaler}.unscale_({name or 'optimizer'})"
            yield Report(
                clip.at,
                f"the gradients are clipped while still scaled ({program.where(backward.at)}), so almost "
                f"nothing is left of them after unscaling; call {unscale} first",
                scaled,
                None if any(map(may_unscale, ends)) else unscale_before(program, clip, steps),
            )
    if steps and not any(map(may_unscale, ends)) and not any(each.at.op == ops.SCALER_STEP for each in steps):
        step = steps[0]
        if gradients.fed_by(backward, step.optimizer):
            repaired = f"{scaler}.step({optimizer_text(step)})"
            yield Report(
                step.at,
                f"a plain step applies the scaled gradients ({program.where(backward.at)}), which are "
                f"thousands of times too large and may be infinite; call {repaired}, then {scaler}.update()",
                scaled,
            )


def _runs_in(program: Program, op: Op, loop: Loop) -> list[Call]:
    calls = program.calls(op)
    born = attrgetter("born")
    return calls[bisect_left(calls, loop.born, key=born) : bisect_left(calls, loop.ended, key=born)]


def _incomplete(program: Program, step: Step) -> Report | None:
    gradients, scaler, loops = program.shared(HeldGradients), step.at.first, step.at.loops
    if not loops or (
        _runs_in(program, ops.SCALER_SCALE, loops[0]) and _runs_in(program, ops.SCALER_UPDATE, loops[0])
    ):
        return None
    name = receiver_text(step.at, "scaler")
    loop = gradients.backward_loop(step.at, step.optimizer)
    if loop is None or any(
        each.reaches(scaler) and not each.at.ambient.get(FORWARD) for each in gradients.inside(loop, Unseen)
    ):
        return None
    backward = next(
        (
            each
            for each in gradients.backwards_in(loop, step.optimizer)
            if compatible(each.at.guards, step.at.guards)
        ),
        None,
    )
    if backward is None:
        return None
    if not _runs_in(program, ops.SCALER_SCALE, loop):
        return Report(
            backward.at,
            f"the loss is not scaled, so {name}.step ({program.where(step.at)}) raises an error once the "
            f"scaler is enabled; call {name}.scale(loss).backward()",
            [(step.at, "expects scaled gradients")],
        )
    if scaler.born < loop.born and not _runs_in(program, ops.SCALER_UPDATE, loop):
        return Report(
            step.at,
            f"{name}.update() is not called after each step, so the next {name}.step raises an error once "
            f"the scaler is enabled; call {name}.update() after the step",
            [(loop.at, "nothing in this loop updates the scaler")],
            update_scaler(program, step, loop),
            cause=scaler,
        )
    return None
