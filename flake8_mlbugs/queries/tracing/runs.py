"""Tells the steps of one run from loops that repeat a whole run, or one step, on purpose."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.flow.notes import Dispatched, ItemPicked
from flake8_mlbugs.core.values.graph import nested_in
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Loop, Region, Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import StateAdvanced, StateCreated
from flake8_mlbugs.domain.identities import original, roots
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.source.syntax import called_name, nodes_in

_TESTING = frozenset({"test", "tests", "assert"})
_TIMING = ("bench", "profil", "warm", "timeit", "timing")


def _training_regions(program: Program) -> set[Region]:
    sites = [*program.calls(ops.GRADIENT), *(each.at for each in program.events(StateAdvanced))]
    return {region for at in sites for region in at.regions()}


def trains(program: Program, region: Region) -> bool:
    """Whether gradients are taken or applied in the region."""
    return region in program.shared(_training_regions)


def starts_a_run(program: Program, region: Region) -> bool:
    """Whether a model is initialised and trained in the region, as in a sweep over settings."""
    created, advanced = program.events(StateCreated, region), program.events(StateAdvanced, region)
    if not created or not trains(program, region):
        return False
    # What is set up only after an update, as by a search during evaluation, is not what that update trains.
    return not advanced or created[0].at.born < advanced[0].at.born


def _differentiated(program: Program) -> dict[Value | None, set[object]]:
    found: dict[Value | None, set[object]] = {}
    for gradient in program.calls(ops.GRADIENT):
        for part in nested_in(original(gradient.args[1])):
            for root in (original(part), *roots(part)):
                found.setdefault(root, set()).add(gradient.node)
    return found


def differentiated_by(program: Program, parameters: Value | None) -> set[object]:
    """The places in the source that take a gradient with respect to a value, or to a part of it."""
    return program.shared(_differentiated).get(parameters, set())


def is_in_a_test(at: Site) -> bool:
    """Whether it serves a function that is named as a test of code, asserts, and gives nothing back."""
    return any(
        not _TESTING.isdisjoint(hints.words(each.function.name))
        and each.function.closure.module.source.memo(_asserts_and_gives_nothing, each.function.node)
        for each in at.invocations
    )


def _asserts_and_gives_nothing(function: ast.AST) -> bool:
    if any(isinstance(each, ast.Return) and each.value for each in ast.iter_child_nodes(function)):
        return False
    return any(
        isinstance(each, ast.Assert) or called_name(each).startswith("assert")
        for each in nodes_in([function])
    )


def is_benchmark(loop: Loop) -> bool:
    """Whether the loop repeats one step with the same inputs, by its function's name or its bound's."""
    made = loop.iterable.origin if loop.iterable else None
    names = [each.function.name for each in loop.at.invocations[:1]]
    names += [name for each in (made.args if made else ()) for name in each.names]
    return any(word.startswith(_TIMING) for name in names for word in hints.words(name))


def runs_once(at: Site, loop: Loop) -> bool:
    """Whether the site is under a test such as `step == 0`, which few iterations pass."""
    return any(
        guard.is_equality and guard.truth and not (guard.is_setting and guard.born < loop.born)
        for guard in at.guards_within(loop)
    )


def is_picked(program: Program, at: Site, loop: Loop) -> bool:
    """Whether the site is in a method of one of several objects, of which each iteration picks its own.

    Or whether its first argument is such a pick from a list, as in `normal(keys[i])`.
    """
    first = getattr(at.node, "args", [])[:1]
    if any(
        each.at.node in first and loop.spans(each.index.born) for each in program.events(ItemPicked, loop)
    ):
        return True
    calls = {each.node for each in at.route}
    return any(
        each.at.node in calls and loop.spans(each.choice.born) for each in program.events(Dispatched, loop)
    )
