"""The default format: a code frame, the trail of evidence, and the fix."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import TextIO

from flake8_mlbugs.cli.formats.concise import STYLES, headline
from flake8_mlbugs.cli.formats.frames import GUTTER_STYLE, Sources, code_line, frame, gutter
from flake8_mlbugs.cli.formats.outcome import Outcome, place
from flake8_mlbugs.cli.terminal import Line, write_lines
from flake8_mlbugs.files.document import Span, apply_edits
from flake8_mlbugs.files.lexing import split_lines
from flake8_mlbugs.findings import Edit
from flake8_mlbugs.lint.diagnostics import Diagnostic, Repair

CONTEXT_LINES = 2


def write(outcome: Outcome, stream: TextIO) -> None:
    sources = Sources(outcome.results)
    write_lines((line for one in outcome.diagnostics for line in _block(one, outcome, sources)), stream)


def _block(diagnostic: Diagnostic, outcome: Outcome, sources: Sources) -> Iterator[Line]:
    span, fix = diagnostic.span, diagnostic.fix
    others = [note.span for note in diagnostic.evidence]
    others += [one.span for one in fix.replacements] if fix else []
    width = len(str(max(one.row for one in (span, *others)) + CONTEXT_LINES))

    def pointer(to: Span) -> Line:
        return [(" " * width + "--> ", GUTTER_STYLE), (place(to), "")]

    yield headline(diagnostic, outcome)
    yield pointer(span)
    style = STYLES[diagnostic.severity]
    yield from frame(sources.lines(span), span, context=CONTEXT_LINES, width=width, mark="^", style=style)
    for note in diagnostic.evidence:
        yield [("note", "bold green"), (f": {note.message}", "")]
        yield pointer(note.span)
        if note.span == span:  # it is framed above
            continue
        yield from frame(sources.lines(note.span), note.span, context=0, width=width, mark="-", style="green")
    if fix:
        caution = "" if fix.safe else " (unsafe fix: it changes training results)"
        yield [("help", "bold cyan"), (f": {fix.message}{caution}", "")]
        yield from _preview(fix, sources, width)
    yield []


def _preview(fix: Repair, sources: Sources, width: int) -> Iterator[Line]:
    """The lines that the fix removes and adds, below the line that comes before them."""
    from difflib import SequenceMatcher

    for _, group in groupby(fix.replacements, lambda one: one.span.cell):
        replacements = list(group)
        old = sources.lines(replacements[0].span)
        try:
            edits = [Edit(*one.span[2:], one.content) for one in replacements]
            new = split_lines(apply_edits("".join(old), edits))
        except ValueError:
            continue
        old, new = [line.rstrip() for line in old], [line.rstrip() for line in new]
        yield [gutter("", width)]
        for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(1):
            for action, old_start, old_end, new_start, new_end in hunk:
                if action == "equal":
                    yield from (code_line(str(row + 1), width, old[row]) for row in range(old_start, old_end))
                else:
                    yield from (code_line("-", width, line, "red") for line in old[old_start:old_end])
                    yield from (code_line("+", width, line, "green") for line in new[new_start:new_end])
        yield [gutter("", width)]
