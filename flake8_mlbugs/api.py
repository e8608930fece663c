"""The public Python API. Import its names from `flake8_mlbugs`."""

from __future__ import annotations

import os
from collections.abc import Iterable

from flake8_mlbugs.cache.location import folder_for
from flake8_mlbugs.config.finder import ConfigFinder, Overrides
from flake8_mlbugs.config.selection import Layer, resolve_selectors, split_selectors
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.discovery import discover
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.lint.diagnostics import Diagnostic, Note, Repair, Replacement
from flake8_mlbugs.lint.explanations import Activity, Explanation, Gap, with_callers
from flake8_mlbugs.lint.job import Job, explain_job, run_job
from flake8_mlbugs.lint.planning import plan_jobs
from flake8_mlbugs.lint.workers import run_jobs
from flake8_mlbugs.review.grading.checks import Check, Fault
from flake8_mlbugs.review.grading.grader import Grade, consultant_for, grade, read_submission
from flake8_mlbugs.review.grading.task import Task, load_task
from flake8_mlbugs.review.llm.endpoint import LLM, resolve_endpoint
from flake8_mlbugs.review.llm.limits import Limits
from flake8_mlbugs.review.llm.opinion import Opinion, Remark
from flake8_mlbugs.session import ONE_AT_A_TIME
from flake8_mlbugs.source.workspace import Workspace

__all__ = [
    "LLM",
    "Activity",
    "Check",
    "Diagnostic",
    "Explanation",
    "Fault",
    "Gap",
    "Grade",
    "Note",
    "Opinion",
    "Remark",
    "Repair",
    "Replacement",
    "Span",
    "Task",
    "UsageError",
    "check_paths",
    "check_source",
    "explain_paths",
    "explain_source",
    "grade_file",
    "grade_source",
    "load_task",
]

StrPath = str | os.PathLike[str]

_workspace = Workspace()
"""Spares each call of `check_source` from parsing the same imported modules."""


def check_source(
    source: str | bytes,
    path: StrPath = "source.py",
    *,
    select: Iterable[str] | None = None,
    extend_select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    preview: bool | None = None,
    isolated: bool = False,
) -> list[Diagnostic]:
    """The findings in `source`, as if it were the file at `path`, which need not exist.

    The path decides where imports and settings are looked for, and whether the source is a notebook.
    Raises UsageError for an unknown rule or bad settings. Source that is not Python gives MLB902.
    """
    _require_source(source)
    [job] = plan_jobs([os.path.abspath(path)], _configs(select, extend_select, ignore, preview, isolated))
    with ONE_AT_A_TIME:
        return list(run_job(job._replace(content=source), _workspace).diagnostics)


def check_paths(
    paths: StrPath | Iterable[StrPath],
    *,
    select: Iterable[str] | None = None,
    extend_select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    preview: bool | None = None,
    isolated: bool = False,
    jobs: int | None = 1,
    cache: bool | StrPath = False,
) -> list[Diagnostic]:
    """What `mlbugs check` reports for these files and folders, sorted by file and place.

    `jobs` is the number of processes; None uses all cores. `cache` is True for the command's, or a folder.
    Raises UsageError for an unknown rule or bad settings. A file that cannot be read gives MLB902.
    """
    planned, folder = _planned(paths, _configs(select, extend_select, ignore, preview, isolated), jobs, cache)
    with ONE_AT_A_TIME:
        results = run_jobs(run_job, planned, jobs, cache_folder=folder)
        return [one for result in results for one in result.diagnostics]


def explain_paths(
    paths: StrPath | Iterable[StrPath],
    *,
    preview: bool | None = None,
    isolated: bool = False,
    jobs: int | None = 1,
    cache: bool | StrPath = False,
) -> list[Explanation]:
    """What `mlbugs explain` says of each file: how far its training, fits and evaluations could be judged."""
    planned, folder = _planned(paths, _configs(None, (), (), preview, isolated), jobs, cache)
    with ONE_AT_A_TIME:
        return with_callers(list(run_jobs(explain_job, planned, jobs, cache_folder=folder)))


def explain_source(
    source: str | bytes, path: StrPath = "source.py", *, preview: bool | None = None, isolated: bool = False
) -> Explanation:
    """The same for `source`, as if it were the file at `path`."""
    _require_source(source)
    [job] = plan_jobs([os.path.abspath(path)], _configs(None, (), (), preview, isolated))
    with ONE_AT_A_TIME:
        return explain_job(job._replace(content=source), _workspace)


def grade_source(
    source: str | bytes, task: Task | StrPath, *, path: StrPath = "submission.py", llm: LLM | None = None
) -> Grade:
    """Grades `source`, without running it, as if it were the file at `path`. With `llm` it is sent there.

    Raises UsageError for a bad task or endpoint. A bad submission, or a model that fails, raises nothing.
    """
    _require_source(source)
    if llm and not isinstance(llm, LLM):
        raise TypeError(f"llm must be LLM(...) or None, not {type(llm).__name__}")
    consultant = consultant_for(resolve_endpoint(llm), Limits(llm.context)) if llm else None
    task = task if isinstance(task, Task) else load_task(task)
    return grade(source, os.path.abspath(path), task, consultant)


def grade_file(path: StrPath, task: Task | StrPath, *, llm: LLM | None = None) -> Grade:
    """What `mlbugs grade` gives. Raises UsageError as `grade_source` does, and for a missing file."""
    return grade_source(read_submission(os.fspath(path)), task, path=path, llm=llm)


def _planned(
    paths: StrPath | Iterable[StrPath], configs: ConfigFinder, jobs: int | None, cache: bool | StrPath
) -> tuple[list[Job], str | None]:
    """The jobs, and the folder of their cache."""
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs must be at least 1, or None for all cores, not {jobs}")
    named = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    folder = folder_for(named, None if cache is True else os.fspath(cache)) if cache else None
    return plan_jobs(discover(named, configs), configs), folder


def _require_source(source: object) -> None:
    if not isinstance(source, str | bytes):
        kind = type(source).__name__
        raise TypeError(f"source must be str or bytes, not {kind}; for a file, use check_paths or grade_file")


def _configs(
    select: Iterable[str] | None,
    extend_select: Iterable[str],
    ignore: Iterable[str],
    preview: bool | None,
    isolated: bool,
) -> ConfigFinder:
    def resolve(selectors: Iterable[str], where: str) -> tuple[str, ...]:
        return resolve_selectors(
            split_selectors(selectors) if isinstance(selectors, str) else selectors, where
        )

    chosen = None if select is None else resolve(select, "select")
    layer = Layer(chosen, resolve(extend_select, "extend_select"), resolve(ignore, "ignore"))
    return ConfigFinder(Overrides(layer, preview=preview, isolated=isolated))
