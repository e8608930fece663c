"""Says how far each training loop, fit and evaluation could be judged."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import constant
from flake8_mlbugs.core.values.sites import Entry, Site
from flake8_mlbugs.domain import events
from flake8_mlbugs.engine.closing_rows import closing_row
from flake8_mlbugs.engine.placing import location_of
from flake8_mlbugs.findings import Activity, Cause, Coverage, Evidence, Finding, Gap, Kind, Level, Location
from flake8_mlbugs.queries.activities import Owners, Recognised, activities
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.rules import Listed
from flake8_mlbugs.rules.base import Report, Rule
from flake8_mlbugs.settings import ADVICE_PREFIX
from flake8_mlbugs.source.syntax import quote

JUDGED_IN_PART = "MLB903"
_ANY_RULE = "any rule"
_WITHHELD = "a less sure finding is shown only in preview"
_GIVEN_UP = "the run is too large to judge, because of the limit on what one rule may look at"
_SEEN: dict[Any, str] = {
    events.RowsSplit: "split",
    events.StepFitted: "preprocessing fitted",
    events.Compiled: "compile",
    events.ModeSet: "mode set",
    events.GradientsCleared: "gradients cleared",
    events.Forward: "forward pass",
    events.LayerCalled: "forward pass",
    events.LossComputed: "loss",
    events.LossApplied: "loss",
    events.Backward: "backward",
    events.GradientTaken: "gradients taken",
    events.GradientsClipped: "clipping",
    events.Step: "optimizer step",
    events.GradientsApplied: "optimizer step",
    events.StateAdvanced: "optimizer step",
    events.SchedulerStep: "scheduler step",
    events.ModelFitted: "fit",
    events.TrainerRun: "trainer run",
    events.Predicted: "prediction",
    events.MetricComputed: "metric",
}
"""The parts of an activity that are listed as having been in sight."""

_Loss = tuple[Location, str, Cause]
"""A gap, less its rules."""


class _Tally:
    """What is known of one activity, over all its runs in the file."""

    def __init__(self) -> None:
        self.seen: dict[str, Site] = {}
        self.losses: dict[_Loss, set[str]] = {}
        self.rows: dict[_Loss, str | None] = {}

    def gaps(self) -> tuple[Gap, ...]:
        return tuple(
            Gap(*loss[:2], () if _ANY_RULE in codes else tuple(sorted(codes)), loss[2], self.rows.get(loss))
            for loss, codes in self.losses.items()
        )


def coverage_of(
    program: Program,
    rules: Sequence[Listed],
    reported: Sequence[tuple[Rule, Report]],
    crashed: Sequence[str],
    path: str,
) -> Coverage:
    program.running_rule = ""
    found = activities(program)
    found = sorted([*found, *_runs_cut_short(program, Owners(found))], key=lambda each: each.at.born)
    owners, elsewhere = Owners(found), _Tally()
    tallies: dict[tuple[Kind, Location, Location], _Tally] = {}
    tally_of: dict[Recognised | None, _Tally] = {}
    for each in found:
        if here := in_checked_file(program, each.at):
            key = each.kind, _head(here, program, path), _head(each.at, program, path)
            tally_of[each] = tallies.setdefault(key, _Tally())
    for owner, by, code in _losses(program, found, owners, reported):
        if by.at.entry.is_superseded:
            continue
        loss = _head(by.at, program, path), reason_of(by), _cause(by)
        tally = tally_of.get(owner, elsewhere)
        tally.losses.setdefault(loss, set()).add(code)
        if loss not in tally.rows:
            tally.rows[loss] = closing_row(program, by, owner)
    for at, code in program.withheld:
        tally = tally_of.get(owners.of(at), elsewhere)
        tally.losses.setdefault((_head(at, program, path), _WITHHELD, "preview"), set()).add(code)
    for event_type, label in _SEEN.items() if tallies else ():
        for event in program.events(event_type):
            if (owner := owners.of(event.at)) in tally_of and _is_part(event.at, owner):
                tally_of[owner].seen.setdefault(label, event.at)
    ran = tuple(each.code for each in rules if each.family not in ("tool", "advice"))
    result = []
    for (kind, location, home), tally in tallies.items():
        if crashed:
            tally.losses[location, "a rule failed with an internal error", "error"] = set(crashed)
        if program.given_up:
            tally.losses[location, _GIVEN_UP, "limit"] = program.given_up
        seen = sorted(tally.seen.items(), key=lambda each: each[1].born)
        notes = tuple(Evidence(_head(at, program, path), label) for label, at in seen)
        result.append(Activity(kind, location, home, notes, ran, tally.gaps()))
    if program.given_up and not tallies:
        elsewhere.losses[Location(path, 1, 1, 1, 1), _GIVEN_UP, "limit"] = program.given_up
    result.sort(key=lambda each: each.location)
    return Coverage(tuple(result), elsewhere.gaps(), frozenset(program.matched_rows))


def _runs_cut_short(program: Program, owners: Owners) -> list[Recognised]:
    """Calls that may train or evaluate, that a limit refused, and that no activity in sight answers for."""
    first: dict[Entry, Recognised] = {}
    for each in program.limits_met:
        if each.reason is not Reason.REPEATS and each.at.entry not in first:
            may_drive = each.reason is Reason.CONFIG or program.may_drive(each.callee)
            if may_drive and not owners.reached_from(each.at):
                first[each.at.entry] = Recognised("run", each.at, None, each)
    return list(first.values())


def _losses(
    program: Program, found: list[Recognised], owners: Owners, reported: Sequence[tuple[Rule, Report]]
) -> Iterator[tuple[Recognised | None, Unseen, str]]:
    """What hid something, from which activity and from which rule."""
    yield from ((each, each.hidden_by, _ANY_RULE) for each in found if each.hidden_by)
    told_of_repeats: set[Recognised | None] = set()
    for limit in _first_limits(program):
        reached = owners.reached_from(limit.at)
        for each in [each for each in reached if each.kind != "run"] if reached else [None]:
            # A long run leaves out hundreds of repeats, and one line says so for all of them.
            if limit.reason is Reason.REPEATS and isinstance(limit.callee, Function):
                if each in told_of_repeats or limit.at.entry.is_superseded:
                    continue
                told_of_repeats.add(each)
            yield each, limit, _ANY_RULE
    spoke = {(rule.code, report.at.node) for rule, report in reported}
    for at, by, code in program.held_back:
        if (code, at.node) not in spoke and not code.startswith(ADVICE_PREFIX):
            yield owners.of(at), by, code


def _is_part(at: Site, owner: Recognised | None) -> bool:
    """A loop's parts are inside it. Those of a single call lead up to it."""
    return owner is not None and (at.inside(owner.region) if owner.region else at.born <= owner.at.born)


