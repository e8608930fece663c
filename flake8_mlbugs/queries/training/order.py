"""What is known of the order of training events, and where it is out of sight."""

from __future__ import annotations

import ast
from bisect import bisect_right

from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import Object, sequence_of
from flake8_mlbugs.core.values.sites import Invocation, Loop, Region, Site
from flake8_mlbugs.domain import hints
from flake8_mlbugs.domain.events import Backward, GradientsCleared, SchedulerStep, Step
from flake8_mlbugs.queries.program import Program

_UPDATING = frozenset({"train", "training", "update", "learn", "fit", "optimize", "step"})
_PART_OF_AN_UPDATE = frozenset({"backward", "grad", "grads", "gradient", "gradients", "accumulate", "micro"})


def is_interleaved(program: Program, at: Site) -> bool:
    """Whether the order of the training events in the site's run is unknown.

    The analysis runs a generator to its end at once, and takes sorted hooks in the order of their making.
    """
    return at.entry in program.shared(_interleaved_entries)


def names_an_update(function: Function) -> bool:
    """Whether a function that nothing in sight calls is, by its name, one whole training step."""
    words = hints.words(function.name)
    return not _UPDATING.isdisjoint(words) and _PART_OF_AN_UPDATE.isdisjoint(words)


def step_after(program: Program, backward: Backward) -> Step | None:
    """The next step of any optimizer, if it belongs to the same run."""
    steps = program.events(Step)
    place = bisect_right(steps, backward.at.born, key=lambda each: each.at.born)
    return steps[place] if place < len(steps) and steps[place].at.entry is backward.at.entry else None


def _interleaved_entries(program: Program) -> set[Region]:
    return {
        each.at.entry
        for kind in (GradientsCleared, Backward, Step, SchedulerStep)
        for each in program.events(kind)
        if any(map(_may_yield, each.at.invocations)) or any(map(_is_over_unordered_hooks, each.at.loops))
    }


def _is_over_unordered_hooks(loop: Loop) -> bool:
    """Through instances of several of the project's classes, in a list that has lost its order."""
    sequence = sequence_of(loop.iterable)
    if loop.item or sequence is None:
        return False
    return len({each.cls for each in sequence.flattened() if isinstance(each, Object)}) > 1


def _may_yield(call: Invocation) -> bool:
    function = call.function
    return function.kind != "contextmanager" and function.at.module.memo(_is_generator, function.node)


def _is_generator(function: ast.AST) -> bool:
    return any(isinstance(each, (ast.Yield, ast.YieldFrom)) for each in ast.walk(function))
