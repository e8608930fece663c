"""The closing lines of a report."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence

from flake8_mlbugs.cli.formats.outcome import Outcome, counted, shown_path
from flake8_mlbugs.cli.reports.explanation import in_part, less_sure
from flake8_mlbugs.cli.terminal import Line
from flake8_mlbugs.lint.explanations import Activity

MAX_NAMED_FILES = 3


def after_check(outcome: Outcome) -> Iterator[Line]:
    left = len(outcome.diagnostics)
    partly, waiting = outcome.judged_in_part, outcome.in_preview
    if outcome.fixed:
        found = counted(left + outcome.fixed, "problem")
        yield [(f"Found {found} ({outcome.fixed} fixed, {left} remaining).", "")]
    elif left:
        yield [(f"Found {counted(left, 'problem')}.", "")]
    elif not partly:
        yield [("No problems found." if waiting else "All checks passed!", "")]
    if partly:
        opening = "Also, " if left or outcome.fixed else "No problems found, but "
        yield [(f"{opening}{in_part(partly)}; `mlbugs explain {_where(partly)}` says why.", "")]
    if waiting:
        yield [(f"{less_sure(waiting)}; `--preview` shows {'it' if waiting == 1 else 'them'}.", "")]
    yield from _skipped(outcome)
    if fixable := sum(map(outcome.is_fixable, outcome.diagnostics)):
        yield [("[*]", "cyan"), (f" {fixable} fixable with `--fix`.", "")]
    yield from _fixes_left(outcome)


def after_diff(outcome: Outcome) -> Iterator[Line]:
    yield [(f"Would fix {counted(outcome.fixed, 'problem')}.", "")]
    yield from _skipped(outcome)
    yield from _fixes_left(outcome)


def after_fixing(outcome: Outcome) -> Iterator[Line]:
    yield [(f"Fixed {counted(outcome.fixed, 'problem')}.", "")]
    yield from _fixes_left(outcome)


def after_silencing(outcome: Outcome) -> Iterator[Line]:
    yield [(f"Added {counted(outcome.fixed, 'noqa directive')}.", "")]
    if left := len(outcome.diagnostics):
        yield [(f"{counted(left, 'problem')} got no comment.", "")]


def _where(activities: Sequence[Activity]) -> str:
    """The files, or the folder that holds them if they are many."""
    paths = list(dict.fromkeys(each.span.path for each in activities))
    if len(paths) > MAX_NAMED_FILES:
        folder = os.path.commonpath(paths)
        paths = ["." if folder == os.getcwd() else folder]
    return shlex.join(map(shown_path, paths))


def _skipped(outcome: Outcome) -> Iterator[Line]:
    skipped = outcome.skipped
    tests = [counted(skipped.test_files, "test file")] if skipped.test_files else []
    if skipped.tests:
        tests.append(counted(skipped.tests, "test function or class", "test functions or classes"))
    if tests:
        yield [(f"Skipped {' and '.join(tests)}; `--check-tests` checks tests too.", "")]
    if skipped.cells:
        yield [(f"Skipped {counted(skipped.cells, 'notebook cell')} with no Python to check.", "")]


def _fixes_left(outcome: Outcome) -> Iterator[Line]:
    if count := sum(map(outcome.resisted_fixing, outcome.diagnostics)):
        yield [(f"{counted(count, 'fix', 'fixes')} could not be applied cleanly; repair by hand.", "")]
    if count := sum(map(outcome.needs_unsafe_fixes, outcome.diagnostics)):
        fixes = counted(count, "unsafe fix", "unsafe fixes")
        yield [(f"{fixes} available with `--fix --unsafe-fixes` (training results will change).", "")]
