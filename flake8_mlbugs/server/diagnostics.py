"""A file's findings, as the editor shows them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from lsprotocol import types
from pygls.uris import from_fs_path

from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.findings import internal_error
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.lint.job import result_of
from flake8_mlbugs.server.analyst import Analyst, Report
from flake8_mlbugs.server.drafts import Draft
from flake8_mlbugs.server.open_files import OpenFile
from flake8_mlbugs.server.texts import Text
from flake8_mlbugs.session import Checked
from flake8_mlbugs.source.snapshot import Reads

SOURCE = "mlbugs"
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}


class Shown(NamedTuple):
    by_part: dict[str, list[types.Diagnostic]]
    report: Report | None = None
    bad_settings: str | None = None


def shown_for(analyst: Analyst, draft: Draft) -> Shown:
    try:
        report = analyst.report(draft)
    except UsageError as error:
        return _unchecked(draft.file, f"file was not checked: {error}")._replace(bad_settings=str(error))
    by_part: dict[str, list[types.Diagnostic]] = {}
    if report is None:
        return Shown(by_part)
    for one in report.diagnostics:
        if (sheet := draft.sheet_of(one.span)) and (span := sheet.range(one.span)):
            by_part.setdefault(sheet.part.uri, []).append(converted(analyst, draft, one, span))
    for uri, problem in _saved_half_typed(analyst, draft, report):
        by_part.setdefault(uri, []).append(problem)
    return Shown(by_part, report)


def after_failure(file: OpenFile, error: Exception) -> Shown:
    finding = internal_error(file.path, "the language server", error)
    return _unchecked(file, finding.message, finding.code)


def converted(analyst: Analyst, draft: Draft, one: Diagnostic, span: types.Range) -> types.Diagnostic:
    trail = [
        types.DiagnosticRelatedInformation(location, note.message)
        for note in one.evidence
        if (location := _location(analyst, draft, note.span))
    ]
    return types.Diagnostic(
        span,
        one.message,
        _SEVERITIES[one.severity],
        one.code,
        source=SOURCE,
        related_information=trail or None,
    )


def _saved_half_typed(
    analyst: Analyst, draft: Draft, report: Report
) -> Iterator[tuple[str, types.Diagnostic]]:
    """Once typing is over, findings that are kept must not pass for a check of what was saved."""
    if draft.file.is_saved and draft.typed is not draft.document:
        job = report.job
        for one in result_of(
            job, analyst.session_for(job), draft.typed, Checked([], Reads.none())
        ).diagnostics:
            if (sheet := draft.sheet_of(one.span)) and sheet.is_behind:
                yield sheet.part.uri, converted(analyst, draft, one, sheet.shown.range(*one.span[2:]))


def _unchecked(file: OpenFile, message: str, code: str | None = None) -> Shown:
    start = types.Position(0, 0)
    notice = types.Diagnostic(types.Range(start, start), message, _SEVERITIES["error"], code, source=SOURCE)
    return Shown({uri: [notice] for uri in [part.uri for part in file.parts if part.language][:1]})


def _location(analyst: Analyst, own: Draft, span: Span) -> types.Location | None:
    for draft in (own, *analyst.drafts.values()):
        if draft.file.path == span.path:
            sheet = draft.sheet_of(span)
            found = sheet.range(span) if sheet else None
            return types.Location(sheet.part.uri, found) if sheet and found else None
    module, uri = analyst.workspace.read(span.path), from_fs_path(span.path)
    if module is None or uri is None:
        return None
    return types.Location(uri, Text(module[0].source, analyst.moment.encoding).range(*span[2:]))
