"""Checks the open files, and keeps each result for as long as it holds. Only the worker thread uses it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from flake8_mlbugs.config.finder import ConfigFinder, Overrides
from flake8_mlbugs.files.discovery import is_forced_out
from flake8_mlbugs.inspection.shape_listing import Assignment
from flake8_mlbugs.inspection.values import Values
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.lint.job import Job, result_of
from flake8_mlbugs.lint.planning import plan_jobs
from flake8_mlbugs.server.drafts import Draft
from flake8_mlbugs.server.open_files import Moment, OpenFile
from flake8_mlbugs.session import Checked, Session
from flake8_mlbugs.source import triage
from flake8_mlbugs.source.snapshot import Reads
from flake8_mlbugs.source.workspace import Workspace

_INSTALLED = frozenset({"site-packages", "dist-packages"})
_Answer = TypeVar("_Answer")


class Report(NamedTuple):
    """What `mlbugs check` says of a draft."""

    job: Job
    checked: Checked
    diagnostics: Sequence[Diagnostic]
    rewrites: dict[object, dict[int | None, str] | None]
    """The texts that the actions tried so far give. Editors ask again whenever the cursor moves."""


@dataclass
class _Kept(Generic[_Answer]):
    answer: _Answer
    job: Job
    content: str
    reads: Reads
    age: int
    """The analyst's age when the answer was last seen to hold."""


@dataclass
class _Kind(Generic[_Answer]):
    """One kind of answer: how to work it out, and those that are kept, by address."""

    make: Callable[[Draft, Job], tuple[_Answer, Reads]]
    kept: dict[str, _Kept[_Answer]] = field(default_factory=dict)


class Analyst:
    """Call `catch_up` before each question. Questions raise UsageError for bad settings."""

    def __init__(self) -> None:
        self.workspace = Workspace(one_run=True)
        self.drafts: dict[str, Draft] = {}
        self.moment = Moment((), "utf-16", 0, 0)
        self._age = 0
        """Grows with each change that may outdate an answer."""
        self._jobs: dict[str, Job | None] = {}
        self._reports = _Kind(self._check)
        self._shapes = _Kind(self._list_shapes)
        self._values = _Kind(self._run)

    def catch_up(self, moment: Moment) -> None:
        if moment == self.moment:
            return
        if moment.disk != self.moment.disk:
            self._jobs.clear()
        if moment.listing != self.moment.listing:
            self.workspace.forget_project_files()
        self._age += 1
        for uri in self.drafts.keys() - {file.uri for file in moment.files}:
            self._close(self.drafts.pop(uri).file)
        for file in moment.files:
            draft = self.drafts.get(file.uri)
            if draft is None or draft.file != file:
                draft = self.drafts[file.uri] = Draft(file, draft, Session(self.workspace), moment.encoding)
            self.workspace.open(file.path, draft.content)
        self.moment = moment

    def report(self, draft: Draft) -> Report | None:
        """None for a file that is excluded."""
        return self._answer(self._reports, draft)

    def shapes(self, draft: Draft) -> list[Assignment]:
        return self._answer(self._shapes, draft) or []

    def values(self, draft: Draft) -> list[Values]:
        """One for each program in the file. They are large, so only one file's are kept."""
        if draft.file.uri not in self._values.kept:
            self._values.kept.clear()
        return self._answer(self._values, draft) or []

    def session_for(self, job: Job) -> Session:
        return Session(self.workspace, settings=job.config.settings)

    def _close(self, file: OpenFile) -> None:
        self.workspace.close(file.path)
        for kept in (self._jobs, self._reports.kept, self._shapes.kept, self._values.kept):
            kept.pop(file.uri, None)

    def _job(self, file: OpenFile) -> Job | None:
        """To open a file is not to ask for its findings, so the excludes hold, as they do for a folder."""
        if file.uri not in self._jobs:
            configs = ConfigFinder(Overrides(force_exclude=True))
            left_out = _INSTALLED.intersection(file.path.split(os.sep)) or is_forced_out(file.path, configs)
            self._jobs[file.uri] = None if left_out else plan_jobs([file.path], configs)[0]
        return self._jobs[file.uri]

    def _answer(self, kind: _Kind[_Answer], draft: Draft) -> _Answer | None:
        if (job := self._job(draft.file)) is None:
            return None
        kept = kind.kept.pop(draft.file.uri, None)
        if kept and kept.age != self._age:
            is_same = (kept.job, kept.content) == (job, draft.content)
            kept = kept if is_same and self.session_for(job).is_current(kept.reads) else None
        if kept is None:
            answer, reads = kind.make(draft, job)
            kept = _Kept(answer, job, draft.content, reads, self._age)
        kept.age = self._age
        kind.kept[draft.file.uri] = kept
        return kept.answer

    def _check(self, draft: Draft, job: Job) -> tuple[Report, Reads]:
        session = self.session_for(job)
        checked = session.check_document(draft.document)
        diagnostics = result_of(job, session, draft.document, checked).diagnostics
        return Report(job, checked, diagnostics, {}), checked.reads

    def _run(self, draft: Draft, job: Job) -> tuple[list[Values], Reads]:
        session, document = self.session_for(job), draft.document
        project = document.tree and session.project(document.source, job.path, document.tree)
        if not project:
            return [], Reads.none()
        programs = [each for each in project.programs() if triage.look_for_ml(each) is not triage.ML.ABSENT]
        try:
            return [Values(each, session.models, job.path) for each in programs], project.files.reads
        except RecursionError:  # the check reports it
            return [], project.files.reads

    def _list_shapes(self, draft: Draft, job: Job) -> tuple[list[Assignment], Reads]:
        programs, reads = self._run(draft, job)
        return [each for values in programs for each in values.assignments()], reads
