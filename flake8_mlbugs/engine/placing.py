"""Turns the rules' reports into findings: one for each bug, in the checked file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.engine.configs import ConfigsOf
from flake8_mlbugs.engine.extents import extent_of, is_in_preview
from flake8_mlbugs.engine.shown_alone import ShownAlone
from flake8_mlbugs.findings import Evidence, Finding, Location
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.rules.base import Report, Rule
from flake8_mlbugs.settings import Settings


def placed(
    reported: Sequence[tuple[Rule, Report]], program: Program, path: str, settings: Settings
) -> Iterator[tuple[Rule, Report, Finding]]:
    placer = _Placer(program, path, settings)
    staged = [(rule, report, is_in_preview(rule, report, program, settings)) for rule, report in reported]
    # Of the reports of one bug, a default one wins, and then the one that rests on the least code.
    staged.sort(key=lambda each: (each[2], extent_of(each[1], program)))
    ranked = [(rule, report, not preview or settings.previews(rule.code)) for rule, report, preview in staged]
    taken = {(rule.code, mark) for rule, report, is_shown in ranked if is_shown for mark in marks_of(report)}
    seen: set[tuple[str, object]] = set()
    for rule, report, is_shown in ranked:
        marks = marks_of(report)
        if any((code, mark) in taken for code in rule.yields_to for mark in marks):
            continue
        if seen.isdisjoint((rule.code, mark) for mark in marks) and (finding := placer.place(rule, report)):
            key = rule.code, (program.module, finding.location.row)
            if not is_shown:
                program.withheld.append((report.at, rule.code))
            elif key not in seen:
                yield rule, report, finding
            seen.update([key, *((rule.code, mark) for mark in marks)])


def location_of(at: Site, program: Program, path: str) -> Location:
    """`path` is the checked file as the caller spelled it."""
    module = at.module
    return Location(path if module is program.module else module.shown_path, *module.span(at.node))


def marks_of(report: Report) -> list[object]:
    """What two reports of one bug have in common."""
    line = report.at.module, report.at.line
    cause = report.cause.node if isinstance(report.cause, Site) else report.cause
    return [line] if cause is None else [line, cause]


class _Placer:
    """Turns reports into findings in the checked file."""

    def __init__(self, program: Program, path: str, settings: Settings) -> None:
        self._program = program
        self._path = path
        self._shown = ShownAlone(program, settings)

    def place(self, rule: Rule, report: Report) -> Finding | None:
        at, message, fix, trail = report.at, report.message, report.fix, list(report.evidence)
        checked = self._program.module
        configs = ConfigsOf(report, self._program.project)
        if configs.is_never_shipped:
            return None
        if at.module is not checked:
            outside = [each.module for each in at.route if each.module is not checked]
            caller = in_checked_file(self._program, at)
            if at.entry.is_excerpt and caller is at.route[-1]:
                return None
            if caller is None or self._shown.by_any(dict.fromkeys(outside), rule, at):
                return None
            trail.insert(0, (at, "the call leads here"))
            at, message, fix = caller, f"in {self._program.where(at)}: {message}", None
        evidence = dict.fromkeys(Evidence(self._location(site), note) for site, note in trail)
        level = report.level or rule.level
        return Finding(
            rule.code, rule.name, message, level, self._location(at), (*evidence, *configs.trail()), fix
        )

    def _location(self, at: Site) -> Location:
        return location_of(at, self._program, self._path)
