"""The few lines by which one remark can be judged. They all come from the request that it answers."""

from __future__ import annotations

import keyword
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from flake8_mlbugs.review.llm.context.listing import Listing, heading, numbered, size_of
from flake8_mlbugs.review.llm.context.notes import Place

MAX_BYTES = 6_000
_AROUND_THE_REMARK = 16
_AROUND_EVIDENCE = 6
_NAME = re.compile(r"[A-Za-z_]\w+")
_OPENS_A_DEFINITION = re.compile(r"\s*(?:async )?(?:def|class) ")
_MAX_LINES_OF_A_NAME = 12


def excerpt(listing: Listing, place: Place, evidence: Sequence[Place], message: str) -> Listing:
    """What is round the cited lines, then the other lines that have their names, the rarest name first."""
    chosen: set[Place] = set()
    labels: set[str] = set()
    left = MAX_BYTES
    for label, number in _by_worth(listing, place, evidence, message):
        cost = size_of(numbered(number, listing[label][number])) + 1
        cost += 0 if label in labels else size_of(heading(label)) + 1
        if (label, number) not in chosen and (cost <= left or not chosen):
            chosen.add((label, number))
            labels.add(label)
            left -= cost
    return {
        label: {number: text for number, text in lines.items() if (label, number) in chosen}
        for label, lines in listing.items()
        if label in labels
    }


def _by_worth(listing: Listing, place: Place, evidence: Sequence[Place], message: str) -> Iterator[Place]:
    yield from (place, *evidence)
    yield from _around(listing, place, _AROUND_THE_REMARK)
    for each in evidence:
        yield from _around(listing, each, _AROUND_EVIDENCE)
    names = {
        (label, number): set(_NAME.findall(text))
        for label, lines in listing.items()
        for number, text in lines.items()
    }
    counts = Counter(name for found in names.values() for name in found)
    wanted = names[place] | {each for each in _NAME.findall(message) if "_" in each}
    numbers = list(listing[place[0]])
    position = {
        (place[0], number): abs(index - numbers.index(place[1])) for index, number in enumerate(numbers)
    }
    for name in sorted(wanted.difference(keyword.kwlist, ["self"]), key=lambda each: (counts[each], each)):
        having = sorted(
            (each for each in names if name in names[each]), key=lambda each: position.get(each, len(numbers))
        )
        for each in having[:_MAX_LINES_OF_A_NAME]:
            is_definition = _OPENS_A_DEFINITION.match(listing[each[0]][each[1]])
            yield from _around(listing, each, _AROUND_EVIDENCE if is_definition else 1)


def _around(listing: Listing, place: Place, reach: int) -> Iterator[Place]:
    """The nearest first, after the line of the function that it is in."""
    label, lines = place[0], listing[place[0]]
    numbers = list(lines)
    index = numbers.index(place[1])
    yield place
    if lines[place[1]][:1].isspace():
        above = (
            each
            for each in reversed(numbers[:index])
            if not lines[each][:1].isspace() or _OPENS_A_DEFINITION.match(lines[each])
        )
        yield label, next(above, place[1])
    for distance in range(1, reach + 1):
        yield from (
            (label, numbers[each])
            for each in (index - distance, index + distance)
            if 0 <= each < len(numbers)
        )
