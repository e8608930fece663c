"""Runs the rules that are on, and puts their findings together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from flake8_mlbugs import log
from flake8_mlbugs.core.run.registry import Models
from flake8_mlbugs.domain import hints
from flake8_mlbugs.engine.coverage import JUDGED_IN_PART, as_findings, coverage_of
from flake8_mlbugs.engine.extents import is_in_preview
from flake8_mlbugs.engine.guesses import Guesses
from flake8_mlbugs.engine.placing import placed
from flake8_mlbugs.engine.running import analyse, reports_of, room_to_run
from flake8_mlbugs.engine.shown_alone import ShownAlone
from flake8_mlbugs.findings import Coverage, Finding, internal_error
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules import Listed, families_for, rules_of
from flake8_mlbugs.rules.base import Report, Rule, is_on
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source.imports import Project


@lru_cache(maxsize=64)
def _enabled_rules(settings: Settings, families: tuple[str, ...]) -> list[Listed]:
    if not settings.wants_advice:
        families = tuple(each for each in families if each != "advice")
    return [each for each in rules_of(families) if is_on(each.code, each.level, each.preview, settings)]


def find_bugs(
    project: Project, models: Models, path: str, settings: Settings
) -> tuple[list[Finding], Coverage]:
    with room_to_run():
        return _analyse_and_check(project, models, path, settings)


def _analyse_and_check(
    project: Project, models: Models, path: str, settings: Settings
) -> tuple[list[Finding], Coverage]:
    with hints.noting() as names:
        program = analyse(project, models, check_tests=settings.check_tests)
    rules = _enabled_rules(settings, families_for(program.libraries))
    met = program.ingredients()
    with_work = [each.load().under(settings) for each in rules if each.has_work(met)]
    reported, failures = _run_rules(program, with_work, path, settings)
    ShownAlone(program, settings).keep_own(reported)
    findings = list(failures.values())
    guesses = Guesses(program, names.asked, settings)
    for rule, report, finding in placed(reported, program, path, settings):
        told = guesses.told(rule, report, finding) if settings.tells_guesses else finding
        preview = is_in_preview(rule, report, program, settings, is_guess=told.guess)
        if preview and not settings.previews(rule.code):
            program.withheld.append((report.at, rule.code))
        else:
            findings.append(told._replace(preview=preview))
    try:
        coverage = coverage_of(program, rules, reported, list(failures), path)
    except Exception as error:
        if settings.raise_errors or isinstance(error, RecursionError):
            raise
        coverage = Coverage()
        findings.append(internal_error(path, "the search for gaps", error))
    for gap in coverage.gaps:
        log.info("%s line %d: %s", gap.location.path, gap.location.row, gap.reason)
    if settings.opts_into(JUDGED_IN_PART):
        findings += as_findings(coverage)
    program.dispose()
    return sorted(findings, key=_order), coverage


# CPython keeps frames in chunks of 16 KB, and a call that crosses the end of one maps and unmaps the next.
# A large frame gets a chunk of twice its size, whose other half then holds the whole run.
_analyse_and_check.__code__ = _analyse_and_check.__code__.replace(co_stacksize=2**14)


def findings_of(program: Program, rules: Sequence[Rule], path: str, settings: Settings) -> list[Finding]:
    """For a run that the caller has set up. It cannot be repeated, so guesses are not told."""
    reported, failures = _run_rules(program, rules, path, settings)
    found = (finding for _, _, finding in placed(reported, program, path, settings))
    return sorted([*failures.values(), *found], key=_order)


def _run_rules(
    program: Program, rules: Sequence[Rule], path: str, settings: Settings
) -> tuple[list[tuple[Rule, Report]], dict[str, Finding]]:
    """The reports, and an MLB900 for each rule that failed."""
    reported: list[tuple[Rule, Report]] = []
    failures = {}
    for rule in rules:
        try:
            reported.extend((rule, report) for report in reports_of(rule, program))
        except Exception as error:
            if settings.raise_errors or isinstance(error, RecursionError):
                raise
            failures[rule.code] = internal_error(path, f"rule {rule.code}", error)
    return reported, failures


def _order(finding: Finding) -> tuple[int, int, str]:
    return finding.location.row, finding.location.column, finding.code
