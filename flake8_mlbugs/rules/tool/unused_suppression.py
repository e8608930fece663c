from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB904", Level.OPT_IN)
def unused_suppression(program: Program) -> Iterator[Report]:
    """A suppression comment names a rule that has no finding there.

    The bug was mended or has moved, and the comment would hide the next one. `--fix` takes the rule out of
    the comment, and removes a comment that has no rule left, together with its reason.

    Only MLB rules that are on for the file are judged; with `--select MLB904` alone, the default rules are.
    Left alone are other linters' codes, a bare `# noqa`, a rule that a gap held back, comments in tests
    that were skipped, and files that were not analysed whole.

    ## When to ignore
    If the comment serves other settings or another release. Add MLB904 to its list.
    """
    return iter(())
