"""What a run was seen to do on every path, so that a claim that it is missing can be refused."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from flake8_mlbugs.core.values.sites import Entry, Region, Site
from flake8_mlbugs.domain.events import (
    GRAD,
    Backward,
    Forward,
    GradientsCleared,
    ParametersGiven,
    SchedulerMade,
    SchedulerStep,
    Step,
)
from flake8_mlbugs.engine.reach.records import Deed, Proof
from flake8_mlbugs.queries.activities import Recognised
from flake8_mlbugs.queries.modes.switches import Modes
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import HeldGradients


def proofs_of(program: Program, found: list[Recognised], entries: Collection[Entry]) -> Iterator[Proof]:
    evaluations = {each.region for each in found if each.kind == "evaluation"}
    for forward in program.events(Forward):
        # A line may serve an evaluation and the training too.
        if forward.at.entry in entries and evaluations.isdisjoint(forward.at.regions()):
            yield from _at(forward.at, {Deed.EVAL_MODE: False, Deed.NO_GRADIENTS: False})
    for each in found:
        if each.region and each.at.entry in entries:
            is_training = each.kind != "evaluation"
            verdicts, sites = (_training if is_training else _evaluation)(program, each.region)
            for at in (each.at, *sites):
                yield from _at(at, verdicts)


def _at(at: Site, verdicts: dict[Deed, bool]) -> Iterator[Proof]:
    rows = range(at.line, getattr(at.node, "end_lineno", at.line) + 1)
    return (Proof(deed, at.module.shown_path, rows, holds) for deed, holds in verdicts.items())


def _training(program: Program, loop: Region) -> tuple[dict[Deed, bool], list[Site]]:
    """Each verdict is about all of the run's optimizers, since a claim may mean any of them."""
    gradients = program.shared(HeldGradients)
    steps, backwards = program.events(Step, loop), program.events(Backward, loop)
    cleared, ticks = program.events(GradientsCleared, loop), program.events(SchedulerStep)
    optimizers = {each.optimizer for each in program.events(ParametersGiven)}
    steps_all = bool(steps) and optimizers <= {each.optimizer for each in steps}
    schedulers = {each.scheduler for each in program.events(SchedulerMade)}
    verdicts = {
        Deed.STEP: steps_all,
        Deed.CLEARING: steps_all
        and all(
            any(gradients.clears(each, step.optimizer) and _runs_with(each.at, step.at) for each in cleared)
            for step in steps
        ),
        Deed.BACKWARD: steps_all
        and all(
            any(gradients.feeds(each, step.optimizer) and _runs_with(each.at, step.at) for each in backwards)
            for step in steps
        ),
        Deed.SCHEDULING: bool(schedulers)
        and schedulers
        <= {
            each.scheduler for each in ticks if each.at.loops and not each.at.guards_within(each.at.loops[-1])
        },
    }
    return verdicts, [each.at for each in (*steps, *backwards)]


def _runs_with(at: Site, other: Site) -> bool:
    """Whether it runs on every iteration on which the other does."""
    taken = {(each.key, each.test, each.truth) for each in other.guards}
    is_as_often = not other.loops or other.loops[0] in at.loops
    return is_as_often and all((each.key, each.test, each.truth) in taken for each in at.guards)


def _evaluation(program: Program, loop: Region) -> tuple[dict[Deed, bool], list[Site]]:
    forwards, modes = program.events(Forward, loop), program.shared(Modes)
    verdicts = {
        Deed.EVAL_MODE: bool(forwards) and all(modes.plain_mode(each) is False for each in forwards),
        Deed.NO_GRADIENTS: bool(forwards) and all(each.at.ambient.get(GRAD) for each in forwards),
    }
    return verdicts, [each.at for each in forwards]
