"""How far code could be judged, in the words that `check`, `explain`, `review` and `grade` share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from flake8_mlbugs.cli.formats.outcome import counted, shown_path
from flake8_mlbugs.cli.terminal import Line
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.lint.explanations import Activity, Explanation, Gap, unmatched_rows

Place = Callable[[Span], str]


def in_part(activities: Sequence[Activity]) -> str:
    """ "2 training loops and 1 fit were judged only in part"."""
    *others, last = (counted(number, kind) for kind, number in Counter(a.kind for a in activities).items())
    listed = f"{', '.join(others)} and {last}" if others else last
    return f"{listed} {'was' if len(activities) == 1 else 'were'} judged only in part"


def less_sure(count: int) -> str:
    return f"{counted(count, 'less sure finding')} {'is' if count == 1 else 'are'} in preview"


def title_of(activity: Activity, place: Place) -> str:
    elsewhere = activity.written_at != activity.span
    return activity.kind + (f" (at {place(activity.written_at)})" if elsewhere else "")


def gap_sentences(gaps: Sequence[Gap], place: Place) -> list[str]:
    """One for each set of rules, since many calls often hide the same answer."""
    alike: dict[tuple[str, ...], list[Gap]] = {}
    for gap in gaps:
        alike.setdefault(gap.held_back, []).append(gap)
    sentences = []
    for codes, (first, *others) in alike.items():
        effect = f"held back {', '.join(codes)}" if codes else "any rule may have been held back"
        places = [
            each for each in dict.fromkeys(place(gap.span) for gap in others) if each != place(first.span)
        ]
        also = f" (also at {', '.join(places)})" if places else ""
        sentences.append(f"{place(first.span)}: {first.reason}; {effect}{also}")
    return sentences


def short_place(span: Span, path: str | None = None) -> str:
    """`line 3` in the file at `path`, and `net.py:3` in any other."""
    cell = "" if span.cell is None else f"cell {span.cell}"
    if span.path == path:
        return f"{cell} line {span.row}".lstrip()
    return ":".join(filter(None, (shown_path(span.path), cell, str(span.row))))


def lines(file: Explanation) -> Iterator[Line]:
    def place(span: Span) -> str:
        return short_place(span, file.path)

    for note in file.not_checked:
        yield [(short_place(note.span), "bold"), (": ", ""), (note.message, "red")]
    for each in file.activities:
        rules = counted(len(each.checked), "other rule" if each.gaps else "rule")
        verdict = (
            ("judged only in part", "yellow")
            if each.gaps
            else (f"checked by {rules}, none held back", "green")
        )
        yield [(short_place(each.span), "bold"), (f": {title_of(each, place)}: ", ""), verdict]
        if each.seen:
            yield [("  saw: " + ", ".join(f"{note.message} ({place(note.span)})" for note in each.seen), "")]
        if each.gaps and all(gap.held_back for gap in each.gaps):
            yield [(f"  checked by {rules}", "")]
        yield from ([("  gap", "yellow"), (f": {text}", "")] for text in gap_sentences(each.gaps, place))
        yield from _closing_rows(each.gaps)
    if file.other_gaps:
        yield [(shown_path(file.path), "bold"), (": outside any training loop, fit or evaluation", "")]
        yield from ([(f"  gap: {text}", "")] for text in gap_sentences(file.other_gaps, place))
        yield from _closing_rows(file.other_gaps)


def _closing_rows(gaps: Sequence[Gap]) -> Iterator[Line]:
    for row in dict.fromkeys(gap.model_row for gap in gaps if gap.model_row):
        yield [("  row: ", ""), (row, "cyan")]


def row_lines(files: Sequence[Explanation]) -> Iterator[Line]:
    """What to do with the rows that were printed, and which of the user's own are of no use."""
    gaps = [gap for file in files for each in file.activities for gap in each.gaps]
    if any(gap.model_row for gap in (*gaps, *(gap for file in files for gap in file.other_gaps))):
        yield [("To close a gap, put its row under [tool.mlbugs.models] in pyproject.toml.", "")]
        yield [("A row is taken at its word, so first make it true. `does = []` says that the code only", "")]
        yield [('reads what it is given. If it does more, list that, as in ["clear(optimizer)"].', "")]
        yield []
    if unmatched := unmatched_rows(files):
        yield [("These rows of [tool.mlbugs.models] match nothing in the files that were read:", "yellow")]
        yield from ([(f'  "{name}"', "")] for name in unmatched)
        yield []
