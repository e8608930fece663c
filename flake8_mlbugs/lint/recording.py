"""`--write-baseline`: which entries a run replaces, and which it must keep."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence

from flake8_mlbugs.config.selection import NOT_ANALYSED
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.writing import write_atomically
from flake8_mlbugs.findings import Level
from flake8_mlbugs.lint.baseline import Baseline, acceptable, read_baseline, render_baseline
from flake8_mlbugs.lint.job import Job, Result, codes_off
from flake8_mlbugs.lint.marks import Mark
from flake8_mlbugs.lint.renames import sketch_of


class Recording:
    """An update of the baseline at `path`. Raises UsageError rather than overwrite some other file."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._previous = Baseline(os.path.dirname(path), {}, {})
        if os.path.exists(path) and not (os.path.isfile(path) and os.path.getsize(path) == 0):
            try:
                self._previous = read_baseline(path)
            except UsageError as error:
                raise UsageError(f"{error}. It was left as it is; delete it to start afresh") from None

    @staticmethod
    def prepared(job: Job) -> Job:
        """`job` as it must run, so that a file that was not analysed cannot pass for a mended one."""
        return job._replace(config=job.config._replace(reports_all_gaps=True))

    def save(self, jobs: Sequence[Job], results: Sequence[Result]) -> int:
        """Writes the file, and returns how many of the run's findings it holds."""
        previous = self._previous
        # Files that exist but were not checked keep their entries, under the name that they have now.
        names = {file: file for file in previous.marks if file not in previous.gone} | previous.earlier_names
        marks = {file: previous.marks[name] for file, name in names.items()}
        sketches = {file: previous.sketches.get(name, "") for file, name in names.items()}
        for job, result in zip(jobs, results, strict=True):
            file = os.path.realpath(job.path)
            marks[file] = self._entries(job, result)
            if not marks[file]:
                sketches.pop(file, None)
            elif _is_analysed(result):
                sketches[file] = sketch_of(file)
        try:
            os.makedirs(os.path.dirname(os.path.abspath(self._path)), exist_ok=True)
            write_atomically(self._path, render_baseline(self._path, marks, sketches))
        except OSError as error:
            raise UsageError(f"{self._path}: the baseline cannot be written: {error.strerror}") from None
        return sum(len(acceptable(result.marks or ())) for result in results)

    @staticmethod
    def left_over(job: Job, result: Result) -> Result:
        """What no baseline can accept, and the user's settings report."""
        gaps = [
            one
            for one in result.diagnostics
            if one.code in NOT_ANALYSED and job.config.reports(one.code, Level.ERROR, job.path)
        ]
        return result._replace(diagnostics=gaps, marks=None)

    def _entries(self, job: Job, result: Result) -> list[Mark]:
        """The marks found, and the previous ones that the run did not look for."""
        found = acceptable(result.marks or ())
        old = self._previous.marks_in(os.path.realpath(job.path))
        if not old or not os.path.exists(job.path):
            return found
        if not _is_analysed(result):
            return list((Counter(old) | Counter(found)).elements())
        off = codes_off(job, result.explanation)
        kept = Counter(mark for mark in acceptable(old) if mark.code in off)
        return list((Counter(found) | kept).elements())


def _is_analysed(result: Result) -> bool:
    return not any(one.code in NOT_ANALYSED for one in result.diagnostics)
