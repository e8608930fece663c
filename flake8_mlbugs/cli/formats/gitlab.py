"""GitLab's Code Quality report."""

from __future__ import annotations

import json
import os
from typing import TextIO

from flake8_mlbugs.cli.formats.outcome import Outcome
from flake8_mlbugs.config.patterns import relative

_SEVERITIES = {"error": "major", "warning": "minor", "info": "info"}


def write(outcome: Outcome, stream: TextIO) -> None:
    root = os.environ.get("CI_PROJECT_DIR") or os.getcwd()
    items = []
    for one, fingerprint in outcome.fingerprinted(root):
        span, description = one.span, f"{one.code}: {one.message}"
        if span.cell is not None:  # GitLab shows the notebook's JSON
            description += f" (cell {span.cell} line {span.row})"
            line = outcome.line_in_notebook(span)
            span = span._replace(row=line, column=1, end_row=line, end_column=1)
        positions = {
            "begin": {"line": span.row, "column": span.column},
            "end": {"line": span.end_row, "column": span.end_column},
        }
        items.append(
            {
                "check_name": one.code,
                "description": description,
                "severity": _SEVERITIES[one.severity],
                "fingerprint": fingerprint,
                "location": {"path": relative(span.path, root), "positions": positions},
            }
        )
    stream.write(json.dumps(items, indent=2) + "\n")
