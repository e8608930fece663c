"""A grade, as text and as JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from functools import partial

from flake8_mlbugs.cli.formats.outcome import counted, shown_path
from flake8_mlbugs.cli.reports import llm_notes
from flake8_mlbugs.cli.reports.explanation import gap_sentences, short_place, title_of
from flake8_mlbugs.cli.reports.records import (
    Record,
    activity_record,
    finding_record,
    opinion_record,
    place_record,
)
from flake8_mlbugs.cli.terminal import Line
from flake8_mlbugs.review.grading.grader import Grade
from flake8_mlbugs.review.llm.opinion import Opinion, Why
from flake8_mlbugs.review.places import line_label

VERDICTS = {
    "passed": ("Passed", "bold green"),
    "failed": ("Failed", "bold red"),
    "not-judged": ("Not judged", "bold yellow"),
}


def as_json(grade: Grade) -> str:
    return json.dumps(grade_record(grade), indent=2) + "\n"


def grade_record(grade: Grade) -> Record:
    checks = [
        {
            **vars(check),
            "faults": [
                {"message": one.message, **place_record(one.span, shown_path)} for one in check.faults
            ],
        }
        for check in grade.checks
    ]
    return {
        **vars(grade),
        "checks": checks,
        "findings": [finding_record(each, shown_path) for each in grade.findings],
        "judged_in_part": [activity_record(each, shown_path) for each in grade.judged_in_part],
        "llm": grade.llm and opinion_record(grade.llm, shown_path),
    }


def as_lines(grade: Grade, path: str) -> Iterator[Line]:
    tier = "tiers 1 and 2" if grade.tier == 2 else "tier 1 only"
    yield [VERDICTS[grade.status], (f": score {grade.score}/100, {grade.xp} XP ({tier})", "")]
    yield []
    for check in grade.checks:
        mark = (
            ("FAIL", "red") if not check.passed else ("warn", "yellow") if check.faults else ("ok  ", "green")
        )
        yield [("  ", ""), mark, (f"  {check.name}" + (f" (-{check.penalty})" if check.penalty else ""), "")]
        yield from ([(" " * 8 + fault.sentence(path), "")] for fault in check.faults)
    for finding in grade.findings:
        if finding.code == "MLB900":
            yield [("  warn", "yellow"), (f"  not counted: {finding.message}", "")]
    place = partial(short_place, path=path)
    for each in grade.judged_in_part:
        title = f"{place(each.span)}: {title_of(each, place)}"
        yield [("  note", "yellow"), (f"  judged only in part: {title}", "")]
        yield from ([(" " * 8 + text, "")] for text in gap_sentences(each.gaps, place))
    if grade.llm and (grade.llm.remarks or grade.llm.dropped or grade.llm.withheld):
        yield []
        yield from _remarks(grade.llm, path)
    yield []
    yield from ([(line, "")] for line in grade.critique.split("\n"))


def _remarks(opinion: Opinion, path: str) -> Iterator[Line]:
    yield [(f"Remarks by the language model {opinion.model}, which may be wrong", "bold")]
    for remark in opinion.remarks:
        file = (
            "" if remark.span.path == path else f"{os.path.relpath(remark.span.path, os.path.dirname(path))} "
        )
        where = file + line_label(remark.span)
        yield [("  [model] ", "magenta"), (f"{where}: {llm_notes.message_of(remark)}", "")]
        if remark.suggestion:
            yield [(f"          {remark.suggestion}", "")]
        yield from llm_notes.frame_lines(remark, 10)
    if opinion.dropped:
        yield [(f"  Dropped {counted(opinion.dropped, 'remark')} that failed a check.", "")]
    if opinion.withheld:
        yield [(f"  Not sent ({Why.WITHHELD.value}): {', '.join(map(shown_path, opinion.withheld))}.", "")]
