"""What an episode's loop should renew and does not: its observation, and its end flag."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of, nested_in
from flake8_mlbugs.core.values.kinds import Const, Object, Tuple, Value, constant, contents_of
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Discarded, Tested
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training.episodes.steps import (
    FLAGS,
    RESET,
    SAME_NUMBERS,
    EnvironmentStep,
    Episodes,
    Part,
    steps_of,
    tests_of,
)
from flake8_mlbugs.source.bindings import statements_in


class Stale(NamedTuple):
    at: Site
    value: Value
    loop: Loop


def _episodes(program: Program) -> Iterator[tuple[Episodes, EnvironmentStep]]:
    for step in program.shared(steps_of):
        yield program.shared(Episodes), step


def _is_first_observation(episodes: Episodes, value: Value) -> bool:
    """Whether it is made from what `reset` gave, as a whole."""

    def sources(each: Value) -> Iterable[Value]:
        if each.op == RESET or _is_an_extract(each) or (isinstance(each, Object) and each.cls):
            return ()
        return inputs_of(each)

    return any(each.op == RESET for each in ancestors(value, sources))


def _is_an_extract(value: Value) -> bool:
    """The info of a reset, or a slice such as the goal, which may rightly stay for the whole episode."""
    made = value.origin
    if made is None or made.op not in (ops.UNPACK, ops.GETITEM):
        return False
    return made.args[1].op == ops.SLICE or (made.first.op == RESET and constant(made.args[1]) == 1)


def _observations_acted_on(episodes: Episodes, step: EnvironmentStep, loop: Loop) -> list[Value] | None:
    """What the action is computed from that was there before the loop; None if it sees anything newer."""
    reached = list(ancestors(step.action, lambda each: _inputs_within(each, loop)))
    if any(each in episodes.parts or (each.op == RESET and loop.spans(each.born)) for each in reached):
        return None
    return [each for each in reached if not _is_made_in(each, loop) and _is_first_observation(episodes, each)]


def _is_made_in(value: Value, loop: Loop) -> bool:
    if isinstance(value, Tuple):
        return value.source is None or loop.spans(value.source.born)
    return value.origin.inside(loop) if value.origin else not value.born


def _inputs_within(value: Value, loop: Loop) -> Iterable[Value]:
    if not _is_made_in(value, loop) or value.op == RESET:
        return ()
    return [*inputs_of(value), *tests_of(value)]


def _acting_loop(step: EnvironmentStep) -> Loop | None:
    """The innermost that chooses the action; one that repeats it, or hands out a batch of them, does not."""

    def passed_on(value: Value) -> Iterable[Value]:
        made = value.origin
        if made is None or made.op in (ops.EITHER, ops.LIST):
            return [*inputs_of(value), *tests_of(value)]
        return made.args[:1] if _only_passes_on(made) else ()

    choices = [
        each.origin for each in ancestors(step.action, passed_on) if each.origin and not passed_on(each)
    ]
    return next((loop for loop in step.at.loops if any(each.inside(loop) for each in choices)), None)


def _only_passes_on(call: Call) -> bool:
    if call.op == ops.GETITEM:
        return isinstance(call.args[1], Const) or call.args[1].op == ops.COUNTER
    return call.op in SAME_NUMBERS or call.op in (ops.ITEM, ops.ELEMENT, ops.UNPACK)


def stale_observations(program: Program) -> Iterator[Stale]:
    """Each action of a loop is chosen for the observation that the episode began with."""
    for episodes, step in _episodes(program):
        loop = _acting_loop(step)
        observed = _observations_acted_on(episodes, step, loop) if loop else None
        if loop and observed and not any(_is_renewed(program, episodes, each, loop) for each in observed):
            if not _is_taken_from_a_wrapper(step, loop, observed[0]):
                yield Stale(step.at, observed[0], loop)


def _is_taken_from_a_wrapper(step: EnvironmentStep, loop: Loop, first: Value) -> bool:
    """What a wrapper's `step` makes of the result replaces what its `reset` made of the first observation."""
    results = [each.result for each in step.at.invocations if each.function.name == "step" and each.result]
    return any(
        old.born >= first.born and not set(result.options()).isdisjoint(new.options())
        for old, new in loop.replaced
        for result in results
    )


