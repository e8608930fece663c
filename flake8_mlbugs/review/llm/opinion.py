"""What a model said about one file, or why it said nothing."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from flake8_mlbugs.files.document import Span


@dataclass(frozen=True)
class Remark:
    """A model's claim about a line that it quoted rightly, and that nothing refuted. It may be wrong."""

    span: Span
    topic: str
    severity: str
    message: str
    suggestion: str
    frame: tuple[tuple[int, str], ...] = ()
    """The lines round it, redacted, with their numbers."""
    cross_checked: bool = False
    """Whether the request that tries to refute it was answered."""


@dataclass(frozen=True)
class Opinion:
    """With an `error`, some of the file has no answer. `dropped` counts the remarks that failed a check."""

    model: str | None = None
    objective_met: bool | None = None
    critique: str = ""
    remarks: tuple[Remark, ...] = ()
    dropped: int = 0
    error: str | None = None
    withheld: tuple[str, ...] = ()
    """In a grade, the submission's modules that may not be sent."""


class Failed(Enum):
    """The check that a remark failed. The value is how reports say it."""

    QUOTE = "did not quote the line that it cites"
    FACT = "contradicted by what the analysis saw"
    REFUTED = "refuted by a second request"
    EXCESS = "over the limit on remarks"


class Why(Enum):
    """Why code is not sent. The value is how reports say it."""

    SIZE_CAP = "over --llm-max-tokens"
    FILE_CAP = "over --llm-max-files"
    LINE_TOO_LONG = "too long for --llm-context"
    UNREADABLE = "it cannot be read"
    WITHHELD = "hidden, ignored, excluded, a test, or outside the project"
    UNREACHED = "no run reaches it"
    COPY = "a word-for-word copy is sent"
    OTHER_CONFIG = "one of many configs, or a large one"


class NotSent(NamedTuple):
    """With `names`, only these functions, classes or lines of the file."""

    path: str
    why: Why
    names: tuple[str, ...] = ()


class ModelError(Exception):
    """The model gave no usable answer to this request."""


class ServerError(ModelError):
    """The server failed. One request can cause that, so only a run of these says that it is out of order."""


class SetupError(ModelError):
    """The key, the model or the address is wrong, so no other request would fare better."""
