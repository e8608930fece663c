"""Runs the rules that are on, and puts their findings together."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import lru_cache

from flake8_mlbugs.core.run.registry import Models
from flake8_mlbugs.engine.guesses import Guesses
from flake8_mlbugs.engine.placing import placed
from flake8_mlbugs.engine.running import analyse, reports_of, room_to_run
from flake8_mlbugs.findings import Finding, Level, internal_error
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules import families_for, rules_of
from flake8_mlbugs.rules.base import Report, Rule
from flake8_mlbugs.settings import Settings
from flake8_mlbugs.source.imports import Project

_log = logging.getLogger("flake8_mlbugs")


@lru_cache(maxsize=64)
def _enabled_rules(settings: Settings, families: tuple[str, ...]) -> list[Rule]:
    if not settings.wants_advice:
        families = tuple(each for each in families if each != "advice")
    rules = rules_of(families)
    return [each for each in rules if each.level is not Level.OPT_IN or settings.opts_into(each.code)]


def find_bugs(project: Project, models: Models, path: str, settings: Settings) -> list[Finding]:
    with room_to_run():
        return _analyse_and_check(project, models, path, settings)


def _analyse_and_check(project: Project, models: Models, path: str, settings: Settings) -> list[Finding]:
    program = analyse(project, models, check_tests=settings.check_tests)
    rules = _enabled_rules(settings, families_for(program.libraries))
    return findings_of(program, rules, path, settings, Guesses(project, models, settings))


# CPython keeps frames in chunks of 16 KB, and a call that crosses the end of one maps and unmaps the next.
# A large frame gets a chunk of twice its size, whose other half then holds the whole run.
_analyse_and_check.__code__ = _analyse_and_check.__code__.replace(co_stacksize=2**14)


def findings_of(
    program: Program, rules: Sequence[Rule], path: str, settings: Settings, guesses: Guesses | None = None
) -> list[Finding]:
    findings = []
    reported: list[tuple[Rule, Report]] = []
    for rule in rules:
        try:
            for report in reports_of(rule, program):
                reported.append((rule, report))
        except Exception as error:
            if settings.raise_errors or isinstance(error, RecursionError):
                raise
            findings.append(internal_error(path, f"rule {rule.code}", error))
    for limit in {each.at.entry: each for each in reversed(program.limits_met)}.values():
        _log.info(
            "%s line %d: call not followed (%s)", limit.at.module.path, limit.at.line, limit.reason.value
        )
    for rule, report, finding in placed(reported, program, path, settings):
        findings.append(guesses.told(rule, report, finding) if guesses else finding)
    return sorted(findings, key=lambda each: (each.location.row, each.location.column, each.code))
