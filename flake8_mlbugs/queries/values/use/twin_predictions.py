"""New predictions that nothing uses, while older ones are scored."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    Forward,
    ItemSet,
    LossComputed,
    MetricComputed,
    ModelFitted,
    Predicted,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.use.fates import Fates
from flake8_mlbugs.queries.values.use.twins import DATA, Twin, follows, made_from, named


class _Report(NamedTuple):
    """Predictions are scored, compared or put in a table."""

    at: Site
    label: str
    given: Sequence[Value]


def _reports(program: Program) -> list[_Report]:
    found = [
        _Report(each.at, each.label, (each.prediction, each.truth)) for each in program.events(MetricComputed)
    ]
    found += [
        _Report(each, each.op, each.inputs) for each in program.calls(ops.EQ, ops.NE, ops.SUB, ops.TABLE)
    ]
    found += [
        _Report(each.at, "", [each.value]) for each in program.events(ItemSet) if roles.is_table(each.owner)
    ]
    return sorted(found, key=lambda each: each.at.born)


def _behind(report: _Report) -> set[Value]:
    return {each for given in report.given for each in made_from(given)}


def stale_predictions(program: Program) -> Iterator[Twin]:
    """Predictions are made and dropped, and those of another model or fit are reported next."""
    made = [each for each in program.events(Predicted) if each.target is None]
    fates = Fates(program, DATA)
    for place, newer in enumerate(made):
        if not (place and (dropped := named(fates, newer.at))):
            continue
        end = made[place + 1].at.born if place + 1 < len(made) else float("inf")
        for report in program.shared(_reports):
            sources = _behind(report) if report.at.born < end and follows(report.at, newer.at) else set()
            older = next((each for each in reversed(made[:place]) if each.result in sources), None)
            if older and newer.result not in sources and _stands_in(program, older, newer, report):
                yield Twin("the new predictions", dropped, older.result, report.at)
                break


def _stands_in(program: Program, older: Predicted, newer: Predicted, report: _Report) -> bool:
    fits = [each.at.born for each in program.events(ModelFitted) if each.model is newer.model]
    fitted = max((each for each in fits if each < newer.at.born), default=0)
    repeats = bool(report.label) and any(
        each.label == report.label and each.at.born < newer.at.born and older.result in _behind(each)
        for each in program.shared(_reports)
    )
    if older.model is newer.model and older.at.born > fitted:
        return repeats and older.features is not newer.features and older.at.name == newer.at.name
    is_scored_otherwise = any(
        each.model is newer.model
        and fitted < each.at.born < newer.at.born
        and each.features is newer.features
        for each in program.events(Predicted)
    )
    return not is_scored_otherwise and (repeats or older.features is newer.features)


def stale_outputs(program: Program) -> Iterator[Twin]:
    """A loop drops a network's output, and takes its loss from what an earlier loop left behind."""
    for loss in program.events(LossComputed):
        loop, given = next(iter(loss.at.loops), None), loss.prediction
        if loop is None or given.born > loop.born or not given.origin or not given.origin.loops:
            continue
        forwards = program.events(Forward)
        if given.origin.loops[0].spans(loop.born) or not any(each.result is given for each in forwards):
            continue
        for newer in program.events(Forward, loop):
            if follows(loss.at, newer.at) and (dropped := named(Fates(program, DATA), newer.at)):
                yield Twin("the new output", dropped, given, loss.at)
