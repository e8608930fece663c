"""Checks a history as a notebook, and remembers which findings have been shown."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from flake8_mlbugs.config.finder import ConfigFinder, Overrides
from flake8_mlbugs.config.selection import UNUSED_SUPPRESSION, Layer
from flake8_mlbugs.files.document import Span, UnreadableError
from flake8_mlbugs.files.lexing import split_lines
from flake8_mlbugs.files.reading import read_document
from flake8_mlbugs.ipython.history import Cell, History, Run
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.lint.explanations import in_preview, judged_in_part
from flake8_mlbugs.lint.job import Job, result_of
from flake8_mlbugs.lint.marks import Mark
from flake8_mlbugs.lint.planning import plan_jobs
from flake8_mlbugs.session import Session
from flake8_mlbugs.source.workspace import Workspace

UNNAMED = "Untitled.ipynb"
_CELL_LINE = re.compile(r"\bcell (\d+)(?= line \d)")
_Key = tuple[Cell | None, Mark, int]
"""A finding, wherever its cell or its line moves. The number tells equal ones apart."""


class Step(NamedTuple):
    """A place, what there is to say of it, and its line of code."""

    place: str
    message: str
    code: str = ""


class Item(NamedTuple):
    """A finding in the terms of the session."""

    code: str
    severity: str
    at: Step
    trail: Sequence[Step]
    fix: str


class Report(NamedTuple):
    items: dict[_Key, Item]
    pending: set[_Key]
    """Those in a cell's earlier text that need later cells. Its new text may turn out to have them too."""
    cells: set[Cell]
    """Those that a finding or its trail lies in."""
    gaps: list[Step]
    replaced: dict[Run, set[str]]
    """The codes that were found in runs which later ones replaced."""
    in_preview: list[Step]
    """The place and code of each finding that only a preview shows."""


class Checker:
    """Its methods raise UsageError for bad settings, which are read anew each time."""

    def __init__(self) -> None:
        self.history = History()
        self.notebook: str | None = None
        """The file that the session belongs to, if that is known."""
        self._workspace = Workspace(one_run=True)
        self._shown: set[_Key] = set()
        self._refuted: set[_Key] = set()
        self._suspects: set[Cell] = set()

    def new_after(self, run: Run | None) -> list[Item]:
        """What has not been shown, now that `run` has joined the history.

        Most cells bring nothing, and a check of the few that lead to one shows that. Only the whole
        history is trusted to report, or to tell that a finding is gone.
        """
        hinted: set[_Key] = set()
        if run and run.cell not in self._suspects:
            part = self.history.leading_to(run)
            if len(part) < len(self.history.runs):
                hinted = set(self._check(part, is_shown=False).items)
                if hinted <= self._shown | self._refuted:
                    return []
        shown = self._shown
        report = self.current()
        self._refuted |= hinted - self._shown
        return [item for key, item in report.items.items() if key not in shown]

    def current(self) -> Report:
        """All the findings, which then count as shown."""
        report = self._check(self.history.runs)
        self._shown = {*report.items, *(report.pending & self._shown)}
        self._suspects, self._refuted = report.cells, set()
        return report

    def _check(self, runs: Sequence[Run], *, is_shown: bool = True) -> Report:
        """A rule may report a bug at its first place only, so a replaced run can hide it in a later one."""
        report = self._check_once(runs, is_shown)
        if report.replaced:
            codes = set().union(*report.replaced.values())
            rest = self._check_once([run for run in runs if run not in report.replaced], is_shown)
            report.items.update((key, item) for key, item in rest.items.items() if item.code in codes)
            report.cells.update(rest.cells)
        return report

    def _check_once(self, runs: Sequence[Run], is_shown: bool) -> Report:
        job = self._job()
        cells = [{"cell_type": "code", "source": run.text} for run in runs]
        self._workspace.forget_project_files()
        session = Session(self._workspace, settings=job.config.settings._replace(tells_guesses=is_shown))
        document = session.load(job.path, json.dumps({"cells": cells}))
        result = result_of(job, session, document, session.check_document(document))
        places = _Places(job.path, runs)
        report = Report({}, set(), set(), [], {}, [])
        seen: Counter[tuple[Run | None, Mark]] = Counter()
        for one, mark in zip(result.diagnostics, result.marks or (), strict=True):
            run = places.run_at(one.span)
            causes = [each for note in one.evidence if (each := places.run_at(note.span))]
            seen[run, mark] += 1
            key = (run.cell if run else None, mark, seen[run, mark])
            report.cells.update(each.cell for each in (run, *causes) if each)
            if run and run.replaced_at:
                report.replaced.setdefault(run, set()).add(one.code)
            if run and run.is_outdated:
                if any(each.number > run.number for each in causes):
                    report.pending.add(key)
            elif not (run and any(_is_edited_since(each, run) for each in causes)):
                report.items[key] = places.item(one)
        explanations = [result.explanation] if result.explanation else []
        for span, code in in_preview(explanations):
            if not (run := places.run_at(span)) or run.replaced_at is None:
                report.in_preview.append(places.step(span, code))
        for activity in judged_in_part(explanations):
            if not (run := places.run_at(activity.span)) or run.replaced_at is None:
                message = f"this {activity.kind} was judged only in part: {activity.gaps[0].reason}"
                report.gaps.append(places.step(activity.span, message))
        return report

    def _job(self) -> Job:
        folder = os.getcwd()
        # A comment may be there for a finding that needs a cell which has not run yet.
        configs = ConfigFinder(Overrides(Layer(ignore=(UNUSED_SUPPRESSION,))), ruff_excludes=False)
        [job] = plan_jobs([self.notebook or os.path.join(folder, UNNAMED)], configs)
        if os.path.dirname(job.path) == folder:
            return job
        # A kernel imports from its working directory.
        return job._replace(config=job.config._replace(import_roots=(*job.config.import_roots, folder)))


def _is_edited_since(cause: Run, run: Run) -> bool:
    """If `run` came after the edit and still met the earlier text, the user has a cell left to run again."""
    return cause.is_outdated and (cause.replaced_at or 0) > run.number


class _Places:
    """Turns the cell numbers of one check into the labels that the user sees."""

    def __init__(self, path: str, runs: Sequence[Run]) -> None:
        self._path = path
        self._runs = runs

    def run_at(self, span: Span) -> Run | None:
        return self._runs[span.cell - 1] if span.path == self._path and span.cell else None

    def item(self, one: Diagnostic) -> Item:
        trail = [self.step(note.span, note.message) for note in one.evidence]
        at = self.step(one.span, one.message)
        trail = [Step("", each.message) if each.place == at.place else each for each in trail]
        fix = self._labelled(one.fix.message) if one.fix else ""
        return Item(one.code, one.severity, at, trail, fix)

    def step(self, span: Span, message: str) -> Step:
        text, place = "", ""
        if run := self.run_at(span):
            text = run.text
            place = f"{run.label} line {span.row}" + (", before it was edited" if run.is_outdated else "")
        elif span.path != self._path:
            place = f"{span.path.removeprefix(os.path.join(os.getcwd(), ''))} line {span.row}"
            with suppress(UnreadableError):
                text = read_document(span.path).texts().get(span.cell, "")
        return Step(
            place, self._labelled(message), "".join(split_lines(text)[span.row - 1 : span.row]).strip()
        )

    def _labelled(self, message: str) -> str:
        labels = {str(number): run.label for number, run in enumerate(self._runs, 1)}
        return _CELL_LINE.sub(lambda match: labels.get(match[1], match[0]), message)
