from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import order
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB709", Level.ERROR)
def joined_on_a_fresh_index(program: Program) -> Iterator[Report]:
    """A table with a fresh index is joined by column to rows that still have their old one.

    pandas pairs rows by their index. After a split, a filter, a sample or a sort, a table keeps its old row
    numbers, while a `DataFrame` or `Series` that is made from an array counts from 0. `concat(axis=1)`,
    `join` and the assignment of a column then give each row the values of another row, or `NaN`. Passing
    `index=`, resetting both indexes, and assigning a bare array are right.

    ## Example
    ```python
    import pandas as pd
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    train, test = train_test_split(pd.read_csv("houses.csv"))
    scaled = pd.DataFrame(StandardScaler().fit_transform(train[["area"]]))
    table = pd.concat([scaled, train["price"]], axis=1)
    ```

    ## Fix
    ```python
    import pandas as pd
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    train, test = train_test_split(pd.read_csv("houses.csv"))
    scaled = pd.DataFrame(StandardScaler().fit_transform(train[["area"]]), index=train.index)
    table = pd.concat([scaled, train["price"]], axis=1)
    ```

    ## When to ignore
    When the filter is known to drop no row.
    """
    for found in order.misaligned_joins(program):
        cut = found.cut
        yield Report(
            found.at,
            f"rows that keep their old index after {cut.label} ({program.where(cut.at)}) are paired with "
            f"rows that count from 0 ({program.where(found.renumbered)}), so they get other rows' values or "
            "NaN; give both the same index",
            [
                (cut.at, "the index stops counting from 0 here"),
                (found.renumbered, "the fresh index is made here"),
            ],
            cause=found.renumbered,
        )
