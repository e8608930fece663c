"""Checks one file, from its bytes to its diagnostics. A worker runs this, and writes only the cache."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

from flake8_mlbugs.cache.codec import Codec, key_of
from flake8_mlbugs.cache.entry import Entry
from flake8_mlbugs.cache.workspace import CachedWorkspace
from flake8_mlbugs.config.model import Config
from flake8_mlbugs.config.selection import NOT_ANALYSED
from flake8_mlbugs.files.document import Document, Problem, Span, TooLargeError, UnreadableError
from flake8_mlbugs.files.lexing import split_lines
from flake8_mlbugs.findings import Finding, Level
from flake8_mlbugs.lint.diagnostics import SEVERITIES, Diagnostic, Note, Repair, Replacement, diagnose
from flake8_mlbugs.lint.explanations import Activity, Explanation, Gap, explain, in_preview
from flake8_mlbugs.lint.filtering import reportable
from flake8_mlbugs.lint.marks import Mark, line_text, marks_of
from flake8_mlbugs.session import Checked, Session, Skipped
from flake8_mlbugs.source.workspace import Workspace

if TYPE_CHECKING:
    from flake8_mlbugs.lint.changes.earlier import Earlier
    from flake8_mlbugs.source.snapshot import Reads

PAST_LIMIT = "MLB901"
UNREADABLE = "MLB902"

Texts = Mapping[int | None, str]


class Job(NamedTuple):
    """A file to check. `content` stands in for what is on disk at the absolute `path`."""

    path: str
    config: Config
    known: Sequence[Mark] = ()
    content: bytes | str | None = None
    fix: bool = False
    ignore_noqa: bool = False
    only_if: Callable[[Reads], bool] | None = None
    """The file is reported only if this holds of what its check read."""
    since: Earlier | None = None
    """Only what is new since then is reported."""
    add_noqa: str | None = None
    """With `fix`: silence the findings instead, and give this reason."""


class Change(NamedTuple):
    """The outcome of a file's fixes."""

    applied: int
    data: bytes
    old_texts: Texts
    old_checksum: int


class Result(NamedTuple):
    """What is left to report in one file."""

    path: str
    diagnostics: Sequence[Diagnostic] = ()
    marks: Sequence[Mark] | None = ()
    """One for each diagnostic; None if the file could not be read."""
    texts: Texts | None = None
    """The user's text, kept only if there is something to show in it."""
    change: Change | None = None
    skipped: Skipped = Skipped()
    explanation: Explanation | None = None
    unaffected: bool = False
    accepted: Sequence[Diagnostic] = ()
    """The findings that the baseline knows."""
    stale: int = 0
    """How many of the baseline's entries for this file answer for no finding."""


_RESULTS = Codec(
    Result, Diagnostic, Span, Note, Repair, Replacement, Mark, Skipped, Explanation, Activity, Gap
)


def run_job(job: Job, workspace: Workspace) -> Result:
    session = Session(workspace, settings=job.config.settings)
    if not isinstance(workspace, CachedWorkspace):
        return _run(job, session, None)
    entry = Entry(workspace, job.path, session.settings)
    result = _recalled(job, entry) or _run(job, session, entry)
    entry.save()
    return result


def _recalled(job: Job, entry: Entry) -> Result | None:
    """The result of an earlier run, if this job need not even parse the file."""
    if (report := entry.report(_question(job), job.content)) is None:
        return None
    if job.only_if and not job.only_if(entry.reads):
        return Result(job.path, unaffected=True)
    result: Result = _RESULTS.decode(report)
    return result if _is_final(result, job) else None


def _question(job: Job) -> str:
    """All that makes a report of a file's check, short of `fix` and `since`."""
    # With no table the root is the working directory, and only patterns start there.
    config = job.config if job.config.per_file_ignores else job.config._replace(root="")
    return key_of(config, job.known, job.ignore_noqa, isinstance(job.content, str))


def _is_final(result: Result, job: Job) -> bool:
    """Whether `fix` and `since` would leave it as it is."""
    if job.since:
        return not result.diagnostics and not job.known
    return not job.fix or not any(one.fix or job.add_noqa is not None for one in result.diagnostics)


def _run(job: Job, session: Session, entry: Entry | None) -> Result:
    try:
        content = session.content_of(job.path) if job.content is None else job.content
        document = session.load(job.path, content)
    except UnreadableError as error:
        if job.only_if or (job.since and job.since.is_unchanged(job)):
            return Result(job.path, unaffected=True)
        code = PAST_LIMIT if isinstance(error, TooLargeError) else UNREADABLE
        problem = Problem(Span(job.path, None, 1, 1, 1, 1), f"file was not checked: {error}")
        return Result(job.path, _diagnose_problems([problem], code, job), marks=None)
    loaded, plain = job._replace(content=content), None
    if entry:
        # Whatever `check_document` reads of a document, beside the source that the plugin has too.
        besides = [*document.problems, document.skipped_cells]
        check = partial(session.check_document, document)
        checked = entry.checked(document.source, check, besides=besides if any(besides) else None)
        plain = result_of(loaded._replace(fix=False, since=None), session, document, checked)
        entry.add_report(_question(job), content, _RESULTS.encode(plain))
    else:
        checked = session.check_document(document)
    if job.only_if and not job.only_if(checked.reads):
        return Result(job.path, unaffected=True)
    return plain if plain and _is_final(plain, job) else result_of(loaded, session, document, checked)


