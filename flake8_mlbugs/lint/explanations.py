"""How far a file could be judged, in the user's terms: what the command prints and the Python API returns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from flake8_mlbugs import findings
from flake8_mlbugs.files.document import Document, Span
from flake8_mlbugs.lint.diagnostics import Note, span_of


@dataclass(frozen=True)
class Gap:
    """A place where sight was lost, and that kept rules from speaking."""

    span: Span
    cause: findings.Cause
    reason: str
    held_back: tuple[str, ...]
    """The codes of those rules. Empty if it may have been any."""
    model_row: str | None = None
    """The line of `[tool.mlbugs.models]` that would close it. None if no row can."""


@dataclass(frozen=True)
class Activity:
    """A training loop, fit or evaluation. With `gaps`, it was judged only in part."""

    kind: findings.Kind
    span: Span
    """In the checked file: the loop or call itself, or the call that leads to it."""
    written_at: Span
    seen: tuple[Note, ...]
    checked: tuple[str, ...]
    """The codes of the rules that ran, and that no gap names."""
    gaps: tuple[Gap, ...]


@dataclass(frozen=True)
class Explanation:
    """What was recognised in one file."""

    path: str
    activities: tuple[Activity, ...] = ()
    other_gaps: tuple[Gap, ...] = ()
    """Those that concern no activity."""
    not_checked: tuple[Note, ...] = ()
    """Why the file, or a cell of it, was not analysed."""
    matched_rows: tuple[str, ...] = ()
    unmatched_rows: tuple[str, ...] = ()
    """The names in `[tool.mlbugs.models]` that the analysis of this file met, and those that it did not."""


def explain(coverage: findings.Coverage, document: Document, reports: Callable[[str], bool]) -> Explanation:
    """A rule that the user has switched off is neither checked nor held back."""

    def gaps(found: Iterable[findings.Gap]) -> tuple[Gap, ...]:
        return tuple(
            Gap(span_of(each.location, document), each.cause, each.reason, codes, each.model_row)
            for each in found
            if (codes := tuple(filter(reports, each.held_back))) or not each.held_back
        )

    def activity(found: findings.Activity) -> Activity:
        held_back = {code for gap in found.gaps for code in gap.held_back}
        return Activity(
            found.kind,
            span_of(found.location, document),
            span_of(found.home, document),
            tuple(Note(span_of(each.location, document), each.note) for each in found.seen),
            tuple(code for code in found.ran if code not in held_back and reports(code)),
            gaps(found.gaps),
        )

    return Explanation(
        document.path,
        tuple(map(activity, coverage.activities)),
        gaps(coverage.other_gaps),
        matched_rows=tuple(sorted(coverage.matched_rows)),
    )


def unmatched_rows(explanations: Sequence[Explanation]) -> list[str]:
    """The rows that match nothing in any of the files."""
    matched = {name for file in explanations for name in file.matched_rows}
    return sorted({name for file in explanations for name in file.unmatched_rows} - matched)


def with_callers(explanations: Sequence[Explanation]) -> list[Explanation]:
    """Less the gaps of an unseen caller, where another file of the run judged the code with a real one."""

    called = [each for file in explanations for each in file.activities if not _needs_caller(each)]
    judged = {span for each in called for span in _parts(each) if span.path != each.span.path}

    def settled(activity: Activity) -> Activity:
        # A function that makes one step is judged as a part of its caller's loop.
        parts = _parts(activity)
        is_judged = parts[0] in judged or (len(parts) > 1 and judged.issuperset(parts[1:]))
        if not is_judged or not _needs_caller(activity):
            return activity
        gaps = tuple(gap for gap in activity.gaps if gap.cause != "caller")
        freed = {code for gap in activity.gaps for code in gap.held_back}
        freed -= {code for gap in gaps for code in gap.held_back}
        return replace(activity, gaps=gaps, checked=tuple(sorted({*activity.checked, *freed})))

    return [replace(file, activities=tuple(map(settled, file.activities))) for file in explanations]


def _needs_caller(activity: Activity) -> bool:
    return any(gap.cause == "caller" for gap in activity.gaps)


def _parts(activity: Activity) -> list[Span]:
    return [activity.written_at, *(note.span for note in activity.seen)]


def in_preview(explanations: Sequence[Explanation]) -> set[tuple[Span, str]]:
    """The place and code of each finding that only a preview shows."""
    return {
        (gap.span, code)
        for file in explanations
        for gap in (*file.other_gaps, *(gap for each in file.activities for gap in each.gaps))
        if gap.cause == "preview"
        for code in gap.held_back
    }


def judged_in_part(explanations: Sequence[Explanation]) -> list[Activity]:
    """Each once, however many files lead to it."""
    first: dict[tuple[object, ...], Activity] = {}
    for file in with_callers(explanations):
        for each in file.activities:
            if each.gaps:
                first.setdefault((each.kind, each.written_at), each)
    return list(first.values())
