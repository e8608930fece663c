"""JSON with Ruff's fields and `guess`, so that whatever reads Ruff's output reads this."""

from __future__ import annotations

import json
from typing import Any, TextIO

from flake8_mlbugs.cli.formats.outcome import Outcome
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.lint.diagnostics import Diagnostic


def write(outcome: Outcome, stream: TextIO) -> None:
    stream.write(json.dumps(list(map(record, outcome.diagnostics)), indent=2, sort_keys=True) + "\n")


def record(one: Diagnostic) -> dict[str, Any]:
    return {
        "cell": one.span.cell,
        "code": one.code,
        "filename": one.span.path,
        "fix": _fix(one),
        "guess": one.guess,
        "preview": one.preview,
        "message": one.message,
        "name": one.name,
        "noqa_row": one.span.row,
        "severity": one.severity,
        "url": None,
        **_positions(one.span),
    }


def _fix(diagnostic: Diagnostic) -> dict[str, Any] | None:
    fix = diagnostic.fix
    # An edit has no field for its cell, so one in another cell would be applied in the wrong place.
    if fix is None or any(one.span.cell != diagnostic.span.cell for one in fix.replacements):
        return None
    return {
        "applicability": "safe" if fix.safe else "unsafe",
        "edits": [{"content": one.content, **_positions(one.span)} for one in fix.replacements],
        "message": fix.message,
    }


def _positions(span: Span) -> dict[str, dict[str, int]]:
    return {
        "location": {"row": span.row, "column": span.column},
        "end_location": {"row": span.end_row, "column": span.end_column},
    }
