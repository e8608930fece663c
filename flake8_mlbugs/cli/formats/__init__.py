"""Output formats: a module each, with `write(outcome, stream)`, imported only when it is chosen."""

from __future__ import annotations

import importlib
from typing import TextIO

from flake8_mlbugs.cli.formats.outcome import Outcome
from flake8_mlbugs.cli.terminal import write_lines

NAMES = ("full", "concise", "grouped", "json", "json-lines", "sarif", "github", "gitlab", "junit")
FOR_PEOPLE = ("full", "concise", "grouped")


def write(
    outcome: Outcome, name: str, stream: TextIO, *, statistics: bool = False, quiet: bool = False
) -> None:
    if statistics:
        from flake8_mlbugs.cli.formats.statistics import write_statistics

        write_statistics(outcome, stream, as_json=name == "json")
    else:
        importlib.import_module(f"{__name__}.{name.replace('-', '_')}").write(outcome, stream)
    if name in FOR_PEOPLE and not quiet:
        from flake8_mlbugs.cli.formats.summary import after_check

        write_lines(after_check(outcome), stream)
