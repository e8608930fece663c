from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from flake8_mlbugs.findings import Level
from flake8_mlbugs.rules.base import Report, rule

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program


@rule("MLB901", Level.WARNING)
def past_limit(program: Program) -> Iterator[Report]:
    """The file is past a limit of size or nesting, and was not analysed.

    The message names the limit. Such files are mostly generated. The limits keep a run quick and its memory
    bounded.

    ## When to ignore
    For generated files: exclude them, or put `# noqa: MLB901` on the first line.
    """
    return iter(())
