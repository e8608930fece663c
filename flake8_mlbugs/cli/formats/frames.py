"""Code frames: a few numbered lines, with a span underlined."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from unicodedata import combining, east_asian_width

from flake8_mlbugs.cli.terminal import Line
from flake8_mlbugs.escaping import printable
from flake8_mlbugs.files.document import Span, UnreadableError
from flake8_mlbugs.files.lexing import split_lines
from flake8_mlbugs.files.reading import read_document
from flake8_mlbugs.lint.job import Result

GUTTER_STYLE = "bold blue"
MAX_LINE_CHARS = 160
_CUT = "..."


class Sources:
    """The lines to quote: of the `results` as they were checked, and of other files as they are now."""

    def __init__(self, results: Iterable[Result] = ()) -> None:
        self._texts = {result.path: result.texts or {} for result in results if result.diagnostics}
        self._lines: dict[tuple[str, int | None], list[str]] = {}

    def lines(self, span: Span) -> list[str]:
        if span.path not in self._texts:
            self._texts[span.path] = {}
            with suppress(UnreadableError):
                self._texts[span.path] = read_document(span.path).texts()
        if (span.path, span.cell) not in self._lines:
            self._lines[span.path, span.cell] = split_lines(self._texts[span.path].get(span.cell, ""))
        return self._lines[span.path, span.cell]


def rows_around(row: int, context: int, lines: Sequence[str]) -> range:
    return range(max(row - context, 1), min(row + context, len(lines)) + 1)


def shortened(text: str) -> str:
    return text if len(text) <= MAX_LINE_CHARS else text[:MAX_LINE_CHARS] + _CUT


def frame(
    lines: Sequence[str], span: Span, *, context: int, width: int, mark: str, style: str
) -> Iterator[Line]:
    """The first line of `span`, with `context` lines on each side, in a gutter `width` digits wide."""
    if not 1 <= span.row <= len(lines):
        return
    rows = rows_around(span.row, context, lines)
    shown = [row for row in rows if row == span.row or lines[row - 1].strip()]
    yield [gutter("", width)]
    for row in range(shown[0], shown[-1] + 1):
        text = lines[row - 1].rstrip()
        if row != span.row:
            yield code_line(str(row), width, text)
            continue
        start = min(span.column - 1, len(text))
        end = span.end_column - 1 if span.end_row == row else len(text)
        if end > MAX_LINE_CHARS and start > MAX_LINE_CHARS // 2:
            dropped = start - MAX_LINE_CHARS // 4
            text, start, end = _CUT + text[dropped:], start - dropped + len(_CUT), end - dropped + len(_CUT)
        yield code_line(str(row), width, text)
        underline = mark * max(_columns(text[start : min(end, MAX_LINE_CHARS)]), 1)
        yield [gutter("", width), (" " * (_columns(text[:start]) + 1), ""), (underline, style)]
    yield [gutter("", width)]


def gutter(label: str, width: int) -> tuple[str, str]:
    return f"{label:>{width}} |", GUTTER_STYLE


def code_line(label: str, width: int, text: str, style: str = "") -> Line:
    return [gutter(label, width), (f" {_visible(shortened(text))}".rstrip(), style)]


def _visible(text: str) -> str:
    return printable(text.replace("\t", "    "))


def _columns(text: str) -> int:
    return sum(
        0 if combining(char) else 2 if east_asian_width(char) in "WF" else 1 for char in _visible(text)
    )
