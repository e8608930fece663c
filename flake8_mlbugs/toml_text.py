"""Parses TOML, for settings, tasks and the rows that packages ship."""

from __future__ import annotations

import sys
from typing import Any


def parse_toml(data: bytes) -> dict[str, Any]:
    """Raises ValueError with a message for the user if `data` is not TOML."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeError:
        raise ValueError("not valid TOML: save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid TOML: {error}") from None
