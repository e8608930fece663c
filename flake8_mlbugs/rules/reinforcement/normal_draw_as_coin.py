from __future__ import annotations

import math
from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import callee_text, name_of
from flake8_mlbugs.queries.training import episodes
from flake8_mlbugs.queries.values import constant
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB613", Level.WARNING, preview=True)
def normal_draw_as_coin(program: Program) -> Iterator[Report]:
    """A normal random number is compared with a probability, where a uniform one was meant.

    `randn` is one letter from `rand`. Half of its numbers are negative, so `randn() < epsilon` holds 52% of
    the time for an epsilon of 0.05, and 84% of the time for 1. An epsilon-greedy agent never stops acting at
    random, however far epsilon decays.

    ## Example
    ```python
    import numpy as np

    explores = np.random.randn() < 0.05
    ```

    ## Fix
    ```python
    import numpy as np

    explores = np.random.rand() < 0.05
    ```

    ## When to ignore
    When the bound is a point on the normal curve. A comparison with 0, or of a whole array, is not reported.
    """
    for draw, bound in episodes.normal_coins(program):
        number = constant(bound)
        if isinstance(number, float):
            odds = f"below {number} in {(1 + math.erf(number / math.sqrt(2))) / 2:.0%} of draws"
        else:
            odds = f"below {name_of(bound, 'the bound')} in over half of all draws, however small that is"
        yield Report(
            draw,
            f"{callee_text(draw, 'this')} gives a normal number, which is {odds}; draw a uniform one with "
            "rand or random",
        )
