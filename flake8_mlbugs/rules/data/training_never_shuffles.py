from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import STREAM, BatchDrawn, LoaderBuilt
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import shuffle
from flake8_mlbugs.queries.modes import Usage, side_of_loader
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB067", Level.OPT_IN)
def training_never_shuffles(program: Program) -> Iterator[Report]:
    """A training loader never shuffles.

    `DataLoader` keeps the order of its data set unless told otherwise. Every epoch then has the same batches,
    and data that is sorted by class gives batches of one class each.

    ## Example
    ```python
    from torch.utils.data import DataLoader

    train_loader = DataLoader(train_set, batch_size=64)
    ```

    ## Fix
    ```python
    from torch.utils.data import DataLoader

    train_loader = DataLoader(train_set, batch_size=64, shuffle=True)
    ```

    ## When to ignore
    When the order matters, as for a stateful sequence model, or the data set shuffles itself. Loaders with a
    sampler, and iterable data sets, are not reported.
    """
    for built in program.events(LoaderBuilt):
        made = built.at
        if made.const("shuffle") not in (None, False) or any(
            STREAM in each.types for each in made.first.options()
        ):
            continue
        if made.const("sampler") is not None or made.const("batch_sampler") is not None:
            continue
        usage = program.shared(Usage)
        drawn = any(built.loader in each.loader.options() for each in program.events(BatchDrawn))
        if built.loader in usage.training_loaders or (not drawn and side_of_loader(built) is False):
            yield Report(
                made,
                f"{name_of(built.loader, 'this loader')} serves training but never shuffles, so every "
                "epoch has the same batches in the same order; pass shuffle=True",
                fix=shuffle(made),
            )
