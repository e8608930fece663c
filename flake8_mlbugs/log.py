"""The package's log, which `-v` shows."""

from __future__ import annotations

import sys


def info(message: str, *values: object) -> None:
    """`logging` is slow to import, and whoever listens has imported it."""
    if logging := sys.modules.get("logging"):
        logging.getLogger("flake8_mlbugs").info(message, *values, stacklevel=2)
