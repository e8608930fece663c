"""Settings for Python's cycle collector. A full collection scans every cached tree, and frees none."""

from __future__ import annotations

import gc

_YOUNG_PASSES_PER_FULL_ONE = 100


def tune_own_process() -> None:
    """A file's values die young, so old objects are seldom worth a scan."""
    gc.set_threshold(5_000, 200, 10)


def tune_flake8_process() -> None:
    """Only full collections become rarer."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, max(old, _YOUNG_PASSES_PER_FULL_ONE))
