from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import LoaderBuilt
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import keep_last_batch
from flake8_mlbugs.queries.modes import (
    is_drawn_on_demand,
    is_only_sampled,
    may_leave_a_rest,
    serves_evaluation,
)
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB068", Level.WARNING, default_up_to=Extent.ELSEWHERE)
def evaluation_drops_last_batch(program: Program) -> Iterator[Report]:
    """An evaluation loader has `drop_last=True`.

    The examples of the last, smaller batch are never scored. The metric then depends on the batch size, and
    is too low if it is divided by the size of the data set.

    ## Example
    ```python
    from torch.utils.data import DataLoader

    val_loader = DataLoader(val_set, batch_size=64, drop_last=True)
    ```

    ## Fix
    ```python
    from torch.utils.data import DataLoader

    val_loader = DataLoader(val_set, batch_size=64, drop_last=False)
    ```

    ## When to ignore
    When the model needs batches of one fixed size, or the size of the data set is a multiple of it. A loader
    that only supplies batches to go with those of another, or that is only sampled from, is not
    reported.
    """
    dropping = [each for each in program.events(LoaderBuilt) if each.at.const("drop_last") is True]
    for built in dropping:
        if (
            may_leave_a_rest(built.at)
            and serves_evaluation(program, built)
            and not is_drawn_on_demand(program, built.loader)
            and not is_only_sampled(program, built)
        ):
            is_shared = any(each is not built and each.at.node is built.at.node for each in dropping)
            yield Report(
                built.at,
                f"{name_of(built.loader, 'this loader')} serves evaluation with drop_last=True, so "
                "the last examples are never scored; set drop_last=False for it",
                fix=None if is_shared else keep_last_batch(program, built.at),
            )