def _is_renewed(program: Program, episodes: Episodes, value: Value, loop: Loop) -> bool:
    versions = set(
        ancestors(value, lambda each: each.origin.args[:1] if each.origin and each.op == ops.SETITEM else ())
    )
    for old, new in loop.replaced:
        if not versions.isdisjoint(nested_in(old)) and not all(
            _is_a_start(episodes, each, value) for each in new.options()
        ):
            return True
    holders = [getattr(value, "source", None) or value, *nested_in(value)]
    if any(at.inside(loop) for holder in holders for at, _ in episodes.stores.get(holder, ())):
        return True
    for owner, stored in episodes.stores.items():
        # One of a list of observations, such as one for each environment.
        if value in (*contents_of(owner), *(each for _, each in stored)):
            if any(at.inside(loop) and episodes.carried(each) == {Part.OBSERVATION} for at, each in stored):
                return True
    changers = [each.at for each in program.events(Unseen, loop) if each.at.is_method]
    return any(each.first is value and Part.OBSERVATION in _given(episodes, each) for each in changers)


def _is_a_start(episodes: Episodes, new: Value, old: Value) -> bool:
    return new is old or (_is_first_observation(episodes, new) and not episodes.behind(new))


def _given(episodes: Episodes, call: Call) -> set[Part]:
    return {part for each in call.inputs[1:] for part in episodes.behind(each)}


def dropped_resets(program: Program) -> Iterator[Stale]:
    """A new episode begins, and its first action is chosen for the last observation of the one before."""
    for episodes, step in _episodes(program):
        for loop in step.at.loops:
            resets = program.calls_in(loop, RESET)
            dropped = [each for each in program.events(Discarded, loop) if each.value.origin in resets]
            own = [each for each in dropped if each.value.origin and each.value.origin.first is step.at.first]
            observed = (
                _observations_acted_on(episodes, step, loop) if own and len(dropped) == len(resets) else None
            )
            renewed = [new for old, new in loop.replaced if observed and old in observed]
            if renewed and all(episodes.behind(each) == {Part.OBSERVATION} for each in renewed):
                yield Stale(own[0].at, renewed[0], loop)
                break


def stale_flags(program: Program) -> Iterator[Stale]:
    """An episode's loop runs while a flag is false, and the next episode finds the flag as it was left."""
    for episodes, step in _episodes(program):
        if len(step.at.loops) < 2:
            continue
        inner, outer = step.at.loops[:2]
        resets = [each for each in program.calls_in(outer, RESET) if not each.inside(inner)]
        tested = {each.value for each in step.at.guards_within(inner) if not each.truth}
        tested -= {each.value for each in inner.at.guards}
        for old, new in inner.replaced if resets else ():
            if old in tested and not outer.spans(old.born) and episodes.carried(new) & FLAGS:
                left = [after for before, after in outer.replaced if before is old]
                is_cleared = any(isinstance(each, Const) for value in left for each in value.options())
                if left and not is_cleared and not _stops_all(program, inner, outer, left[0]):
                    yield Stale(inner.at, old, outer)


def _stops_all(program: Program, inner: Loop, outer: Loop, flag: Value) -> bool:
    """Whether the outer loop is left on a test of the flag."""
    exits = {
        each.test
        for each in statements_in(getattr(outer.at.node, "body", ()))
        if isinstance(each, ast.If)
        and any(isinstance(last, (ast.Break, ast.Return, ast.Raise)) for last in each.body)
    }
    return any(
        each.at.node in exits and not each.at.inside(inner) and flag in ancestors(each.value)
        for each in program.events(Tested, outer)
    )
