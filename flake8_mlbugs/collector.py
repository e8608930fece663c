"""The cycle collector of the `mlbugs` process. A full collection scans every cached tree, and frees none."""

from __future__ import annotations

import gc


def tune_own_process() -> None:
    """Runs are taken apart by hand and leave little, so a small project is checked with no collection."""
    gc.set_threshold(1_000_000, 10, 10)
