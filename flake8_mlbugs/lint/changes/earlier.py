"""`--since`: the findings that a git revision had, from its text laid over the files in memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from flake8_mlbugs.cache.workspace import workspace_for_run
from flake8_mlbugs.config.selection import NOT_ANALYSED, Layer
from flake8_mlbugs.files.discovery import SUFFIXES
from flake8_mlbugs.files.document import Document, UnreadableError
from flake8_mlbugs.files.git import content_or_none
from flake8_mlbugs.files.reading import load_document
from flake8_mlbugs.lint.baseline import acceptable
from flake8_mlbugs.lint.changes.change import revision_at
from flake8_mlbugs.lint.job import Job, run_job
from flake8_mlbugs.lint.marks import Mark, line_text
from flake8_mlbugs.source.workspace import Workspace, text_of


def plan_since(
    jobs: Sequence[Job], named: Sequence[str], ref: str, cache_folder: str | None = None
) -> list[Job]:
    """Raises UsageError if git cannot show the revision."""
    revision, before = revision_at(named, ref, "--since")
    before.update((job.path, None) for job in jobs if not revision.had(job.path))
    earlier = Earlier(before, cache_folder)
    return [job._replace(since=earlier) for job in jobs]


class Earlier:
    """The project as it was, checked with the settings of today."""

    def __init__(self, before: dict[str, bytes | None], cache_folder: str | None = None) -> None:
        self._cache_folder = cache_folder
        self._before = before
        """What each changed file held; None if it was not there."""
        self._marks: dict[str, list[Mark]] = {}

    def is_unchanged(self, job: Job) -> bool:
        is_as_saved = job.content is None or job.content == content_or_none(job.path)
        return job.path not in self._before and is_as_saved

    def less_the_old(self, job: Job, document: Document) -> Job:
        """The job, knowing the findings that its file had, and those of lines that moved there."""
        own = self._marks_in(job.path, job)
        known = [*job.known, *acceptable(own)]
        if self.is_unchanged(job):
            # Code that was not analysed can hide a new bug only if it has changed.
            unread = Layer(ignore=tuple(each.code for each in own if each.code in NOT_ANALYSED))
            return job._replace(known=known, config=job.config._replace(layers=(*job.config.layers, unread)))
        gained = _lines(document) - self._lines_of(job.path, self._before.get(job.path))
        for path, lost in self._lost_lines.items():
            if path != job.path and (moved := lost & gained):
                known += [each for each in acceptable(self._marks_in(path, job)) if each.line in moved]
        return job._replace(known=known)

    def _marks_in(self, path: str, like: Job) -> list[Mark]:
        if path not in self._marks:
            content = self._before[path] if path in self._before else content_or_none(path)
            known = like.known if path == like.path else ()
            job = Job(path, like.config, known, content, ignore_noqa=like.ignore_noqa)
            self._marks[path] = [] if content is None else list(run_job(job, self._workspace).marks or ())
        return self._marks[path]

    @cached_property
    def _workspace(self) -> Workspace:
        workspace = workspace_for_run(self._cache_folder, view="earlier")
        for path, content in self._before.items():
            if (text := _decoded(path, content)) is None:
                workspace.hide(path)
            else:
                workspace.open(path, text)
        return workspace

    @cached_property
    def _lost_lines(self) -> dict[str, Counter[str]]:
        """A file that was renamed has lost all its lines."""
        return {
            path: self._lines_of(path, content) - self._lines_of(path, content_or_none(path))
            for path, content in self._before.items()
            if content and path.endswith(SUFFIXES)
        }

    def _lines_of(self, path: str, content: bytes | None) -> Counter[str]:
        try:
            return _lines(load_document(path, content, Workspace())) if content else Counter()
        except UnreadableError:
            return Counter()


def _decoded(path: str, content: bytes | None) -> str | None:
    try:
        return None if content is None else text_of(path, content)
    except (SyntaxError, ValueError, LookupError):
        return None


def _lines(document: Document) -> Counter[str]:
    lines = document.source.split("\n")
    return Counter(filter(None, (line_text(lines, row) for row in range(1, len(lines) + 1))))
