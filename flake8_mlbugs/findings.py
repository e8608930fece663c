"""What the checker reports. Rows and columns count characters from 1; ends are exclusive."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Level(Enum):
    """How sure and how grave a rule is. Opt-in rules run only when asked for."""

    ERROR = "error"
    WARNING = "warning"
    OPT_IN = "opt-in"


class Location(NamedTuple):
    """A span of text in a file."""

    path: str
    row: int
    column: int
    end_row: int
    end_column: int


class Evidence(NamedTuple):
    """One step of the trail that leads to a finding, perhaps in another file."""

    location: Location
    note: str


class Edit(NamedTuple):
    """Replaces a span of the checked file; an empty span inserts. Lines in `content` end in LF."""

    row: int
    column: int
    end_row: int
    end_column: int
    content: str


class Fix(NamedTuple):
    """A repair. One that changes what training computes is not safe."""

    message: str
    edits: tuple[Edit, ...]
    safe: bool = False


class Finding(NamedTuple):
    """One bug, in the file that was checked."""

    code: str
    name: str
    message: str
    level: Level
    location: Location
    evidence: tuple[Evidence, ...] = ()
    fix: Fix | None = None
    guess: bool = False
    """It rests on what something is called, and would be gone under another name."""


def past_limit(path: str, reason: str) -> Finding:
    return Finding(
        "MLB901", "past-limit", f"file not analysed: {reason}", Level.WARNING, Location(path, 1, 1, 1, 1)
    )


def internal_error(path: str, part: str, error: Exception) -> Finding:
    detail = " ".join(f"{type(error).__name__}: {error}".split())[:200]
    message = f"internal error in {part} ({detail}); this is a bug in flake8-mlbugs, not in your code"
    return Finding("MLB900", "internal-error", message, Level.ERROR, Location(path, 1, 1, 1, 1))


def unreadable(location: Location, message: str) -> Finding:
    return Finding("MLB902", "unreadable-file", message, Level.ERROR, location)
