"""The JSON forms of what `explain`, `review` and `grade` report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from flake8_mlbugs.files.document import Span
from flake8_mlbugs.lint.diagnostics import Diagnostic, Note
from flake8_mlbugs.lint.explanations import Activity, Explanation, Gap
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
        "preview": finding.preview,
        "message": finding.message,
        **place_record(finding.span, show),
        "evidence": _notes(finding.evidence, show),
    }


def explanation_record(file: Explanation, show: ShowPath) -> Record:
    return {
        "file": show(file.path),
        "activities": [activity_record(each, show) for each in file.activities],
        "other_gaps": _gaps(file.other_gaps, show),
        "not_checked": _notes(file.not_checked, show),
        "matched_rows": file.matched_rows,
        "unmatched_rows": file.unmatched_rows,
    }


def activity_record(activity: Activity, show: ShowPath) -> Record:
    return {
        "kind": activity.kind,
        **place_record(activity.span, show),
        "written_at": place_record(activity.written_at, show),
        "seen": _notes(activity.seen, show),
        "checked": activity.checked,
        "gaps": _gaps(activity.gaps, show),
    }


def _gaps(gaps: Sequence[Gap], show: ShowPath) -> list[Record]:
    return [
        {
            "cause": each.cause,
            "reason": each.reason,
            "held_back": each.held_back,
            "model_row": each.model_row,
            **place_record(each.span, show),
        }
        for each in gaps
    ]


def _notes(notes: Sequence[Note], show: ShowPath) -> list[Record]:
    return [{"message": each.message, **place_record(each.span, show)} for each in notes]


def opinion_record(opinion: Opinion, show: ShowPath) -> Record:
    remarks = [
        {
            "topic": each.topic,
            "severity": each.severity,
            "message": each.message,
            "suggestion": each.suggestion,
            **place_record(each.span, show),
            "frame": [{"line": row, "text": text} for row, text in each.frame],
            "cross_checked": each.cross_checked,
        }
        for each in opinion.remarks
    ]
    return {**vars(opinion), "remarks": remarks, "withheld": list(map(show, opinion.withheld))}
