"""`--add-noqa`: writes a comment for each line that has findings."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from flake8_mlbugs.config.selection import NOT_ANALYSED, UNUSED_SUPPRESSION
from flake8_mlbugs.files.document import Document, UnreadableError
from flake8_mlbugs.files.reading import load_document
from flake8_mlbugs.findings import Edit, Finding
from flake8_mlbugs.lint.fixing import Fixed
from flake8_mlbugs.lint.suppression import Suppressions, noqa_edits

_NEVER_SILENCED = (*NOT_ANALYSED, UNUSED_SUPPRESSION)
"""To silence the first is to accept any bug in the file. The last asks for fewer comments."""


def add_noqa(document: Document, findings: list[Finding], reason: str) -> Fixed:
    """A line that cannot take a comment, such as a magic's, keeps its findings."""
    wanted = [(one.location.row, one.code) for one in findings if one.code not in _NEVER_SILENCED]
    if not wanted:
        return Fixed(document, findings)
    edits = noqa_edits(document.source, wanted, reason)
    if (data := _edited(document, edits)) is None:
        edits = [each for each in edits if _edited(document, [each]) is not None]
        data = _edited(document, edits) if edits else None
    if data is not None:
        with suppress(UnreadableError):
            after = load_document(document.path, data)
            comments = Suppressions(after.source)
            if len(after.problems) == len(document.problems):
                return Fixed(after, [one for one in findings if not comments.silence(one)], len(edits), data)
    return Fixed(document, findings)


def _edited(document: Document, edits: Sequence[Edit]) -> bytes | None:
    try:
        return document.edited(edits)
    except ValueError:
        return None
