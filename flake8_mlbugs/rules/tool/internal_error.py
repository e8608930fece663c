from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB900", Level.ERROR)
def internal_error(program: Program) -> Iterator[Report]:
    """flake8-mlbugs failed on this file.

    This is a bug in the tool, not in your code. If the message names a rule, the other rules still ran on the
    file; otherwise the file went unchecked. Other files are not affected.

    ## When to ignore
    Please report it with the message and, if you can, the file. Until it is fixed, put `# noqa: MLB900` on
    the first line.
    """
    return iter(())
