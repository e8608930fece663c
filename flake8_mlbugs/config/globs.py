"""What Ruff's globs and git's have in common: stars between pieces that each match one character."""

from __future__ import annotations

import re
from collections.abc import Iterable

STAR = "*"
ANY_CHARACTER = "."


def glob_regex(pieces: Iterable[str]) -> re.Pattern[str]:
    """An expression for `fullmatch`. Each piece is `STAR`, or the expression of one character."""
    runs = [""]
    for piece in pieces:
        if piece == STAR:
            runs.append("")
        else:
            runs[-1] += piece
    # A run between stars takes its first fit for good. Else `*a*a*a*a*b` would take exponential time.
    middle = (f"(?=(?P<r{number}>.*?{run}))(?P=r{number})" for number, run in enumerate(runs[1:-1]) if run)
    return re.compile(runs[0] + "".join(middle) + (f".*{runs[-1]}" if len(runs) > 1 else ""), re.DOTALL)


def character_class(ranges: Iterable[tuple[str, str]], *, negated: bool) -> str:
    """The piece for a character in one of `ranges`. There is at least one, and none runs backwards."""
    members = "".join(f"{re.escape(first)}-{re.escape(last)}" for first, last in ranges)
    return f"[{'^' * negated}{members}]"
