"""The form in which a request shows code: a heading for each file, and a number on each line.

No line of a file can pose as a heading or an instruction, since each starts with its number.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

Listing = dict[str, dict[str, str]]
"""For each file's label, the text of each line under its number."""

MIN_COPY_LINES = 5
MIN_COPY_CHARS = 160
_HEADING = re.compile(r"=== (.*) ===")
_REFERENCE = re.compile(r"([\d:]+)-[\d:]+ as (.*) ([\d:]+)-([\d:]+)")
_LINE = re.compile(r"(\d+(?::\d+)?)\|(.*)")


def size_of(text: str) -> int:
    return len(text.encode())


def heading(label: str) -> str:
    return f"=== {label} ==="


def numbered(number: str, text: str) -> str:
    return f"{number}|{text}"


def written(listing: Mapping[str, Mapping[str, str]], *, fold_copies: bool = False) -> str:
    """With `fold_copies`, a stretch that an earlier file has word for word is given by reference."""
    out: list[str] = []
    earlier: dict[tuple[str, ...], tuple[str, list[tuple[str, str]], int]] = {}
    for label, numbered_lines in listing.items():
        out.append(heading(label))
        lines, place = list(numbered_lines.items()), 0
        shown: list[list[tuple[str, str]]] = [[]]
        while place < len(lines):
            source, stretch, start = earlier.get(_window(lines, place), ("", [], 0))
            length = _alike(lines[place:], stretch[start:]) if source else 0
            size = sum(len(text) for _, text in lines[place : place + length])
            if length >= MIN_COPY_LINES and size >= MIN_COPY_CHARS:
                original = f"{stretch[start][0]}-{stretch[start + length - 1][0]}"
                out.append(f"{lines[place][0]}-{lines[place + length - 1][0]} as {source} {original}")
                shown.append([])
                place += length
            else:
                out.append(numbered(*lines[place]))
                shown[-1].append(lines[place])
                place += 1
        for stretch in shown if fold_copies else ():
            for start in range(len(stretch) - MIN_COPY_LINES + 1):
                earlier.setdefault(_window(stretch, start), (label, stretch, start))
    return "\n".join(out)


def _window(lines: list[tuple[str, str]], start: int) -> tuple[str, ...]:
    return tuple(text for _, text in lines[start : start + MIN_COPY_LINES])


def _alike(these: list[tuple[str, str]], those: list[tuple[str, str]]) -> int:
    """Their numbers must run in step too, so that a reader can tell the number of each line of a copy."""
    count = 0
    for (number, text), (other_number, other_text) in zip(these, those, strict=False):
        if text != other_text or _moved(other_number, those[0][0], these[0][0]) != number:
            break
        count += 1
    return count


def _moved(number: str, start: str, new_start: str) -> str | None:
    """A line's number in a copy of the stretch that it is in. None if it is not in the start's cell."""
    (cell, _, row), (first_cell, _, first_row) = number.rpartition(":"), start.rpartition(":")
    new_cell, colon, new_row = new_start.rpartition(":")
    return f"{new_cell}{colon}{int(new_row) + int(row) - int(first_row)}" if cell == first_cell else None


def read_back(request: str, *, with_copies: bool = True) -> Listing:
    """The lines that a request's text really holds. An answer is checked against these."""
    listing: Listing = {}
    lines: dict[str, str] = {}
    for line in request.split("\n"):
        if match := _HEADING.fullmatch(line):
            lines = listing.setdefault(match[1], {})
        elif match := _LINE.fullmatch(line):
            lines[match[1]] = match[2]
        elif with_copies and (match := _REFERENCE.fullmatch(line)) and match[2] in listing:
            start, source, first, last = match.groups()
            numbers = list(listing[source])
            for number in numbers[numbers.index(first) : numbers.index(last) + 1]:
                lines[_moved(number, first, start) or number] = listing[source][number]
    return listing
