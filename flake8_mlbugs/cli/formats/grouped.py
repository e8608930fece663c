"""One line a finding, under the name of its file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TextIO

from flake8_mlbugs.cli.formats.concise import headline
from flake8_mlbugs.cli.formats.outcome import Outcome, shown_path
from flake8_mlbugs.cli.terminal import Line, write_lines
from flake8_mlbugs.lint.job import Result


def write(outcome: Outcome, stream: TextIO) -> None:
    groups = (_group(result, outcome) for result in outcome.results if result.diagnostics)
    write_lines((line for group in groups for line in group), stream)


def _group(result: Result, outcome: Outcome) -> Iterator[Line]:
    row_width = max(len(str(one.span.row)) for one in result.diagnostics)
    column_width = max(len(str(one.span.column)) for one in result.diagnostics)
    yield [(shown_path(result.path), "underline"), (":", "")]
    for one in result.diagnostics:
        span = one.span
        margin = " " * (2 + row_width - len(str(span.row)))
        cell = "" if span.cell is None else f"cell {span.cell}:"
        yield [(f"{margin}{cell}{span.row}:{span.column:<{column_width}} ", ""), *headline(one, outcome)]
    yield []
