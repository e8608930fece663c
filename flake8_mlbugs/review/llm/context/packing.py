"""Packs runs into requests, so that each piece of code is reviewed once, beside what it works with."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence

from flake8_mlbugs.engine.reach import Part, Piece, Run
from flake8_mlbugs.review.llm.context.drafts import Draft
from flake8_mlbugs.review.llm.context.texts import Texts

_WORTH_JOINING = 1_500
"""Characters of copied lines from which two scripts that share no module are reviewed together."""
_MIN_TWIN_CHARS = 300
_REPEATED_SHARE = 0.15
"""How much a request may repeat of others' code, as a share of its own."""
_MIN_REPEATED = 1_500
_TRIES = 3
_GROUPINGS: tuple[Callable[[Piece], object], ...] = (
    lambda piece: piece.path,
    lambda piece: piece.owner or piece,
    lambda piece: piece,
)


class Packer:
    """`room` is the most bytes of code in one request."""

    def __init__(self, texts: Texts, room: int) -> None:
        self._texts = texts
        self._room = room
        self.drafts: list[Draft] = []
        self.too_long: list[Piece] = []
        """Single lines that no request has room for."""
        self.twins: dict[Piece, Piece] = {}
        """Functions that were left out, each with the word-for-word copy that is sent."""
        self._home: dict[Piece, Draft] = {}
        self._by_wording: dict[tuple[str, ...], Piece] = {}
        self._lines: dict[Draft, set[str]] = {}

    def add(self, run: Run) -> None:
        order = list(Part)
        pieces = [each for each in run.pieces if not each.is_import and self._wording(each)]
        new = [each for each in pieces if each not in self._home and each not in self.twins]
        new.sort(key=lambda each: (order.index(run.pieces[each]), each.path != run.path))
        if not new:
            return
        for draft in self._related(run, pieces, new)[:_TRIES]:
            if draft.add(new, run, self._room, exactly=True):
                self._settle(draft, new)
                return
        new = [each for each in new if not self._is_a_twin(each, run)]
        if not new:
            return
        if (draft := Draft(self._texts)).add(new, run, self._room, exactly=True):
            self.drafts.append(draft)
            self._settle(draft, new)
        else:
            self._split(run, new)

    def finish(self) -> list[Draft]:
        """Gives each request what its own code works with most, of the code that others review."""
        for draft in self.drafts:
            room = min(self._room, draft.size + max(_MIN_REPEATED, int(draft.size * _REPEATED_SHARE)))
            for run in list(draft.runs):
                for piece in self._needed(draft, run):
                    draft.add([piece], run, room)
        return [each for each in self.drafts if each.own]

    def _needed(self, draft: Draft, run: Run) -> list[Piece]:
        names = frozenset().union(*(run.mentions.get(each, ()) for each in draft.own))
        called = [each for each in run.pieces if each.name in names and not each.name.startswith("__")]
        called.sort(key=lambda each: len(each.rows))
        wanted = dict.fromkeys([*run.key_pieces, *called])
        return [each for each in wanted if each in run.pieces and not draft.shows(each)]

    def _related(self, run: Run, pieces: Sequence[Piece], new: Sequence[Piece]) -> list[Draft]:
        """The requests that have something in common with a run, the closest first."""
        lines = {line for piece in new for line in self._wording(piece)}
        closeness = dict.fromkeys(self.drafts, 0)
        for piece in pieces:
            if piece in self._home:
                closeness[self._home[piece]] += sum(map(len, self._wording(piece)))
        for draft in self.drafts:
            copied = sum(map(len, lines & self._lines.get(draft, set())))
            if copied >= max(_WORTH_JOINING, sum(map(len, lines)) / 2):
                closeness[draft] += copied
            if run.kind != "training":  # what is done before and after training must agree with it
                closeness[draft] += 2 * any(map(run.shares_a_file_with, draft.runs))
                closeness[draft] += any(
                    each.kind == "training" and os.path.dirname(each.path) == os.path.dirname(run.path)
                    for each in draft.runs
                )
        return sorted(filter(closeness.get, closeness), key=lambda each: -closeness[each])

    def _is_a_twin(self, piece: Piece, run: Run) -> bool:
        wording = self._wording(piece)
        original = self._by_wording.get(wording)
        if (
            original
            and piece.name
            and piece not in run.key_pieces
            and sum(map(len, wording)) >= _MIN_TWIN_CHARS
        ):
            self.twins[piece] = original
        return piece in self.twins

    def _split(self, run: Run, pieces: list[Piece]) -> None:
        """By part, then by file, class, function and line. Room is kept for the run's key pieces."""
        room = int(self._room / (1 + _REPEATED_SHARE))
        self.drafts.append(Draft(self._texts))

        def place(group: list[Piece], part: Part, finer: Sequence[Callable[[Piece], object]]) -> None:
            draft = self.drafts[-1]
            if not draft.add(group, run, room):
                if not (draft := Draft(self._texts)).add(group, run, room):
                    for each in _grouped(group, finer[0]) if finer else self._by_line(group[0]):
                        place(each, part, finer[1:])
                    return
                self.drafts.append(draft)
            if part not in draft.parts:
                draft.parts.append(part)
            self._settle(draft, group)

        for group in _grouped(pieces, run.pieces.get):
            place(group, run.pieces[group[0]], _GROUPINGS)
        for piece in pieces:  # one that was cut into lines is not cut again for the next run
            self._home.setdefault(piece, self.drafts[-1])

    def _by_line(self, piece: Piece) -> list[list[Piece]]:
        if len(piece.rows) == 1:
            self.too_long.append(piece)
            return []
        lines = self._texts[piece.path].lines
        return [[piece._replace(first=row, last=row)] for row in piece.rows if row in lines]

    def _settle(self, draft: Draft, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            draft.own.append(piece)
            self._home[piece] = draft
            self._by_wording.setdefault(wording := self._wording(piece), piece)
            self._lines.setdefault(draft, set()).update(wording)

    def _wording(self, piece: Piece) -> tuple[str, ...]:
        lines = self._texts[piece.path].lines
        return tuple(lines[row] for row in piece.rows if row in lines)


def _grouped(pieces: Iterable[Piece], key: Callable[[Piece], object]) -> list[list[Piece]]:
    groups: dict[object, list[Piece]] = {}
    for piece in pieces:
        groups.setdefault(key(piece), []).append(piece)
    return list(groups.values())
