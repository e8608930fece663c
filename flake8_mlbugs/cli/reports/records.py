"""The JSON forms of what `review` and `grade` both report."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from flake8_mlbugs.files.document import Span
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.review.llm.opinion import Opinion

Record = dict[str, Any]
ShowPath = Callable[[str], str]


def place_record(span: Span | None, show: ShowPath) -> Record:
    if span is None:
        return dict.fromkeys(("file", "cell", "line", "column"))
    return {"file": show(span.path), "cell": span.cell, "line": span.row, "column": span.column}


def finding_record(finding: Diagnostic, show: ShowPath) -> Record:
    return {
        "code": finding.code,
        "name": finding.name,
        "severity": finding.severity,
        "guess": finding.guess,
        "message": finding.message,
        **place_record(finding.span, show),
        "evidence": [{"message": each.message, **place_record(each.span, show)} for each in finding.evidence],
    }


def opinion_record(opinion: Opinion, show: ShowPath) -> Record:
    remarks = [
        {
            "topic": each.topic,
            "severity": each.severity,
            "message": each.message,
            "suggestion": each.suggestion,
            **place_record(each.span, show),
        }
        for each in opinion.remarks
    ]
    return {**vars(opinion), "remarks": remarks}
