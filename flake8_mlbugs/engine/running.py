"""Runs the analysis on one file."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.run.entries import run_file
from flake8_mlbugs.core.run.interpreter import Interpreter
from flake8_mlbugs.core.run.registry import Models
from flake8_mlbugs.core.values.effort import OutOfEffortError, allowance
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import is_caught
from flake8_mlbugs.rules.base import Report, Rule
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.testcases import tests_of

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


def analyse(
    project: Project, models: Models, *, keep_assignments: bool = False, check_tests: bool = True
) -> Program:
    """Run the checked file. Call this within `room_to_run`."""
    vm = Interpreter(project, models)
    if keep_assignments:
        vm.assignments = []
    if project.checked.tree:
        run_file(vm, project.checked.tree, () if check_tests else tests_of(project.checked).definitions)
    return Program(vm)


def reports_of(rule: Rule, program: Program) -> list[Report]:
    """No reports, and a gap, if the rule would have to look at too much."""
    program.running_rule = rule.code
    try:
        with allowance(limits.LOOKS):
            return list(_standing(rule, program))
    except OutOfEffortError:
        program.give_up()
        return []


def _standing(rule: Rule, program: Program) -> Iterator[Report]:
    for report in rule.reports(program):
        is_expected = rule.raises and is_caught(report.at, rule.raises)
        if not is_expected and not program.may_be_dead(report.at, [site for site, _ in report.evidence]):
            yield report
