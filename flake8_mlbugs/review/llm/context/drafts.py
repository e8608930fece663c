"""A request that is being filled with code."""

from __future__ import annotations

from collections.abc import Iterable

from flake8_mlbugs.engine.reach import Part, Piece, Run
from flake8_mlbugs.review.llm.context.listing import Listing, heading, numbered, size_of, written
from flake8_mlbugs.review.llm.context.texts import Texts

Rows = dict[str, set[int]]


class Draft:
    """`own` are the pieces that it is to review. Others come along so that those can be understood."""

    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        self.runs: list[Run] = []
        self.own: list[Piece] = []
        self.parts: list[Part] = []
        """Empty unless it holds only some of a run."""
        self.rows: Rows = {}
        self.size = 0
        """At least that of its code."""

    def add(self, pieces: Iterable[Piece], run: Run, room: int, *, exactly: bool = False) -> bool:
        """Whether they fitted. With `exactly`, what a copy saves is counted, which takes longer."""
        added: Rows = {}
        for piece in self._with_settings(list(pieces), run):
            lines, held = self.texts[piece.path].lines, self.rows.get(piece.path, ())
            if rows := [row for row in piece.rows if row in lines and row not in held]:
                added.setdefault(piece.path, set()).update(rows)
        size = self.size + sum(self._cost(path, rows) for path, rows in added.items())
        joined = {path: self.rows.get(path, set()) | added.get(path, set()) for path in self.rows | added}
        if exactly:
            size = size_of(self._code(joined))
        if size > room:
            return False
        self.rows, self.size = joined, size
        if not any(each is run for each in self.runs):
            self.runs.append(run)
        return True

    def shows(self, piece: Piece) -> bool:
        return not self.rows.get(piece.path, set()).isdisjoint(piece.rows)

    def code(self) -> str:
        return self._code(self.rows)

    def _code(self, rows: Rows) -> str:
        listing: Listing = {}
        for path, chosen in rows.items():
            text = self.texts[path]
            listing[text.label] = {text.numbers[row]: text.lines[row] for row in sorted(chosen)}
        return written(listing, fold_copies=True)

    def _with_settings(self, pieces: list[Piece], run: Run) -> list[Piece]:
        """A method needs its `class` line, and a file its imports."""
        new_files = {each.path for each in pieces if each.path not in self.rows}
        imports = (
            [each for each in run.pieces if each.is_import and each.path in new_files] if new_files else []
        )
        return [*pieces, *(each.owner for each in pieces if each.owner), *imports]

    def _cost(self, path: str, rows: set[int]) -> int:
        text = self.texts[path]
        opening = 0 if path in self.rows else size_of(heading(text.label)) + 1
        return opening + sum(size_of(numbered(text.numbers[row], text.lines[row])) + 1 for row in rows)
