"""Applies the fixes of one rule at a time, all at once, and keeps only those that prove themselves."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from flake8_mlbugs.config.selection import UNUSED_SUPPRESSION
from flake8_mlbugs.files.document import Document, UnreadableError
from flake8_mlbugs.files.lexing import comments
from flake8_mlbugs.files.reading import load_document
from flake8_mlbugs.findings import Edit, Finding

Examine = Callable[[Document], list[Finding]]


class Fixed(NamedTuple):
    """A file after the fixes that were `applied`, and the findings that are left."""

    document: Document
    findings: list[Finding]
    applied: int = 0
    data: bytes | None = None


def apply_fixes(document: Document, findings: list[Finding], examine: Examine, *, unsafe: bool) -> Fixed:
    """Fixes until no fix is left that works, so that a second run changes nothing.

    A fix that is kept lowers the number of bugs, or else of unused suppressions, which is what ends the loop.
    """
    state, before = Fixed(document, findings), None
    while state is not before:
        before = state
        # The fixes of two rules may mend the same thing twice, so the file is examined between them.
        for code in sorted({one.code for one in state.findings}):
            while better := _fix_rule(code, state, examine, unsafe):
                state = better
    return state


def apply_fix(document: Document, findings: list[Finding], chosen: Finding, examine: Examine) -> Fixed | None:
    """The file with the fix of one of its `findings`, if that proves itself."""
    return _fix_some([chosen], Fixed(document, findings), examine)


def _fix_rule(code: str, state: Fixed, examine: Examine, unsafe: bool) -> Fixed | None:
    offers = [one for one in state.findings if one.code == code and one.fix and (one.fix.safe or unsafe)]
    return next(filter(None, (_fix_some(batch, state, examine) for batch in _batches(offers))), None)


def _edits(batch: Sequence[Finding]) -> list[Edit]:
    return sorted(edit for one in batch if one.fix for edit in one.fix.edits)


def _batches(offers: list[Finding]) -> list[list[Finding]]:
    """Groups within which no two fixes overlap or touch."""
    batches: list[list[Finding]] = []
    ends: list[tuple[int, int]] = []
    for one in sorted(offers, key=lambda one: _edits([one])):
        edits = _edits([one])
        place = next((n for n, end in enumerate(ends) if end < edits[0][:2]), len(ends))
        if place == len(ends):
            batches.append([])
        batches[place].append(one)
        ends[place : place + 1] = [max((edit.end_row, edit.end_column) for edit in edits)]
    return batches


def _fix_some(batch: list[Finding], state: Fixed, examine: Examine) -> Fixed | None:
    """The whole batch, else those of it that are not to blame, else what works of one half."""
    after = _applied(batch, state, examine)
    if after and _is_better(after, state, batch):
        return after
    innocent = _innocent(batch, state, after) if after else batch
    if len(batch) == 1 or not innocent:
        return None
    if len(innocent) < len(batch):
        after = _applied(innocent, state, examine)
        if after and _is_better(after, state, innocent):
            return after
    half = len(batch) // 2
    return _fix_some(batch[:half], state, examine) or _fix_some(batch[half:], state, examine)


def _applied(batch: list[Finding], state: Fixed, examine: Examine) -> Fixed | None:
    """The file with these fixes, if it parses and keeps the comments that they are not about."""
    before = state.document
    try:
        data = before.edited(_edits(batch))
        after = load_document(before.path, data)
    except (ValueError, UnreadableError):
        return None
    loses_comments = batch[0].code != UNUSED_SUPPRESSION and _comments(before) - _comments(after)
    if len(after.problems) > len(before.problems) or loses_comments:
        return None
    return Fixed(after, examine(after), state.applied + len(batch), data)


def _is_better(after: Fixed, before: Fixed, batch: list[Finding]) -> bool:
    """Whether each fix has removed a finding, and none has brought another."""
    allowed = Counter(one.code for one in before.findings) - Counter(one.code for one in batch)
    left = Counter(one.code for one in after.findings)
    if batch[0].code != UNUSED_SUPPRESSION:  # a fix may mend a silenced finding too
        del left[UNUSED_SUPPRESSION]
    return left <= allowed


def _innocent(batch: list[Finding], before: Fixed, after: Fixed) -> list[Finding]:
    """The fixes whose finding is gone, and that are not the nearest one to a new finding."""
    edits = _edits(batch)
    growth = (edit.content.count("\n") - (edit.end_row - edit.row) for edit in edits)
    shifts = [0, *accumulate(growth)]

    def moved(one: Finding) -> tuple[str, int]:
        at = one.location
        return one.code, at.row + shifts[bisect_right(edits, (at.row, at.column), key=lambda edit: edit[:2])]

    rows = [moved(one)[1] for one in batch]
    expected = set(map(moved, before.findings)) - set(map(moved, batch))
    strays = {(one.code, one.location.row) for one in after.findings} - expected
    blamed = {min(rows, key=lambda row: abs(row - stray)) for _, stray in strays}
    return [one for one, row in zip(batch, rows, strict=True) if row not in blamed]


def _comments(document: Document) -> Counter[str]:
    return Counter(comment.rstrip() for comment in comments(document.source))