def result_of(job: Job, session: Session, document: Document, checked: Checked) -> Result:
    """The rest of a job, for a file that is loaded and checked."""
    findings = reported_in(job, document, checked)
    if job.since and (findings or document.problems):
        job = job.since.less_the_old(job, document)
        findings = reported_in(job, document, checked)
    change = None
    if job.fix and findings and isinstance(job.content, bytes):
        from flake8_mlbugs.lint.fixing import apply_fixes
        from flake8_mlbugs.lint.silencing import add_noqa

        def examine(edited: Document) -> list[Finding]:
            return reported_in(job, edited, session.check_document(edited))

        if job.add_noqa is None:
            fixed = apply_fixes(document, findings, examine, unsafe=job.config.unsafe_fixes)
        else:
            fixed = add_noqa(document, findings, job.add_noqa)
        if fixed.data is not None:
            change = Change(fixed.applied, fixed.data, document.texts(), crc32(job.content))
            document, findings = fixed.document, fixed.findings
            checked = session.check_document(document)
    marks = marks_of(findings, document.source, document.tree)
    pairs = [
        *zip((diagnose(one, document) for one in findings), marks, strict=True),
        *_problems(document, job),
    ]
    skipped = checked.skipped
    explanation = explain(
        checked.coverage, document, lambda code: job.config.reports(code, Level.ERROR, job.path)
    )
    accepted, stale = _against_baseline(job, document, checked, findings, explanation)
    if not pairs and not change:
        return Result(job.path, skipped=skipped, explanation=explanation, accepted=accepted, stale=stale)
    pairs.sort(key=lambda pair: (pair[0].span.cell or 0, pair[0].span.row, pair[0].span.column, pair[0].code))
    return Result(
        job.path,
        [one for one, _ in pairs],
        [mark for _, mark in pairs],
        document.texts(),
        change,
        skipped,
        explanation,
        accepted=accepted,
        stale=stale,
    )


def _against_baseline(
    job: Job, document: Document, checked: Checked, new: Sequence[Finding], explanation: Explanation
) -> tuple[Sequence[Diagnostic], int]:
    """The findings that the baseline knows, and the number of its entries that were looked for in vain."""
    if not job.known or job.since:
        return (), 0
    reported = {(one.code, one.location) for one in new}
    found = reported_in(job._replace(known=()), document, checked)
    accepted = [diagnose(one, document) for one in found if (one.code, one.location) not in reported]
    spare = Counter(mark.code for mark in job.known) - Counter(one.code for one in accepted)
    if not spare or document.problems or any(one.code in NOT_ANALYSED for one in checked.findings):
        return accepted, 0
    off = codes_off(job, explanation)
    return accepted, sum(count for code, count in spare.items() if code not in off)


def codes_off(job: Job, explanation: Explanation | None) -> set[str]:
    """The rules whose findings the job would not report, or of which it left some in preview."""
    from flake8_mlbugs.rules import all_rules

    settings = job.config.settings
    waiting = {code for _, code in in_preview([explanation] if explanation else [])}
    return waiting | {
        rule.code
        for rule in all_rules()
        if not (rule.runs_under(settings) and job.config.reports(rule.code, rule.level, job.path))
    }


def explain_job(job: Job, workspace: Workspace) -> Explanation:
    """No setting or comment hides that a file was not analysed."""
    job = job._replace(config=job.config._replace(reports_all_gaps=True), ignore_noqa=True)
    result = run_job(job, workspace)
    unread = tuple(Note(one.span, one.message) for one in result.diagnostics if one.code in NOT_ANALYSED)
    explanation = result.explanation or Explanation(job.path)
    names = [row.name for row in job.config.rows]
    return replace(
        explanation,
        not_checked=unread,
        matched_rows=tuple(name for name in names if name in explanation.matched_rows),
        unmatched_rows=tuple(name for name in names if name not in explanation.matched_rows),
    )


def reported_in(job: Job, document: Document, checked: Checked) -> list[Finding]:
    return reportable(
        checked,
        document.source,
        document.tree,
        job.path,
        job.config,
        known=job.known,
        ignore_noqa=job.ignore_noqa,
        is_whole=not document.problems,
    )


def _problems(document: Document, job: Job) -> list[tuple[Diagnostic, Mark]]:
    diagnostics = _diagnose_problems(document.problems, UNREADABLE, job)
    texts = document.texts()
    marks = [
        Mark(UNREADABLE, "", line_text(split_lines(texts.get(one.span.cell, "")), one.span.row))
        for one in diagnostics
    ]
    return list(zip(diagnostics, marks, strict=True))


def _diagnose_problems(problems: Sequence[Problem], code: str, job: Job) -> list[Diagnostic]:
    if not problems or not job.config.reports(code, Level.ERROR, job.path):
        return []
    from flake8_mlbugs.rules import rules_with

    [rule] = rules_with([code])
    return [Diagnostic(code, rule.name, SEVERITIES[rule.level], one.message, one.span) for one in problems]
