from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import order
from flake8_mlbugs.queries.syntax import at_method
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB086", Level.WARNING)
def window_crosses_groups(program: Program) -> Iterator[Report]:
    """A window over `groupby(...).shift()` runs across the groups.

    `shift` gives back a plain column, so `rolling`, `expanding`, `ewm` or `cumsum` after it knows nothing of
    the groups. A store's feature then holds the sales of the store before it, even those of later dates.
    Inside `transform`, or after a second `groupby`, each window stays in its group.

    One form is right by luck and is not reported: where each group's rows lie together, a `rolling` window
    that needs all its rows gives `NaN` wherever it would cross, because the shift leaves a gap there.

    ## Example
    ```python
    import pandas as pd

    df = pd.read_csv("sales.csv").sort_values(["store", "date"])
    sales = df.groupby("store")["sales"]
    df["recent"] = sales.shift(1).rolling(7, min_periods=1).mean()
    ```

    ## Fix
    ```python
    import pandas as pd

    df = pd.read_csv("sales.csv").sort_values(["store", "date"])
    sales = df.groupby("store")["sales"]
    df["recent"] = sales.transform(lambda own: own.shift(1).rolling(7, min_periods=1).mean())
    ```

    ## When to ignore
    When the window is meant to pool the groups.
    """
    for found in order.windows_across_groups(program):
        yield Report(
            at_method(found.window),
            f"{found.lag.name} gives a column with no groups, so {found.window.name} runs across them and "
            "mixes one group's values into another's; do both inside groupby(...).transform",
            [(at_method(found.grouping), "the rows are grouped here")],
        )
