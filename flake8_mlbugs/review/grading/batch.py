"""Finds the submissions of a whole class, and grades each so that none can stop the others."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.discovery import SUFFIXES
from flake8_mlbugs.review.grading.grader import Grade, grade, read_submission
from flake8_mlbugs.review.grading.task import Task

if TYPE_CHECKING:
    from flake8_mlbugs.review.grading.second_tier import Consultant

_NOT_WORK = ("__pycache__", "__MACOSX", "node_modules", "site-packages")


class Entry(NamedTuple):
    """One row of the gradebook. It has a `grade`, or the `error` that kept the file from being read."""

    path: str
    grade: Grade | None
    error: str | None = None

    @property
    def status(self) -> str:
        return self.grade.status if self.grade else "error"


def find_submissions(paths: Sequence[str], task: Task) -> list[str]:
    """Absolute paths, each once. Raises UsageError for a folder that holds none."""
    found = []
    for path in paths:
        if not os.path.isdir(path):
            found.append(path)
        elif inside := _in_folder(path, task):
            found += inside
        else:
            raise UsageError(f"{path}: there is no script or notebook in this folder")
    return list(dict.fromkeys(map(os.path.abspath, found)))


def grade_entry(path: str, task: Task, consultant: Consultant | None) -> Entry:
    try:
        return Entry(path, grade(read_submission(path), path, task, consultant))
    except UsageError as error:
        return Entry(path, None, str(error))
    except Exception as error:
        return Entry(path, None, f"{path}: internal error, please report it: {error!r}")


def _in_folder(top: str, task: Task) -> list[str]:
    """Not the search of `mlbugs check`: there, one student's .gitignore or settings could hide another."""
    found: list[str] = []
    for folder, folders, files in os.walk(top, onerror=lambda error: found.append(error.filename)):
        if folder != top and ("pyvenv.cfg" in files or "conda-meta" in folders):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_WORK]
        for name in files:
            if name.lower().endswith(SUFFIXES) and not name.startswith(".") and name != "__init__.py":
                found.append(os.path.join(folder, name))
    return sorted(
        each for each in found if not _is_provided(os.path.relpath(each, top), task.provided_modules)
    )


def _is_provided(path: str, provided: Sequence[str]) -> bool:
    """Whether the relative `path` is that of a module of the course's, or lies in such a package."""
    dotted = f".{path.removesuffix('.py').replace(os.sep, '.')}."
    return any(f".{name}." in dotted for name in provided)
