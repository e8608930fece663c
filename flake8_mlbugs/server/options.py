"""The editor's own settings. All that decides a finding is in `[tool.mlbugs]`, as for `mlbugs check`."""

from __future__ import annotations

from typing import NamedTuple

from flake8_mlbugs.config.selection import suggestion
from flake8_mlbugs.errors import UsageError

_MAX_DELAY_MS = 10_000


class Options(NamedTuple):
    shape_hints: bool = True
    delay_ms: float = 150
    """How long typing must pause before a check starts."""

    def updated(self, given: object) -> Options:
        """Raises UsageError."""
        if not given:  # Lua spells an empty table as a list
            return self
        if not isinstance(given, dict):
            raise UsageError(f"the editor's settings must be an object, not {given!r}")
        keys = {"shapeHints": self.shape_hints, "delayMs": self.delay_ms}
        for key in given:
            if key not in keys:
                hint = suggestion(key, keys) or "; rules and files are chosen in [tool.mlbugs]"
                raise UsageError(f"unknown editor setting {key!r}{hint}")
        shape_hints, delay = (keys | given).values()
        if not isinstance(shape_hints, bool):
            raise UsageError(f"the editor setting shapeHints must be true or false, not {shape_hints!r}")
        if type(delay) not in (int, float) or not 0 <= delay <= _MAX_DELAY_MS:
            raise UsageError(f"the editor setting delayMs must be from 0 to {_MAX_DELAY_MS}, not {delay!r}")
        return Options(shape_hints, delay)
