from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from flake8_mlbugs.findings import Level
from flake8_mlbugs.rules.base import Report, rule

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program


@rule("MLB902", Level.ERROR)
def unreadable_file(program: Program) -> Iterator[Report]:
    """A file or notebook cell cannot be read, or is not valid Python.

    The other files, and the other cells of the notebook, are still checked. flake8 has E902 and E999 for the
    same, so the plugin reports this code only for a `[tool.mlbugs]` table that it cannot read.

    ## When to ignore
    For templates and for files in another language or Python version: exclude them.
    """
    return iter(())
