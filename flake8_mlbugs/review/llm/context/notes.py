"""What a request says beside its code: which runs it holds, and what tier 1 knows of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from flake8_mlbugs.engine.reach import Deed, Fact, Run
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.lint.diagnostics import Diagnostic
from flake8_mlbugs.lint.explanations import Activity, Gap
from flake8_mlbugs.queries.paths import Reason
from flake8_mlbugs.review.llm.context.drafts import Draft
from flake8_mlbugs.review.llm.context.listing import Listing, size_of
from flake8_mlbugs.review.llm.context.texts import Texts, number_of
from flake8_mlbugs.rules import all_rules

_DETAIL_SHARE = 0.02
"""Of the code's size, for the shapes of single variables. Each list of names gets half as much."""
_MIN_DETAIL_BYTES = 600
_FIRST_DETAIL_RANK = 2
_MAX_RULES_NAMED = 3
_REPEATS = Reason.REPEATS.value
_WITHHELD = "its details concern a file that is withheld"

Place = tuple[str, str]
"""A file's label, and a line's number."""


class Known(NamedTuple):
    """What tier 1 reported. `faults` are the failed checks of a task, in words."""

    findings: Sequence[Diagnostic] = ()
    judged_in_part: Sequence[Activity] = ()
    faults: Sequence[str] = ()


class _Note(NamedTuple):
    label: str
    number: str
    text: str


