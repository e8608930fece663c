"""What the editor shows beside the code: shapes as inlay hints, and hovers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from lsprotocol import types

from flake8_mlbugs.findings import Location
from flake8_mlbugs.inspection.shape_listing import Assignment, shapes_text
from flake8_mlbugs.inspection.values import Known
from flake8_mlbugs.rules import all_rules
from flake8_mlbugs.server.analyst import Analyst
from flake8_mlbugs.server.drafts import Draft, Sheet
from flake8_mlbugs.server.texts import Text

_CODE_OR_NAME = re.compile(r"\bMLB\d{3}\b|\b[a-z0-9]+(?:-[a-z0-9]+)+\b")


def hints_for(analyst: Analyst, draft: Draft, sheet: Sheet, shown: types.Range) -> list[types.InlayHint]:
    """After each target, where an annotation would stand. Unknown shapes get none."""
    hints = []
    for location, assignments in groupby(analyst.shapes(draft), key=lambda each: each.location):
        span = draft.document.locate(location)
        if span.cell != sheet.part.cell or not sheet.is_intact(span.end_row):
            continue
        at = sheet.range(span._replace(row=span.end_row, column=span.end_column))
        if at and shown.start <= at.end <= shown.end and (label := _label(list(assignments))):
            is_return = not label.startswith(":")
            hints.append(types.InlayHint(at.end, label, types.InlayHintKind.Type, padding_left=is_return))
    return hints


def _label(parts: list[Assignment]) -> str | None:
    """There are several parts for a tuple or a record."""
    if all(each is None for part in parts for each in part.shapes):
        return None
    texts = []
    for part in parts:
        field = re.search(r"(?<=^return)(?:\.|\[['\"]).*", part.target)
        texts.append(f"{field[0]}: {shapes_text(part.shapes)}" if field else shapes_text(part.shapes))
    is_whole = len(parts) == 1 and not parts[0].target.endswith("]")
    text = texts[0] if is_whole else f"({', '.join(texts)})"
    return f"-> {text}" if re.match(r"return\b", parts[0].target) else f": {text}"


def hover_on_code(text: Text, position: types.Position) -> types.Hover | None:
    """The manual page of a code, or of a rule's name, in a comment or a settings file."""
    row, column = text.place(position)
    for word in _CODE_OR_NAME.finditer(text.line(row)):
        if word.start() < column <= word.end() and (page := _page(word[0])):
            return _hover([page], text.range(row, word.start() + 1, row, word.end() + 1))
    return None


def hover_on_source(
    analyst: Analyst, draft: Draft, sheet: Sheet, position: types.Position
) -> types.Hover | None:
    """What is known of the name at a position, then the manual pages of the findings there."""
    if (place := sheet.place(position)) is None or (report := analyst.report(draft)) is None:
        return None
    sections, span = [], None
    if known := next(_known_at(analyst, draft, sheet.part.cell, *place), None):
        sections.append(_table(known, draft))
        span = sheet.range(draft.document.locate(known.location))
    codes = (
        one.code
        for one in report.diagnostics
        if one.span.cell == sheet.part.cell and one.span[2:4] <= place < one.span[4:6]
    )
    sections += filter(None, map(_page, dict.fromkeys(codes)))
    return _hover(sections, span) if sections else None


def _known_at(analyst: Analyst, draft: Draft, cell: int | None, row: int, column: int) -> Iterator[Known]:
    document = draft.document
    for source_row in range(1, document.source.count("\n") + 2) if document.source else ():
        start = document.locate(Location(document.path, source_row, 1, source_row, 1))
        if (start.cell, start.row) == (cell, row):
            for values in analyst.values(draft):
                if known := values.known_at(source_row, column - start.column + 1):
                    yield known


def _table(known: Known, draft: Draft) -> str:
    """In a code block, since the user's names must not be read as Markdown."""
    lines = [known.name]
    for topic, answers in known.answers.items():
        lines += [
            f"  {'or' if n else topic:5}  {draft.document.localize(text)}" for n, text in enumerate(answers)
        ]
    body = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}text\n{body}\n{fence}"


def _page(wanted: str) -> str | None:
    rule = next((each for each in all_rules() if wanted in (each.code, each.name)), None)
    if rule is None:
        return None
    manual = re.sub(r"(?m)^## ", "#### ", rule.manual)  # a hover has no room for large headings
    return f"**{rule.name} ({rule.code})**\n\n{manual}"


def _hover(sections: list[str], span: types.Range | None) -> types.Hover:
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, "\n\n---\n\n".join(sections)), span)
