"""Steps that find no gradients, which two rules report by their cause."""

from __future__ import annotations

from typing import NamedTuple

from flake8_mlbugs.domain.events import FORWARD, Backward, Forward, GradientsCleared, Step, Unseen
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Event, before
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import HeldGradients, differentiable_inputs, is_interleaved
from flake8_mlbugs.queries.values import Value, ancestors

_DIFFERENTIATING = frozenset({"backward", "backprop", "grad", "gradient", "gradients", "scale", "scaler"})
_TRAINING = frozenset({"step", "train", "fit", "optimize", "run"})


class EmptyStep(NamedTuple):
    step: Step
    cleared: GradientsCleared
    wasted: Backward | None
    """The backward pass of the same iteration whose gradients were thrown away."""


def empty_steps(program: Program) -> list[EmptyStep]:
    """The steps that follow a clearing on every path, with no backward since. Use by `program.shared`."""
    if not program.events(GradientsCleared):
        return []
    gradients = program.shared(HeldGradients)
    found = [
        _empty(gradients, step) for step in gradients.steps if not isinstance(step.at.previous, Backward)
    ]
    return [each for each in found if each and not is_interleaved(program, each.step.at)]


def _empty(gradients: HeldGradients, step: Step) -> EmptyStep | None:
    optimizer = step.optimizer
    if step.closure:
        return None

    def settles(event: Event) -> bool:
        return (
            gradients.wiped_by(event, optimizer)
            or isinstance(event, Backward)
            or gradients.hidden(event, optimizer)
            or may_run_backward(event)
        )

    last = gradients.last_events(step.at, settles)
    clearings = [each for each in last if isinstance(each, GradientsCleared)]
    if not last or len(clearings) < len(last):
        return None
    cleared = clearings[0]
    if (
        gradients.last_events(
            step.at, lambda each: settles(each) or gradients.handled_by_hand(each, optimizer)
        )
        != last
    ):
        # What follows a clearing may fill `.grad` in place.
        return None
    earlier = before(
        cleared.at,
        lambda each: gradients.fed_by(each, optimizer) or gradients.stepped_by(each, optimizer),
        wrap=False,
    )
    wasted = [
        each
        for each in earlier.events
        if isinstance(each, Backward) and not _is_spent(gradients, each, cleared, step)
    ]
    return EmptyStep(step, cleared, wasted[0] if wasted and cleared.at.born < step.at.born else None)


def _is_spent(gradients: HeldGradients, backward: Backward, cleared: GradientsCleared, step: Step) -> bool:
    """Whether another optimizer has used it, and a new loss is computed for this one, as in a GAN."""
    last = before(cleared.at, lambda each: each is backward or isinstance(each, Step), wrap=False).events
    if backward in last:
        return False
    since = before(step.at, lambda each: isinstance(each, (Step, Forward)), wrap=False).events
    return any(isinstance(each, Forward) for each in since) or (
        not gradients.feeds(backward, step.optimizer) and bool(gradients.held(step.optimizer))
    )


def may_run_backward(event: Event) -> bool:
    """Whether unseen code may differentiate: by its name, or because it is given a network's output."""
    if not isinstance(event, Unseen) or event.at.ambient.get(FORWARD):
        return False
    call = event.at
    names = event.callee.names if call.name == "__call__" else (call.name.rpartition(".")[2],)
    words = {word for name in names for word in hints.words(name)}
    if words & _DIFFERENTIATING:
        return True
    if words & hints.LOSS and not words & _TRAINING:
        return False
    if (
        words & _TRAINING
        and call.is_method
        and not hints.named(event.callee, hints.SCHEDULER | {"env", "envs"})
    ):
        return True
    return any(map(_has_graph, call.inputs[1:] if call.is_method else call.inputs))


def _has_graph(value: Value) -> bool:
    return any(
        each.origin and each.origin.ambient.get(FORWARD) for each in ancestors(value, differentiable_inputs)
    )
