"""What makes up one training step."""

from __future__ import annotations

from bisect import bisect_right

from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import External, Value, constant
from flake8_mlbugs.core.values.sites import Entry, Region
from flake8_mlbugs.domain import hints
from flake8_mlbugs.domain.events import Backward, GradientsCleared, GradientsClipped, LossComputed, Step
from flake8_mlbugs.queries.paths.suspects import callers_leave_it
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.networks import gradients_off
from flake8_mlbugs.queries.training.updates import WIPING, HeldGradients

_NO_LIMIT = 1e6
_UPDATING = frozenset({"train", "training", "update", "learn", "fit", "optimize", "step"})
_PART_OF_AN_UPDATE = frozenset({"backward", "grad", "grads", "gradient", "gradients", "accumulate", "micro"})


def names_an_update(function: Function) -> bool:
    """Whether a function that nothing in sight calls is, by its name, one whole training step."""
    words = hints.words(function.name)
    return not _UPDATING.isdisjoint(words) and _PART_OF_AN_UPDATE.isdisjoint(words)


def does_its_own_clearing(program: Program, entry: Entry, optimizer: Value) -> bool:
    """Whether a function shows that its caller does not clear the gradients, and the file nowhere does.

    It shows that by clearing them on another branch, or by clearing those of another optimizer that it steps.
    """
    gradients = program.shared(HeldGradients)
    stepped = {each.optimizer for each in program.events(Step, entry)}
    return any(each.target in stepped for each in program.events(GradientsCleared, entry)) and all(
        each.at.entry is entry or gradients.clears(each, optimizer) is False for each in gradients.clearings
    )


def callers_never_clear(program: Program, entry: Entry) -> bool:
    """Whether the project calls the function, and neither its class nor any such caller clears gradients."""
    return callers_leave_it(program, entry, WIPING)


def computes_a_loss(program: Program, region: Region, step: Step) -> bool:
    """Before the step, with gradients on: by a loss function, or as something that is called a loss."""
    made = [each.at for each in program.events(LossComputed, region)] or [
        each
        for each in program.all_calls()
        if each.inside(region)
        and each.node is not step.at.node
        and each.result
        and hints.named(each.result, hints.LOSS)
    ]
    return any(each.born < step.at.born and not gradients_off(each) for each in made)


def step_after(program: Program, backward: Backward) -> Step | None:
    """The next step of any optimizer, if it belongs to the same run."""
    steps = program.events(Step)
    place = bisect_right(steps, backward.at.born, key=lambda each: each.at.born)
    return steps[place] if place < len(steps) and steps[place].at.entry is backward.at.entry else None


def only_measures(clip: GradientsClipped) -> bool:
    """Whether the limit is so high that the call only gives the norm."""
    limit = clip.limit
    if isinstance(limit, External):
        return limit.name.lower().endswith("inf")
    if limit and limit.origin and limit.origin.args:
        return constant(limit.origin.args[0]) in ("inf", "Inf", "infinity")
    number = constant(limit)
    return isinstance(number, (int, float)) and number >= _NO_LIMIT
