"""Fixes and suppressions. As with `--fix`, an edit is offered only once the edited file has been checked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from lsprotocol import types

from flake8_mlbugs.config.selection import NOT_ANALYSED
from flake8_mlbugs.files.document import Document, UnreadableError
from flake8_mlbugs.files.reading import load_document
from flake8_mlbugs.findings import Finding
from flake8_mlbugs.lint.diagnostics import diagnose
from flake8_mlbugs.lint.fixing import apply_fix, apply_fixes
from flake8_mlbugs.lint.job import reported_in
from flake8_mlbugs.lint.suppression import Suppressions, noqa_edit
from flake8_mlbugs.server.analyst import Analyst, Report
from flake8_mlbugs.server.diagnostics import converted
from flake8_mlbugs.server.drafts import Draft, Sheet
from flake8_mlbugs.server.texts import Text

QUICK_FIX, FIX_ALL, FIX_NOTEBOOK = KINDS = (
    "quickfix",
    "source.fixAll.mlbugs",
    "notebook.source.fixAll.mlbugs",
)


def actions_for(
    analyst: Analyst, draft: Draft, sheet: Sheet, asked: types.CodeActionParams, *, versioned: bool
) -> list[types.CodeAction]:
    """With `versioned`, the editor can refuse an edit of a text that has changed since."""
    if (report := analyst.report(draft)) is None or not report.diagnostics or sheet.is_behind:
        return []
    offers = _Offers(analyst, draft, report, versioned)
    only = [getattr(kind, "value", kind) for kind in asked.context.only or (QUICK_FIX, FIX_ALL)]
    wanted = [kind for kind in KINDS if any(f"{kind}.".startswith(f"{each}.") for each in only)]
    actions = list(offers.at(sheet, asked.range)) if QUICK_FIX in wanted else []
    # On saving a notebook, VS Code asks for the first kind in every cell, and for the second just once.
    for kind, cell in ((FIX_ALL, sheet.part.cell), (FIX_NOTEBOOK, None)):
        if kind in wanted and (edit := offers.edit((FIX_ALL, cell), partial(offers.all_fixed, cell))):
            where = "" if cell is None else " in this cell"
            actions.append(types.CodeAction(f"mlbugs: Apply all safe fixes{where}", kind, edit=edit))
    return actions


class _Offers:
    def __init__(self, analyst: Analyst, draft: Draft, report: Report, versioned: bool) -> None:
        self._analyst = analyst
        self._draft = draft
        self._document = draft.document
        self._report = report
        self._versioned = versioned
        self._findings = reported_in(report.job, draft.document, report.checked)

    def at(self, sheet: Sheet, selection: types.Range) -> Iterator[types.CodeAction]:
        """For the findings on the selected lines, since few editors put the cursor on a finding."""
        for number, finding in enumerate(self._findings):
            one = diagnose(finding, self._document)
            span = sheet.range(one.span) if one.span.cell == sheet.part.cell else None
            if not span or span.end.line < selection.start.line or span.start.line > selection.end.line:
                continue
            shown = [converted(self._analyst, self._draft, one, span)]
            if one.fix and (edit := self.edit(("fix", number), partial(self._fixed, finding))):
                title = f"{one.code}: {one.fix.message}{'' if one.fix.safe else ' (changes results)'}"
                yield types.CodeAction(title, QUICK_FIX, shown, is_preferred=one.fix.safe, edit=edit)
            if edit := self.edit(("suppress", number), partial(self._suppressed, finding)):
                yield types.CodeAction(f"{one.code}: Suppress on this line", QUICK_FIX, shown, edit=edit)

    def edit(self, key: object, rewrite: Callable[[], Document | None]) -> types.WorkspaceEdit | None:
        """None if the rewrite fails, changes nothing, or touches a cell that is half typed."""
        if key not in self._report.rewrites:
            document = rewrite()
            self._report.rewrites[key] = document.texts() if document else None
        before, changes = self._document.texts(), {}
        for cell, text in (self._report.rewrites[key] or {}).items():
            sheet = self._draft.sheets[cell]
            if text != before[cell]:
                if sheet.is_behind:
                    return None
                changes[sheet.part] = sheet.shown.edits_to(Text(text, self._analyst.moment.encoding))
        if not changes:
            return None
        if not self._versioned:
            return types.WorkspaceEdit({part.uri: edits for part, edits in changes.items()})
        return types.WorkspaceEdit(
            document_changes=[
                types.TextDocumentEdit(
                    types.OptionalVersionedTextDocumentIdentifier(part.uri, part.version), edits
                )
                for part, edits in changes.items()
            ]
        )

    def all_fixed(self, cell: int | None) -> Document:
        def offered(document: Document, findings: list[Finding]) -> list[Finding]:
            return [
                one if cell in (None, document.locate(one.location).cell) else one._replace(fix=None)
                for one in findings
            ]

        def examine(edited: Document) -> list[Finding]:
            return offered(edited, self._examine(edited))

        return apply_fixes(
            self._document, offered(self._document, self._findings), examine, unsafe=False
        ).document

    def _fixed(self, finding: Finding) -> Document | None:
        fixed = apply_fix(self._document, self._findings, finding, self._examine)
        return fixed.document if fixed else None

    def _suppressed(self, finding: Finding) -> Document | None:
        if finding.code in NOT_ANALYSED:
            return None
        edit = noqa_edit(self._document.source, finding.location.row, finding.code)
        try:
            edited = load_document(self._document.path, self._document.edited([edit]))
        except (ValueError, UnreadableError):  # on a magic, a comment would be an argument
            return None
        return edited if Suppressions(edited.source).silence(finding) else None

    def _examine(self, edited: Document) -> list[Finding]:
        job = self._report.job
        return reported_in(job, edited, self._analyst.session_for(job).check_document(edited))
