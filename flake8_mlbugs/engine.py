"""Runs the analysis and the rules on one file, and places their reports in it."""

from __future__ import annotations

import gc
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from flake8_mlbugs.core.run.entries import run_file
from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.findings import Evidence, Finding, Level, Location, internal_error
from flake8_mlbugs.models import load_models
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.queries.syntax import is_caught
from flake8_mlbugs.rules import families_for, rules_of
from flake8_mlbugs.rules.base import Report, Rule
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.testcases import tests_of

_log = logging.getLogger("flake8_mlbugs")
STACK_FRAMES = 3000
"""Python frames that the analysis may use, whatever the depth of its caller."""


@contextmanager
def room_to_run() -> Iterator[None]:
    """A fixed stack allowance, and no collector passes over values that all stay alive until the end."""
    depth, frame = 0, sys._getframe()
    while frame.f_back:
        depth, frame = depth + 1, frame.f_back
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(depth + STACK_FRAMES)
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()


def analyse(project: Project, *, keep_assignments: bool = False, check_tests: bool = True) -> Program:
    """Run the checked file. Call this within `room_to_run`."""
    load_models()
    vm = Interpreter(project)
    if keep_assignments:
        vm.assignments = []
    if project.checked.tree:
        run_file(vm, project.checked.tree, () if check_tests else tests_of(project.checked).definitions)
    return Program(vm)


@lru_cache(maxsize=64)
def _enabled_rules(settings: Settings, families: tuple[str, ...]) -> list[Rule]:
    if not settings.wants_advice:
        families = tuple(each for each in families if each != "advice")
    rules = rules_of(families)
    return [each for each in rules if each.level is not Level.OPT_IN or settings.opts_into(each.code)]


def find_bugs(project: Project, path: str, settings: Settings) -> list[Finding]:
    with room_to_run():
        return _analyse_and_check(project, path, settings)


def _analyse_and_check(project: Project, path: str, settings: Settings) -> list[Finding]:
    program = analyse(project, check_tests=settings.check_tests)
    return findings_of(program, _enabled_rules(settings, families_for(program.libraries)), path, settings)


# CPython keeps frames in chunks of 16 KB, and a call that crosses the end of one maps and unmaps the next.
# A large frame gets a chunk of twice its size, whose other half then holds the whole run.
_analyse_and_check.__code__ = _analyse_and_check.__code__.replace(co_stacksize=2**14)


def findings_of(program: Program, rules: Sequence[Rule], path: str, settings: Settings) -> list[Finding]:
    findings = []
    reported: list[tuple[Rule, Report]] = []
    for rule in rules:
        program.running_rule = rule.code
        try:
            for report in rule.check(program):
                is_expected = rule.raises and is_caught(report.at, rule.raises)
                if not is_expected and not program.may_be_dead(report.at):
                    reported.append((rule, report))
        except Exception as error:
            if settings.raise_errors or isinstance(error, RecursionError):
                raise
            findings.append(internal_error(path, f"rule {rule.code}", error))
    for limit in {each.at.entry: each for each in reversed(program.limits_met)}.values():
        _log.info(
            "%s line %d: call not followed (%s)", limit.at.module.path, limit.at.line, limit.reason.value
        )
    if not reported:
        return findings
    placer = _Placer(program, path, settings)
    taken = {(rule.code, mark) for rule, report in reported for mark in _marks(report)}
    seen: set[tuple[str, object]] = set()
    # Reports in the checked file go first, so that they win over one moved here for the same cause.
    for rule, report in sorted(reported, key=lambda each: each[1].at.module is not program.module):
        marks = _marks(report)
        if any((code, mark) in taken for code in rule.yields_to for mark in marks):
            continue
        if seen.isdisjoint((rule.code, mark) for mark in marks) and (finding := placer.place(rule, report)):
            if (key := (rule.code, (program.module, finding.location.row))) not in seen:
                findings.append(finding)
            seen.update([key, *((rule.code, mark) for mark in marks)])
    return sorted(findings, key=lambda each: (each.location.row, each.location.column, each.code))


def _marks(report: Report) -> list[object]:
    """What two reports of one bug have in common."""
    line = report.at.module, report.at.line
    cause = report.cause.node if isinstance(report.cause, Site) else report.cause
    return [line] if cause is None else [line, cause]


class _Placer:
    """Turns reports into findings in the checked file."""

    def __init__(self, program: Program, path: str, settings: Settings) -> None:
        self._program = program
        self._path = path
        self._settings = settings
        self._alone: dict[SourceModule, Program] = {}
        self._lines_alone: dict[tuple[SourceModule, str], set[tuple[str, int]]] = {}

    def place(self, rule: Rule, report: Report) -> Finding | None:
        at, message, fix, trail = report.at, report.message, report.fix, list(report.evidence)
        checked = self._program.module
        if at.module is not checked:
            outside = [each.module for each in at.route if each.module is not checked]
            caller = in_checked_file(self._program, at)
            if caller is None or any(self._shown_by(module, rule, at) for module in dict.fromkeys(outside)):
                return None
            trail.insert(0, (at, "the call leads here"))
            at, message, fix = caller, f"in {self._program.where(at)}: {message}", None
        evidence = dict.fromkeys(Evidence(self._location(site), note) for site, note in trail)
        level = report.level or rule.level
        return Finding(rule.code, rule.name, message, level, self._location(at), tuple(evidence), fix)

    def _shown_by(self, module: SourceModule, rule: Rule, at: Site) -> bool:
        """Whether another module has this report when it is checked alone: then it belongs there."""
        if module not in self._alone:
            project = self._program.project.around(module)
            self._alone[module] = analyse(project, check_tests=self._settings.check_tests)
        if (module, rule.code) not in self._lines_alone:
            reports = rule.check(self._alone[module])
            self._lines_alone[module, rule.code] = {(each.at.module.path, each.at.line) for each in reports}
        return (at.module.path, at.line) in self._lines_alone[module, rule.code]

    def _location(self, at: Site) -> Location:
        module = at.module
        return Location(
            self._path if module is self._program.module else module.shown_path, *module.span(at.node)
        )
