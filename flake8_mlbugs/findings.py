"""What the checker reports. Rows and columns count characters from 1; ends are exclusive."""

from __future__ import annotations

from enum import Enum
from typing import Literal, NamedTuple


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
    preview: bool = False
    """It is less sure, and shown only because its code was selected or previews are on."""


Kind = Literal["training loop", "training step", "fit", "evaluation", "batch loop", "run"]
"""The last two are code that is out of sight, and may train or evaluate."""
Cause = Literal["call", "caller", "limit", "preview", "error"]


class Gap(NamedTuple):
    """A place where sight was lost, perhaps in another file, and that kept rules from speaking."""

    location: Location
    reason: str
    held_back: tuple[str, ...]
    """The codes of those rules. Empty if it may have been any."""
    cause: Cause
    model_row: str | None = None
    """The line of `[tool.mlbugs.models]` that would close it."""


class Activity(NamedTuple):
    """A training loop, fit or evaluation. With `gaps`, it was judged only in part."""

    kind: Kind
    location: Location
    """In the checked file: `home`, or the call that leads there."""
    home: Location
    seen: tuple[Evidence, ...]
    ran: tuple[str, ...]
    """The codes of the rules that were on."""
    gaps: tuple[Gap, ...]


class Coverage(NamedTuple):
    """How far a file could be judged."""

    activities: tuple[Activity, ...] = ()
    other_gaps: tuple[Gap, ...] = ()
    """Those that concern no activity."""
    matched_rows: frozenset[str] = frozenset()

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return (*dict.fromkeys(gap for each in self.activities for gap in each.gaps), *self.other_gaps)

    def joined(self, other: Coverage) -> Coverage:
        return Coverage(
            self.activities + other.activities,
            self.other_gaps + other.other_gaps,
            self.matched_rows | other.matched_rows,
        )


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
