"""Rules about a whole project. They have codes and pages like any other, and run in `mlbugs review` alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from functools import wraps
from typing import Any, NamedTuple

from flake8_mlbugs.findings import Level
from flake8_mlbugs.rules.base import Report, rule

Place = Any
"""A place in a script, a notebook or a requirements file. Rules only hand it back."""


class Save(NamedTuple):
    """A call that writes a model. `path` is set if it is the same literal on every run."""

    place: Place
    path: str | None


class Standing(Enum):
    UNDECLARED = auto()
    LOOSE = auto()
    PINNED = auto()
    UNKNOWN = auto()


class Library(NamedTuple):
    """An ML library that the project imports. `place` is what decides its standing."""

    package: str
    standing: Standing
    place: Place
    reason: str = ""
    """Why the standing is unknown."""


class ProjectFacts(NamedTuple):
    """`may_track` and `may_save` also hold where the code hints at it in a form that is not understood."""

    trainings: Sequence[Place]
    may_track: bool
    saves: Sequence[Save]
    may_save: bool
    libraries: Sequence[Library]
    has_dependency_files: bool


class ProjectReport(NamedTuple):
    place: Place
    message: str


ProjectCheck = Callable[[ProjectFacts], Iterable[ProjectReport]]
PROJECT_CHECKS: dict[str, ProjectCheck] = {}


def project_rule(code: str) -> Callable[[ProjectCheck], ProjectCheck]:
    def register(check: ProjectCheck) -> ProjectCheck:
        @wraps(check)
        def in_one_file(_program: object) -> Iterable[Report]:
            return ()

        rule(code, Level.OPT_IN)(in_one_file)
        PROJECT_CHECKS[code] = check
        return check

    return register
