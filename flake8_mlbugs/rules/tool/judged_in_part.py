from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB903", Level.OPT_IN)
def judged_in_part(program: Program) -> Iterator[Report]:
    """A training loop, fit or evaluation could be judged only in part.

    A rule had a question about it, and code that is out of sight hid the answer: a library that is not
    modelled, a caller in another file, or a limit of the analysis. So silence does not show that it is right.
    `mlbugs explain FILE` lists the calls and the rules. `mlbugs check` says the same in its summary; select
    this code to see it in flake8, or to fail a run on it.

    ## When to ignore
    Once you have read the call that the message names, and it does what the loop needs.
    """
    return iter(())
