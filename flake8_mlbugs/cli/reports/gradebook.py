"""Many grades, with one row for each: as a table, JSON or CSV."""

from __future__ import annotations

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields

from rich.cells import cell_len

from flake8_mlbugs.cli.formats.outcome import counted, shown_path
from flake8_mlbugs.cli.reports.grade import VERDICTS, grade_record
from flake8_mlbugs.cli.reports.records import Record
from flake8_mlbugs.cli.terminal import Line
from flake8_mlbugs.escaping import printable
from flake8_mlbugs.review.grading.batch import Entry
from flake8_mlbugs.review.grading.grader import Grade

_VERDICTS = VERDICTS | {"error": ("Error", "bold red")}
# Where the list separator is a semicolon, a spreadsheet starts a new cell there, quotes or not.
# GitHub Actions would obey a row that starts with `::`.
_FORMULA = re.compile(r"""(^|[;\t])(?=[\s"]*(?:[-=+@＝＋－＠]|::))""")  # noqa: RUF001


def as_json(entries: Sequence[Entry]) -> str:
    return json.dumps([_record(each) for each in entries], indent=2) + "\n"


def as_json_lines(entries: Sequence[Entry]) -> str:
    return "".join(json.dumps(_record(each)) + "\n" for each in entries)


def as_csv(entries: Sequence[Entry]) -> bytes:
    """Without the byte-order mark, Excel would garble names outside ASCII."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("file", "status", "score", "xp", "tier", "failed_checks", "critique"))
    for entry in entries:
        grade = entry.grade
        numbers = (grade.score, grade.xp, grade.tier) if grade else ("", "", "")
        comment = grade.critique.replace("\n", " ") if grade else entry.error or ""
        name = _as_text(shown_path(entry.path))
        writer.writerow((name, entry.status, *numbers, _failed_checks(entry), _as_text(comment)))
    return text.getvalue().encode("utf-8-sig")


def as_table(entries: Sequence[Entry]) -> Iterator[Line]:
    names = [printable(shown_path(each.path)) for each in entries]
    width = max(map(cell_len, ["Submission", *names]))
    yield [(f"{'Result':10}  Score  {'XP':>6}  {'Submission':{width}}  Failed checks", "bold")]
    for entry, name in zip(entries, names, strict=True):
        verdict, style = _VERDICTS[entry.status]
        score, xp = (entry.grade.score, entry.grade.xp) if entry.grade else ("-", "-")
        rest = f"  {score:>5}  {xp:>6}  {name}{' ' * (width - cell_len(name))}  {_failed_checks(entry)}"
        yield [(f"{verdict:10}", style), (rest.rstrip(), "")]
    counts = Counter(each.status for each in entries)
    parts = [f"{counts[status]} {_VERDICTS[status][0].lower()}" for status in VERDICTS if counts[status]]
    parts += [f"{counts['error']} not read"] if counts["error"] else []
    yield []
    yield [(f"{counted(len(entries), 'submission')}: {', '.join(parts)}.", "")]


def _record(entry: Entry) -> Record:
    ungraded = dict.fromkeys(each.name for each in fields(Grade))
    ungraded |= {"passed": False, "checks": [], "findings": [], "judged_in_part": []}
    grade = grade_record(entry.grade) if entry.grade else ungraded
    return {"file": shown_path(entry.path), "status": entry.status, "error": entry.error, **grade}


def _failed_checks(entry: Entry) -> str:
    return ", ".join(each.name for each in entry.grade.checks if not each.passed) if entry.grade else ""


def _as_text(text: str) -> str:
    """A spreadsheet shows what follows an apostrophe, where it would work out a formula."""
    return _FORMULA.sub(r"\1'", printable(text))
