"""A project's files as they may leave the machine: redacted, each line under the user's own number."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property

from flake8_mlbugs.config.patterns import relative
from flake8_mlbugs.files.discovery import SUFFIXES
from flake8_mlbugs.files.document import Document, Span, UnreadableError
from flake8_mlbugs.files.lexing import split_lines
from flake8_mlbugs.files.reading import read_document
from flake8_mlbugs.findings import Location
from flake8_mlbugs.review.audit.data_files import read_text
from flake8_mlbugs.review.llm.context.prose import with_short_prose, without_prose
from flake8_mlbugs.review.llm.redaction import Redactor, redacted_words

_FRAME_ROWS = 2
_CONFIG_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.MULTILINE)
_WHOLE_LINE_COMMENT = re.compile(r"^[ \t]*#(?! ?@package).*", re.MULTILINE)
# With these a file could start a line of its own in a request, and so pose as a heading or an instruction.
_BREAKS_A_LINE = re.compile("[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


def on_one_line(text: str) -> str:
    return _BREAKS_A_LINE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


class Text:
    """`lines` has, by row, those that are worth sending. In a notebook, rows count through its code."""

    def __init__(self, path: str, label: str, content: Document | str, *, with_prose: bool) -> None:
        self.path = path
        self.label = label
        self._document = document = content if isinstance(content, Document) else None
        source = content.source if isinstance(content, Document) else content
        tree = document.tree if document else None
        if not with_prose:
            source = without_prose(source, tree) if tree else _CONFIG_COMMENT.sub("", source)
        self.redactor = Redactor(source, is_config=document is None)
        source = self.redactor.code()
        self._whole = source.split("\n")
        if with_prose:
            source = with_short_prose(source, tree) if tree else _WHOLE_LINE_COMMENT.sub("", source)
        kept = enumerate(map(str.rstrip, source.split("\n")), 1)
        self.lines = {row: on_one_line(text) for row, text in kept if text and self._place(row)}

    @cached_property
    def numbers(self) -> dict[int, str]:
        """ "12", or in a notebook "3:12" for line 12 of cell 3."""
        return {row: number_of(place) for row in self.lines if (place := self._place(row))}

    @cached_property
    def rows(self) -> dict[str, int]:
        return {number: row for row, number in self.numbers.items()}

    def span(self, row: int) -> Span:
        place, text = self._place(row), self._whole[row - 1].rstrip()
        assert place
        if self._document:  # redaction changes a line's length
            text = self._cells[place.cell][place.row - 1].rstrip()
        return place._replace(column=len(text) - len(text.lstrip()) + 1, end_column=len(text) + 1)

    def frame(self, row: int) -> tuple[tuple[int, str], ...]:
        """The lines round a row, redacted, each under its number in the file or the cell."""
        rows = range(max(row - _FRAME_ROWS, 1), min(row + _FRAME_ROWS, len(self._whole)) + 1)
        cell = self.span(row).cell
        return tuple(
            (place.row, self._whole[each - 1].rstrip())
            for each in rows
            if (place := self._place(each)) and place.cell == cell
        )

    @cached_property
    def _cells(self) -> dict[int | None, list[str]]:
        texts = self._document.texts() if self._document else {}
        return {cell: split_lines(text) for cell, text in texts.items()}

    def _place(self, row: int) -> Span | None:
        """None for a row that only joins a notebook's cells."""
        if not self._document:
            return Span(self.path, None, row, 1, row, 1)
        span = self._document.locate(Location(self.path, row, 1, row, 1))
        return span if 1 <= span.row <= len(self._cells.get(span.cell, ())) else None


def number_of(span: Span) -> str:
    return str(span.row) if span.cell is None else f"{span.cell}:{span.row}"


class Texts:
    """Reads each file once, and none but the `allowed`."""

    def __init__(
        self, root: str, allowed: Iterable[str], *, with_prose: bool = True, loaded: Iterable[Document] = ()
    ) -> None:
        self.root = root
        self.allowed = frozenset(allowed)
        self.unread: list[str] = []
        self.by_label: dict[str, Text] = {}
        self._with_prose = with_prose
        self._loaded = {each.path: each for each in loaded}
        self._texts: dict[str, Text] = {}

    def __getitem__(self, path: str) -> Text:
        return self._texts[path]

    def get(self, path: str) -> Text | None:
        if path in self.allowed and path not in self._texts and path not in self.unread:
            try:
                content = self._loaded.get(path) or self._read(path)
            except (UnreadableError, ValueError):
                self.unread.append(path)
                return None
            label = on_one_line(redacted_words(relative(path, self.root)))
            while label in self.by_label:  # two names that differ only in what was redacted
                label += "'"
            self._texts[path] = self.by_label[label] = Text(path, label, content, with_prose=self._with_prose)
        return self._texts.get(path)

    def redacted(self, words: str) -> str:
        """For a message, which may quote any of the files."""
        for text in self._texts.values():
            words = text.redactor.text(words)
        return on_one_line(redacted_words(words))

    @staticmethod
    def _read(path: str) -> Document | str:
        if not path.lower().endswith(SUFFIXES):
            return read_text(path)
        document = read_document(path)
        if document.tree is None:
            raise UnreadableError("it is not valid Python")
        return document
