"""Workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

import os
from typing import TextIO

from flake8_mlbugs.cli.formats.outcome import Outcome, place, trail
from flake8_mlbugs.config.patterns import relative
from flake8_mlbugs.escaping import printable

_COMMANDS = {"error": "error", "warning": "warning", "info": "notice"}


def write(outcome: Outcome, stream: TextIO) -> None:
    root = os.environ.get("GITHUB_WORKSPACE") or os.getcwd()
    for one in outcome.diagnostics:
        span = one.span
        properties: dict[str, object] = {"title": f"mlbugs ({one.code})", "file": relative(span.path, root)}
        if span.cell is not None:  # GitHub shows the notebook's JSON
            properties |= {"line": outcome.line_in_notebook(span)}
        elif span.row == span.end_row:
            properties |= {
                "line": span.row,
                "col": span.column,
                "endLine": span.row,
                "endColumn": span.end_column,
            }
        else:  # GitHub takes columns only within one line
            properties |= {"line": span.row, "endLine": span.end_row}
        head = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items())
        lines = [f"{place(span)}: {one.code} {one.message}", *(f"  {line}" for line in trail(one))]
        stream.write(f"::{_COMMANDS[one.severity]} {head}::{'%0A'.join(map(_data, lines))}\n")


def _data(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
