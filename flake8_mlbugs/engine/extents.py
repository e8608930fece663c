"""Which reports of a default rule are in preview: those beyond the extent in which it has proved itself."""

from __future__ import annotations

from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Extent, Report, Rule
from flake8_mlbugs.settings import Settings


def extent_of(report: Report, program: Program) -> Extent:
    if report.at.module is not program.module:
        return Extent.ELSEWHERE
    sites = [report.at, *(site for site, _ in report.evidence)]
    if any(step.module is not program.module for site in sites for step in site.route):
        return Extent.PROJECT
    return Extent.SCRIPT if report.at.entry is program.body else Extent.FUNCTION


def is_in_preview(
    rule: Rule, report: Report, program: Program, settings: Settings, *, is_guess: bool = False
) -> bool:
    proved = Extent.NONE if rule.preview else min(rule.default_up_to, report.default_up_to)
    if settings.is_exercise:
        return proved is Extent.NONE
    if is_guess and rule.guesses_need_caller and report.at.entry is not program.body:
        return True
    return extent_of(report, program) > proved
