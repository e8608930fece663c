"""Counts what one rule looks at. Questions about pairs of events can cost far more than the run itself."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

_left = math.inf


class OutOfEffortError(Exception):
    """The running rule has looked at all that it may."""


def spend(looks: int) -> None:
    global _left
    _left -= looks
    if _left < 0:
        raise OutOfEffortError


@contextmanager
def allowance(looks: float = math.inf) -> Iterator[None]:
    global _left
    outer, _left = _left, looks
    try:
        yield
    finally:
        _left = outer
