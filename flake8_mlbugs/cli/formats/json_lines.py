"""The objects of the `json` format, one a line."""

from __future__ import annotations

import json
from typing import TextIO

from flake8_mlbugs.cli.formats.json import record
from flake8_mlbugs.cli.formats.outcome import Outcome


def write(outcome: Outcome, stream: TextIO) -> None:
    for one in outcome.diagnostics:
        stream.write(json.dumps(record(one), separators=(",", ":"), sort_keys=True) + "\n")
