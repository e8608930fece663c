"""Tells the steps of one run from loops that repeat a whole run on purpose."""

from __future__ import annotations

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import StateAdvanced, StateCreated
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Loop, Region, Site
from flake8_mlbugs.queries.program import Program

_TIMING = ("bench", "profil", "warm", "timeit", "timing")


def trains(program: Program, region: Region) -> bool:
    """Whether gradients are taken or applied in the region."""
    return any(each.inside(region) for each in program.calls(ops.GRADIENT)) or any(
        each.at.inside(region) for each in program.events(StateAdvanced)
    )


def starts_a_run(program: Program, region: Region) -> bool:
    """Whether a model is initialised or trained to its end in the region, as in a sweep over settings."""
    return any(each.at.inside(region) for each in program.events(StateCreated)) and trains(program, region)


def measures_time(loop: Loop) -> bool:
    """Whether the loop is in a benchmark, which repeats one step with the same inputs."""
    names = [each.function.name for each in loop.at.invocations[:1]]
    names += [name for each in _bounds(loop) for name in each]
    return any(word.startswith(_TIMING) for name in names for word in hints.words(name))


def _bounds(loop: Loop) -> list[tuple[str, ...]]:
    made = loop.iterable.origin if loop.iterable else None
    return [each.names for each in made.args] if made else []


def runs_once(at: Site, loop: Loop) -> bool:
    """Whether the site is under a test such as `step == 0`, which few iterations pass."""
    return any(
        guard.is_equality and guard.truth and not (guard.is_setting and guard.born < loop.born)
        for guard in at.guards_within(loop)
    )


def runs_for_one_item(at: Site, loop: Loop) -> bool:
    """Whether the site is in a method of just one of the different objects that the loop goes through."""
    options = loop.item.options() if loop.item else ()
    receivers = [each.arguments.get("self") for each in at.invocations_within(loop)]
    owner = next((each for each in receivers if each in options), None)
    kinds = [getattr(each, "cls", None) for each in options]
    return owner is not None and len(options) > 1 and kinds.count(getattr(owner, "cls", None)) == 1
