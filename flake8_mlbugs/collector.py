"""The cycle collector of the `mlbugs` process. A full collection scans every cached tree, and frees none."""

from __future__ import annotations

import gc


def tune_own_process() -> None:
    """A file's values die young, so old objects are seldom worth a scan."""
    gc.set_threshold(5_000, 200, 10)
