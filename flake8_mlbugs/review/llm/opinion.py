"""What a model said about one file, or why it said nothing."""

from __future__ import annotations

from dataclasses import dataclass

from flake8_mlbugs.files.document import Span


@dataclass(frozen=True)
class Remark:
    """A model's claim about a line that exists. Nothing else about it has been checked."""

    span: Span
    topic: str
    severity: str
    message: str
    suggestion: str


@dataclass(frozen=True)
class Opinion:
    """With an `error` there is no answer. `dropped` counts remarks about lines that do not exist."""

    model: str | None = None
    objective_met: bool | None = None
    critique: str = ""
    remarks: tuple[Remark, ...] = ()
    dropped: int = 0
    error: str | None = None


class ModelError(Exception):
    """The model gave no usable answer about this file."""


class ServerError(ModelError):
    """The server failed. One file can cause that, so only a run of these says that it is out of order."""


class SetupError(ModelError):
    """The key, the model or the address is wrong, so no other file would fare better."""
