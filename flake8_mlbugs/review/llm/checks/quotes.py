"""Whether a model has quoted the line that it cites."""

from __future__ import annotations

import re

from flake8_mlbugs.review.llm.context.listing import Listing
from flake8_mlbugs.review.llm.context.notes import Place

_MIN_QUOTE_CHARS = 8
"""Less than this is found on too many lines to show anything, unless it is the whole line."""
_NUMBER = re.compile(r"^\s*\d+(?::\d+)?\|", re.MULTILINE)


def cited(listing: Listing, file: str, line: str) -> Place | None:
    """The file may be named by the end of its path, and need not be if there is only one."""
    name = file.strip().removeprefix("./")
    labels = (
        [name] if name in listing else [each for each in listing if not name or each.endswith(f"/{name}")]
    )
    number = ":".join(re.findall(r"\d+", line.partition("-")[0]))
    return (labels[0], number) if len(labels) == 1 and number in listing[labels[0]] else None


def quoted(listing: Listing, file: str, line: str, quote: str) -> Place | None:
    """The place, if the quote starts on that line. It may run on over the next ones. Spaces do not count."""
    place = cited(listing, file, line)
    if place is None:
        return None
    lines = listing[place[0]]
    wanted, own = _squeezed(_NUMBER.sub("", quote)), _squeezed(lines[place[1]])
    following = list(lines.values())[list(lines).index(place[1]) :]
    start = _squeezed("".join(following[: len(wanted) + 1])).find(wanted)
    is_telling = len(wanted) >= min(_MIN_QUOTE_CHARS, len(own.partition("#")[0]) or len(own))
    return place if is_telling and 0 <= start < len(own) else None


def _squeezed(text: str) -> str:
    return "".join(text.split())
