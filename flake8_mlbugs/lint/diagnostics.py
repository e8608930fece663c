"""Findings in the user's terms: what the command prints and the Python API returns."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Literal

from flake8_mlbugs.files.document import Document, Span
from flake8_mlbugs.findings import Finding, Fix, Level, Location

Severity = Literal["error", "warning", "info"]
SEVERITIES: dict[Level, Severity] = {Level.ERROR: "error", Level.WARNING: "warning", Level.OPT_IN: "info"}


@dataclass(frozen=True)
class Note:
    """One step of the trail of evidence, perhaps in another file."""

    span: Span
    message: str


@dataclass(frozen=True)
class Replacement:
    """Puts `content` in place of `span`; an empty span inserts."""

    span: Span
    content: str


@dataclass(frozen=True)
class Repair:
    """A fix. One that changes what training computes is not safe."""

    message: str
    safe: bool
    replacements: tuple[Replacement, ...]


@dataclass(frozen=True)
class Diagnostic:
    """One reported finding."""

    code: str
    name: str
    severity: Severity
    message: str
    span: Span
    evidence: tuple[Note, ...] = ()
    fix: Repair | None = None
    guess: bool = False
    """It rests on what something is called. Then it is no error."""
    preview: bool = False
    """It is less sure, and shown only because its code was selected or previews are on."""


def span_of(location: Location, document: Document) -> Span:
    path = os.path.abspath(location.path)
    return document.locate(location) if path == document.path else Span(path, None, *location[1:])


def diagnose(finding: Finding, document: Document) -> Diagnostic:
    def repair(fix: Fix) -> Repair:
        replacements = tuple(
            Replacement(document.locate(Location(document.path, *edit[:4])), edit.content)
            for edit in fix.edits
        )
        return Repair(document.localize(fix.message), fix.safe, replacements)

    return Diagnostic(
        code=finding.code,
        name=finding.name,
        severity=SEVERITIES[finding.level],
        message=document.localize(finding.message),
        span=document.locate(finding.location),
        evidence=tuple(
            Note(span_of(one.location, document), document.localize(one.note)) for one in finding.evidence
        ),
        fix=repair(finding.fix) if finding.fix else None,
        guess=finding.guess,
        preview=finding.preview,
    )