class Notes:
    """Only lines that the request shows are spoken of."""

    def __init__(self, draft: Draft, shown: Listing, known: Known) -> None:
        self._draft = draft
        self._texts: Texts = draft.texts
        self._shown = shown
        self._known = known

    def written(self, room: int) -> str:
        """In at most `room` bytes, which go to the sections in the order of their worth."""
        draft = self._draft
        detail = max(_MIN_DETAIL_BYTES, int(draft.size * _DETAIL_SHARE))
        facts = sorted((fact for run in draft.runs for fact in run.facts), key=lambda each: each.rank)
        key_facts = [each for each in facts if each.rank < _FIRST_DETAIL_RANK]
        sections = (
            ("Runs", map(self._title, draft.runs), room // 4),
            ("Questions: the analyser lost sight here", self._lines(self._questions()), room // 4),
            ("Reported already", (*self._known.faults, *self._lines(self._findings())), room // 2),
            ("Seen by the analyser", self._lines((*self._deeds(), *self._placed(key_facts))), room // 3),
            ("Reached, and not shown here", self._names(reached=True), detail // 2),
            ("Defined, and reached by none of these runs", self._names(reached=False), detail // 2),
            ("Shapes and scales", self._lines(self._placed(facts[len(key_facts) :])), detail),
        )
        written = ""
        for title, lines, share in sections:
            opening = f"## {title}\n"
            left = min(share, room - size_of(written + opening) - 1)
            if body := self._within(lines, left):
                written += f"{opening}{body}\n"
        return written

    def proven(self) -> dict[Place, frozenset[Deed]]:
        """For each line, the deeds that every run through it was seen to do."""
        verdicts: dict[Place, dict[Deed, bool]] = {}
        for proof in (each for run in self._draft.runs for each in run.proofs):
            for row in proof.rows:
                if place := self._place_of(proof.path, row):
                    held = verdicts.setdefault(place, {})
                    held[proof.deed] = held.get(proof.deed, True) and proof.holds
        return {place: frozenset(filter(held.get, held)) for place, held in verdicts.items()}

    def _within(self, lines: Iterable[str], room: int) -> str:
        kept = ""
        for line in lines:
            line = f"{self._texts.redacted(line)}\n"
            if size_of(kept + line) <= room:
                kept += line
            elif size_of(kept) > room * 0.9:
                break
        return kept

    @staticmethod
    def _lines(notes: Iterable[_Note]) -> Iterator[str]:
        return (f"{each.label} {each.number}: {each.text}" for each in dict.fromkeys(notes))

    def _title(self, run: Run) -> str:
        start = f", from {', '.join(each.title for each in run.roots[:3])}" if run.roots else ""
        is_split = self._draft.parts and run is self._draft.runs[0]
        parts = (
            f"; only some of it: {', '.join(each.value for each in self._draft.parts)}" if is_split else ""
        )
        return f"- {self._texts[run.path].label}: {run.kind}{start}{parts}"

    def _findings(self) -> Iterator[_Note]:
        for each in self._known.findings:
            if each.severity != "info" and (place := self._place_at(each.span)):
                is_open = all(note.span.path in self._texts.allowed for note in each.evidence)
                yield _Note(*place, f"{each.code} {each.message if is_open else f'{each.name}; {_WITHHELD}'}")

    def _questions(self) -> Iterator[_Note]:
        """One for each line. That a layer was not followed for the tenth time is no question."""
        asked = {
            (note.label, note.number): note
            for note in self._placed(gap for run in self._draft.runs for gap in run.gaps)
        }
        gaps = [(gap, activity) for activity in self._known.judged_in_part for gap in activity.gaps]
        for gap, activity in sorted(gaps, key=lambda each: not each[0].held_back):
            is_question = gap.cause != "error" and (gap.held_back or _REPEATS not in gap.reason)
            if is_question and (place := self._place_at(gap.span)):
                reason = gap.reason.partition(", because the config")[0]  # which may be a withheld one
                asked.setdefault(place, _Note(*place, f"{reason}. {_question(gap, activity)}"))
        return iter(asked.values())

    def _deeds(self) -> Iterator[_Note]:
        proven = self.proven()
        told: set[Place | None] = set()
        for proof in (each for run in self._draft.runs for each in run.proofs):
            place = self._place_of(proof.path, proof.rows[0])
            if place and place not in told and proven.get(place):
                told.update(self._place_of(proof.path, row) for row in proof.rows)
                yield _Note(*place, ", ".join(each.value for each in Deed if each in proven[place]))

    def _placed(self, facts: Iterable[Fact]) -> Iterator[_Note]:
        """Of a line that several runs go through, only what holds in all that know anything of it."""
        told: dict[object, set[str]] = {}
        found = []
        for fact in facts:
            place, other = (
                self._place_of(fact.path, fact.row),
                fact.ends_with and self._place_of(*fact.ends_with),
            )
            if place and (other or not fact.ends_with):
                found.append((fact, _Note(*place, " ".join((fact.text, *(other or ()))))))
                told.setdefault(_subject(fact), set()).add(found[-1][1].text)
        return (note for fact, note in found if len(told[_subject(fact)]) == 1)

    def _names(self, *, reached: bool) -> Iterator[str]:
        draft = self._draft
        every = {piece for run in draft.runs for piece in run.pieces}
        pieces = every if reached else {each for run in draft.runs for each in run.unreached} - every
        used = frozenset().union(*(run.mentions.get(each, ()) for run in draft.runs for each in draft.own))
        names: dict[str, list[str]] = {}
        for piece in sorted(pieces, key=lambda each: each[:3]):
            is_wanted = piece.name in used and not piece.owner if reached else piece.path in draft.rows
            if piece.name and is_wanted and not piece.name.startswith("__") and not draft.shows(piece):
                names.setdefault(self._texts[piece.path].label, []).append(piece.title)
        return (f"{label}: {', '.join(each)}" for label, each in names.items())

    def _place_of(self, path: str, row: int) -> Place | None:
        if path not in self._draft.rows:
            return None
        text = self._texts[path]
        number = text.numbers.get(row, "")
        return (text.label, number) if number in self._shown.get(text.label, ()) else None

    def _place_at(self, span: Span) -> Place | None:
        if span.path not in self._draft.rows:
            return None
        return self._place_of(span.path, self._texts[span.path].rows.get(number_of(span), 0))


def _subject(fact: Fact) -> object:
    return fact.path, fact.row, fact.rank, fact.text.partition(" ")[0]


def _question(gap: Gap, activity: Activity) -> str:
    names = [each.name.replace("-", " ") for each in all_rules() if each.code in gap.held_back]
    if not names:
        return f"Is the {activity.kind} right, given what this does?"
    return f"Does this hide a bug such as: {'; '.join(names[:_MAX_RULES_NAMED])}?"
