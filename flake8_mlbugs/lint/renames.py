"""Tells which file took the place of one that a baseline names and that is gone. It needs no git history."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from textwrap import wrap
from zlib import crc32

from flake8_mlbugs.config.finder import ConfigFinder, Overrides
from flake8_mlbugs.files.discovery import discover
from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.lexing import with_plain_newlines, without_comments
from flake8_mlbugs.files.notebook_json import python_cells
from flake8_mlbugs.files.reading import is_notebook, read_bytes, read_document
from flake8_mlbugs.files.script import decode
from flake8_mlbugs.lint.marks import Mark, scopes_of, unformatted

SKETCH_SIZE = 16
LEAST_LIKENESS = 0.5
_DIGITS = 4


def sketch_of(path: str) -> str:
    """The least hashes of a file's lines of code: a sample that similar files share. Empty if unreadable."""
    return "".join(_least_hashes(_code_lines(path)))


class Renames:
    """The answer for a file does not depend on which other files are checked."""

    def __init__(self, gone: Mapping[str, Sequence[Mark]], sketches: Mapping[str, str]) -> None:
        self._gone = gone
        self._hashes = {file: set(wrap(sketches.get(file, ""), _DIGITS)) for file in gone}
        self._likenesses: dict[str, dict[str, float]] = {}

    def may_be_renamed(self, file: str) -> bool:
        """Reads that file alone."""
        return bool(self._likenesses_of(file))

    def earlier_names(self, root: str, recorded: Collection[str]) -> dict[str, str]:
        """By the new path. Each old file has one heir, so that a copy of it stays new."""
        with suppress(ValueError):  # another drive
            root = os.path.commonpath([root, *map(os.path.dirname, recorded)])
        files = discover([root], ConfigFinder(Overrides(isolated=True)))
        pairs = sorted(
            (-likeness, -len(os.path.commonprefix([old[::-1], new[::-1]])), old, new)  # noqa: RUF071 (endings)
            for new in files
            if new not in recorded
            for old, likeness in self._likenesses_of(new).items()
        )
        names: dict[str, str] = {}
        for *_, old, new in pairs:
            # With no sketch, nothing tells the heir from a file that has the same lines.
            is_told = self._hashes[old] or sum(pair[2] == old for pair in pairs) == 1
            if is_told and new not in names and old not in names.values():
                names[new] = old
        return names

    def _likenesses_of(self, file: str) -> dict[str, float]:
        """The old files that it could be."""
        if file not in self._likenesses:
            lines = _code_lines(file)
            hashes = set(_least_hashes(lines))
            found = {
                old: _overlap(hashes, theirs) if theirs else float(_holds(file, lines, old, self._gone[old]))
                for old, theirs in self._hashes.items()
            }
            self._likenesses[file] = {old: value for old, value in found.items() if value >= LEAST_LIKENESS}
        return self._likenesses[file]


def _overlap(ours: set[str], theirs: set[str]) -> float:
    """Estimates the share of two files' lines that both have."""
    sample = sorted(ours | theirs)[:SKETCH_SIZE]
    return sum(each in ours and each in theirs for each in sample) / len(sample)


def _holds(file: str, lines: set[str], old: str, marks: Sequence[Mark]) -> bool:
    """Any script may have `optimizer.step()`, so the file's name or a function's must agree as well."""
    scopes = {mark.scope for mark in marks}
    if os.path.basename(file) != os.path.basename(old) and not any(scopes):
        return False
    if not all(unformatted(mark.line) in lines for mark in marks):
        return False
    try:
        return scopes <= scopes_of(read_document(file).tree)
    except UnreadableError:
        return False


def _least_hashes(lines: set[str]) -> list[str]:
    hashes = {crc32(line.encode(errors="surrogatepass")) % 16**_DIGITS for line in lines}
    return [f"{each:0{_DIGITS}x}" for each in sorted(hashes)[:SKETCH_SIZE]]


def _code_lines(path: str) -> set[str]:
    try:
        data = read_bytes(path)
        texts = python_cells(data).values() if is_notebook(path) else [decode(data)[0]]
    except UnreadableError:
        return set()
    code = "\n".join(without_comments(with_plain_newlines(text)) for text in texts if text)
    return set(map(unformatted, code.split("\n"))) - {""}
