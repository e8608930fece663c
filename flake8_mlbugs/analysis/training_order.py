"""What is known of the order of training events, and where it is out of sight."""

from __future__ import annotations

import ast
from bisect import bisect_right

from flake8_mlbugs.analysis import hints
from flake8_mlbugs.analysis.definitions import Function
from flake8_mlbugs.analysis.events.training import (
    Backward,
    GradientsCleared,
    SchedulerStep,
    Step,
)
from flake8_mlbugs.analysis.facts import Facts
from flake8_mlbugs.analysis.sites import Region, Site

_UPDATING = frozenset({"train", "training", "update", "learn", "fit", "optimize", "step"})
_PART_OF_AN_UPDATE = frozenset({"backward", "grad", "grads", "gradient", "gradients", "accumulate", "micro"})


def is_interleaved(facts: Facts, at: Site) -> bool:
    """Whether a generator takes part in the training of the site's run.

    The analysis runs a generator to its end at once, so the order of its events and its caller's is unknown.
    """
    return at.entry in facts.shared(_interleaved_entries)


def names_an_update(function: Function) -> bool:
    """Whether a function that nothing in sight calls is, by its name, one whole training step."""
    words = hints.words(function.name)
    return not _UPDATING.isdisjoint(words) and _PART_OF_AN_UPDATE.isdisjoint(words)


def step_after(facts: Facts, backward: Backward) -> Step | None:
    """The next step of any optimizer, if it belongs to the same run."""
    steps = facts.events(Step)
    place = bisect_right(steps, backward.at.born, key=lambda each: each.at.born)
    return steps[place] if place < len(steps) and steps[place].at.entry is backward.at.entry else None


def _interleaved_entries(facts: Facts) -> set[Region]:
    return {
        each.at.entry
        for kind in (GradientsCleared, Backward, Step, SchedulerStep)
        for each in facts.events(kind)
        for call in each.at.invocations
        if call.function.kind != "contextmanager"
        and call.function.at.module.memo(_is_generator, call.function.node)
    }


def _is_generator(function: ast.AST) -> bool:
    return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(function))
