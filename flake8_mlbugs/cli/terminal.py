"""Writing to a terminal: colour, progress and logs. The user's text never acts as a control sequence."""

from __future__ import annotations

import io
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import TextIO, TypeVar

from flake8_mlbugs.escaping import printable

Line = Sequence[tuple[str, str]]
"""Pieces of text, each with a Rich style."""

PROGRESS_AFTER_SECONDS = 1.0
_Item = TypeVar("_Item")


def _shown(line: Line) -> Line:
    """The pieces as they are printed. GitHub Actions would obey a line that starts with `::`."""
    pieces = [(printable(text), style) for text, style in line]
    if "".join(text for text, _ in pieces).lstrip().startswith("::"):
        first = next(number for number, (text, _) in enumerate(pieces) if ":" in text)
        text, style = pieces[first]
        pieces[first] = text.replace(":", r"\x3a", 1), style
    return pieces


def wants_colour(stream: TextIO) -> bool:
    """Never for a report that is gathered in memory: it is on its way to a file."""
    if os.environ.get("NO_COLOR") or isinstance(stream, io.StringIO):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")


def write_lines(lines: Iterable[Line], stream: TextIO) -> None:
    lines = map(_shown, lines)
    if not wants_colour(stream):
        stream.writelines("".join(text for text, _ in line) + "\n" for line in lines)
        return
    from rich.console import Console
    from rich.segment import Segment, Segments

    console = Console(file=stream, force_terminal=True, color_system="standard", soft_wrap=True)
    segments = []
    for line in lines:
        segments += [Segment(text, console.get_style(style or "none")) for text, style in line]
        segments.append(Segment.line())
    with console.capture() as capture:  # on a closed pipe, Rich would end the process its own way
        console.print(Segments(segments), end="")
    stream.write(capture.get())


def complain(message: str, label: str = "error") -> None:
    style = "bold red" if label == "error" else "bold yellow"
    write_lines([[("mlbugs: ", ""), (label, style), (f": {message}", "")]], sys.stderr)


def with_progress(items: Iterable[_Item], total: int, label: str = "Checking") -> Iterator[_Item]:
    """`items`, with a bar on the terminal once they have taken a while."""
    if not sys.stderr.isatty():
        yield from items
        return
    start = time.monotonic()
    bar = task = None
    with ExitStack() as stack:
        for done, item in enumerate(items, 1):
            if bar is None and done < total and time.monotonic() - start >= PROGRESS_AFTER_SECONDS:
                from rich.console import Console
                from rich.progress import MofNCompleteColumn, Progress

                columns = (*Progress.get_default_columns(), MofNCompleteColumn())
                console = Console(stderr=True)
                bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
                task = bar.add_task(label, total=total, completed=done)
                stack.enter_context(bar)
            if bar is not None and task is not None:
                bar.update(task, completed=done)
            yield item


def log_to_stderr() -> None:
    """Shows the package's INFO log, which names each gap."""
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            sys.stderr.write(f"mlbugs: {printable(record.getMessage())}\n")

    logger = logging.getLogger("flake8_mlbugs")
    logger.handlers = [Handler()]
    logger.setLevel(logging.INFO)