def _first_limits(program: Program) -> list[Unseen]:
    """Once a run is out of steps every call is refused, and the first says it all."""
    first: dict[object, Unseen] = {}
    for each in program.limits_met:
        if not program.is_beside_the_point(each):
            first.setdefault((each.at.entry, each.reason is Reason.STEPS or each.at.node), each)
    return list(first.values())


def _head(at: Site, program: Program, path: str) -> Location:
    """Of a loop or a function, only the first line."""
    location = location_of(at, program, path)
    if isinstance(at.node, ast.stmt) and location.end_row > location.row:
        return location._replace(end_row=location.row, end_column=location.column)
    return location


def _cause(by: Unseen) -> Cause:
    return "limit" if by.reason.is_limit else "caller" if by.reason is Reason.CALLER else "call"


def reason_of(by: Unseen) -> str:
    node = by.at.node
    if isinstance(node, ast.For | ast.AsyncFor | ast.comprehension):
        node = node.iter
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        name = node.name
    else:
        name = (
            quote(node.func if isinstance(node, ast.Call) else node, "") if isinstance(node, ast.expr) else ""
        )
    what = f"`{name}`" if name else "this"
    if by.reason is Reason.CALLER:
        return f"the caller of {what} is not in sight"
    if by.reason is Reason.ORDER:
        return Reason.ORDER.value
    if by.reason is Reason.CONFIG:
        return f"{what} was not followed in full, because {constant(by.callee)}"
    if by.reason is Reason.REPEATS and isinstance(by.callee, Function):
        return f"{what} and any later repeats were not followed, because of {by.reason.value}"
    if by.reason.is_limit:
        return f"{what} was not followed, because of {by.reason.value}"
    return f"{what} is {by.reason.value}"


def as_findings(coverage: Coverage) -> Iterator[Finding]:
    """For flake8, which can show nothing else."""
    for activity in coverage.activities:
        if gaps := activity.gaps:
            more = f", and {len(gaps) - 1} more" if len(gaps) > 1 else ""
            codes = sorted({code for each in gaps for code in each.held_back})
            rules = ", ".join(codes) if all(each.held_back for each in gaps) else _ANY_RULE
            message = (
                f"this {activity.kind} was judged only in part: {gaps[0].reason}{more}, "
                f"so {rules} could have missed a bug; see `mlbugs explain`"
            )
            trail = tuple(Evidence(each.location, each.reason) for each in gaps)
            yield Finding(JUDGED_IN_PART, "judged-in-part", message, Level.OPT_IN, activity.location, trail)
