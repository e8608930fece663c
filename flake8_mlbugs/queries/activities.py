"""The training loops, fits and evaluations of a file: what a user expects to have been judged."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Entry, Loop, Region, Site
from flake8_mlbugs.domain import hints, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    FRAMEWORK,
    GRAD,
    Backward,
    Forward,
    GradientsApplied,
    GradientTaken,
    LoaderBuilt,
    LossComputed,
    MetricComputed,
    ModelFitted,
    ParametersGiven,
    Predicted,
    RowsSplit,
    StateAdvanced,
    Step,
    Trained,
    TrainerRun,
)
from flake8_mlbugs.findings import Kind
from flake8_mlbugs.queries.modes.evaluation import Usage
from flake8_mlbugs.queries.paths.loop_kinds import is_batch_loop, is_listed, repeats
from flake8_mlbugs.queries.program import Program


class Recognised(NamedTuple):
    """One run of a training loop, fit or evaluation."""

    kind: Kind
    at: Site
    region: Region | None = None
    """None for a single call."""
    hidden_by: Unseen | None = None
    """Set if the training itself is out of sight, so that no update was seen."""


def activities(program: Program) -> list[Recognised]:
    """In the order of the run."""
    training = _outermost([*_training(program)])
    training += _outermost([*_unseen_training(program, training)])
    loops = [*training, *_outermost([*_evaluation_loops(program, {each.region for each in training})])]
    regions = {each.region for each in loops if each.kind != "training loop"}
    batches = {each.region for each in training}
    scores = [
        each
        for each in _scores(program)
        if regions.isdisjoint(each.at.regions()) and batches.isdisjoint(each.at.loops[:1])
    ]
    found = sorted([*loops, *_fits(program), *scores], key=lambda each: each.at.born)
    return found[:1] + [each for last, each in pairwise(found) if not _continues(each, last)]


def _continues(score: Recognised, last: Recognised) -> bool:
    """A metric that follows an evaluation in the same function is a part of it."""
    return (
        score.kind == last.kind == "evaluation"
        and score.region is None
        and (score.at.invocations[:1], score.at.entry) == (last.at.invocations[:1], last.at.entry)
    )


def _outermost(found: list[Recognised]) -> list[Recognised]:
    """One for each region. The critic's inner loop is a part of the loop that trains the generator."""
    first = {each.region or each.at: each for each in reversed(found)}
    return [
        each
        for each in first.values()
        if not any(region is not each.region and region in first for region in each.at.regions())
    ]


def _training(program: Program) -> Iterator[Recognised]:
    updates: list[Site] = [
        each.at for kind in (Step, GradientsApplied, StateAdvanced) for each in program.events(kind)
    ]
    stepping = {region for at in updates for region in at.regions()}
    for backward in program.events(Backward):
        loop = _driving_loop(backward.at)
        if backward.by_framework or (loop and loop not in stepping):
            updates.append(backward.at)
    for at in updates:
        if loop := _driving_loop(at):
            yield Recognised("training loop", loop.at, loop)
        elif not any(program.events(kind, at.entry) for kind in (Backward, GradientTaken, StateAdvanced)):
            continue  # an optimizer's own `step`, or a wrapper of it
        elif at.invocations:
            outermost = at.invocations[-1] if at.entry.caller else at.invocations[0]
            yield Recognised("training step", outermost.at, outermost)
        else:
            yield Recognised("training step", at, at.entry if at.entry.caller else None)


def _driving_loop(at: Site) -> Loop | None:
    """The innermost loop that goes through data or rounds, and not through optimizers or variables."""
    for loop in at.loops:
        if repeats(loop) or is_batch_loop(loop):
            return loop
        if not is_listed(loop) and not (loop.item and _is_optimizer(loop.item)):
            return loop
    return None


def _is_optimizer(value: Value) -> bool:
    return roles.OPTIMIZER in value.types or (value.is_duck and hints.named(value, hints.OPTIMIZER))


def _unseen_training(program: Program, in_sight: list[Recognised]) -> Iterator[Recognised]:
    """Unseen code that gets all that training needs, in a run that shows no update of its own."""
    busy = {each.at.entry for each in in_sight} | {each.at.entry for each in program.events(TrainerRun)}
    for unseen in program.events(Unseen):
        call = unseen.at
        if unseen.reason is not Reason.CALL or call.entry in busy or _makes_an_object(unseen):
            continue
        if FRAMEWORK in call.ambient or FORWARD in call.ambient:
            continue
        loop = _driving_loop(call)
        if loop and (kind := _kind_of_unseen_round(program, unseen, loop)):
            yield Recognised(kind, loop.at, loop, unseen)
        elif _gets_an_optimizer(program, unseen) and _gets_a_loader(program, unseen):
            yield Recognised("fit", call, None, unseen)


