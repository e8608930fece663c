from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import roles
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Mark, Touch, Tracer, estimators, leaks, pairs
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB082", Level.ERROR)
def target_encoding_on_all_rows(program: Program) -> Iterator[Report]:
    """Categories are replaced by statistics of the target, taken over all rows.

    Each test row's target then goes into its own feature. For a rare category the feature is nearly the
    target itself, and the score is high even when the category says nothing.

    ## Example
    ```python
    import pandas as pd
    from sklearn.model_selection import train_test_split

    sales = pd.read_csv("sales.csv")
    sales["shop_rate"] = sales.groupby("shop")["sold"].transform("mean")
    X_train, X_test, y_train, y_test = train_test_split(sales[["shop", "shop_rate"]], sales["sold"])
    ```

    ## Fix
    ```python
    import pandas as pd
    from sklearn.model_selection import train_test_split

    sales = pd.read_csv("sales.csv")
    train, test = train_test_split(sales)
    rates = train.groupby("shop")["sold"].mean()
    train["shop_rate"], test["shop_rate"] = train["shop"].map(rates), test["shop"].map(rates)
    ```

    ## When to ignore
    When the target is missing in every held-out row, so that none can enter the statistic.
    """
    for leak in leaks(program, lambda mark: _target_statistic(program, mark)):
        mark = leak.mark
        if not (leak.crossing.by_hand and _joins_files(mark)):
            what = _target_statistic(program, mark)
            yield Report(
                mark.at,
                f"{what} is computed on rows from both sides of {leak.split_text(program)}, so each held-out "
                "row's own target is in its features; compute it on the training rows only",
                leak.trail("the target is read here"),
                cause=mark.at,
            )


def _joins_files(mark: Mark) -> bool:
    """A separate test file often has no target."""
    rows = mark.source.rows if mark.source else None
    return rows is not None and any(each.joins_sides and not each.parent for each in rows.upwards())


def _target_statistic(program: Program, mark: Mark) -> str | None:
    """How messages name it, if the mark is one."""
    if encoder := mark.step and estimators.step_with(mark.step, roles.TARGET_ENCODER):
        return estimators.label_of(encoder, "the encoder")
    is_one = mark.touch is Touch.GROUP_STATISTIC and _is_of_the_target(program, mark)
    return f"the target's {mark.label} for each group" if is_one else None


def _is_of_the_target(program: Program, mark: Mark) -> bool:
    column = mark.source.columns if mark.source else None
    trace = program.shared(Tracer).trace
    targets = [trace(target).columns for _, _, target in program.shared(pairs)]
    if column is None or column.single is None:
        return column is not None and column in targets
    return any(each and each.only == column.only for each in targets)