def _kind_of_unseen_round(program: Program, unseen: Unseen, loop: Loop) -> Kind | None:
    call, given = unseen.at, _given(unseen)
    passes = program.events(Forward, loop)
    has_network = any(roles.MODULE in each.types for each in given)
    if _gets_an_optimizer(program, unseen):
        is_round = passes or has_network or is_batch_loop(loop) or _gets_a_loader(program, unseen)
        return "training loop" if is_round else None
    if not passes:
        has_batch = any(each is loop.item or each.born > loop.born for each in given if each.origin)
        return "batch loop" if has_network and has_batch and is_batch_loop(loop) else None
    has_loss = GRAD not in call.ambient and any(
        each.result in given for each in program.events(LossComputed, loop)
    )
    return "training loop" if has_loss and any(unseen.reaches(each.module) for each in passes) else None


def _given(unseen: Unseen) -> Sequence[Value]:
    return unseen.at.inputs[unseen.at.is_method :]


def _gets_an_optimizer(program: Program, unseen: Unseen) -> bool:
    made = program.events(ParametersGiven, unseen.at.entry)
    return any(map(_is_optimizer, _given(unseen))) or any(unseen.reaches(each.optimizer) for each in made)


def _gets_a_loader(program: Program, unseen: Unseen) -> bool:
    return any(unseen.reaches(each.loader) for each in program.events(LoaderBuilt, unseen.at.entry))


def _makes_an_object(unseen: Unseen) -> bool:
    """`Runner(model, optimizer, loader)` only keeps them for a later call."""
    return unseen.at.name.rpartition(".")[2][:1].isupper()


def _fits(program: Program) -> Iterator[Recognised]:
    calls = [each.at for each in (*program.events(ModelFitted), *program.events(Trained))]
    calls += [each.at for each in program.events(RowsSplit) if each.internal]
    calls += [each.at for each in program.events(TrainerRun) if each.trains]
    return (Recognised("fit", each) for each in dict.fromkeys(calls))


def _evaluation_loops(program: Program, training: set[Region | None]) -> Iterator[Recognised]:
    usage = program.shared(Usage)
    for forward in usage.candidates:
        at = forward.at
        loop = usage.scoring_loop(forward)
        if not loop and at.loops and not usage.trains_in(at.loops[0]) and usage.side(forward):
            loop = at.loops[0]
        if loop and loop not in training:
            yield Recognised("evaluation", loop.at, loop)
    for forward in program.events(Forward):
        hook = forward.at.ambient.get(FRAMEWORK)
        if forward.at.ambient.get(GRAD) is hook and isinstance(hook, Site):
            loop = next((each for each in forward.at.loops if each.at.node is hook.node), None)
            if loop or not program.events(Step, forward.at.entry):
                yield Recognised("evaluation", loop.at if loop else hook, loop or forward.at.entry)


def _scores(program: Program) -> Iterator[Recognised]:
    calls = [each.at for each in program.events(MetricComputed)]
    calls += [each.at for each in program.events(Predicted) if each.target]
    calls += [each.at for each in program.events(TrainerRun) if not each.trains]
    return (Recognised("evaluation", each) for each in dict.fromkeys(calls))


class Owners:
    """Which activity a place concerns."""

    def __init__(self, found: list[Recognised]) -> None:
        self._by_region = {each.region: each for each in found if each.region}
        self._by_entry: dict[Entry, list[Recognised]] = {}
        for each in found:
            self._by_entry.setdefault(each.at.entry, []).append(each)

    def of(self, at: Site) -> Recognised | None:
        """The one that it is in, else the next of its run, which it prepares, else the last."""
        if inside := next(filter(None, map(self._by_region.get, at.regions())), None):
            return inside
        run = self._by_entry.get(at.entry)
        if not run:
            return None
        return run[min(bisect_left(run, at.born, key=lambda each: each.at.born), len(run) - 1)]

    def reached_from(self, at: Site) -> list[Recognised]:
        """Those that a value from a place may get to: they hold it, come later, or share its loop."""
        return [
            each
            for each in self._by_entry.get(at.entry, ())
            if each.at.born >= at.born
            or (each.region and at.inside(each.region))
            or (at.loops and each.at.inside(at.loops[-1]))
        ]
