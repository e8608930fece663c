from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Touch, leaks
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB054", Level.WARNING)
def time_series_split_at_random(program: Program) -> Iterator[Report]:
    """Lags, rolling values or overlapping windows are split at random.

    Neighbouring rows share most of their values. After a shuffle each test row has near-copies among the
    training rows, some from its future, and the score says nothing about forecasting. `train_test_split`
    shuffles unless it is told not to. A date column alone is not reported.

    ## Example
    ```python
    import pandas as pd
    from sklearn.model_selection import train_test_split

    prices = pd.read_csv("prices.csv")
    prices["trend"] = prices["close"].rolling(30).mean()
    earlier, later = train_test_split(prices, test_size=0.2)
    ```

    ## Fix
    ```python
    import pandas as pd
    from sklearn.model_selection import train_test_split

    prices = pd.read_csv("prices.csv")
    prices["trend"] = prices["close"].rolling(30).mean()
    earlier, later = train_test_split(prices, test_size=0.2, shuffle=False)
    ```

    ## When to ignore
    When the task is to fill gaps inside a known period, not to forecast.
    """
    for leak in leaks(program, lambda mark: mark.touch is Touch.NEIGHBOURS):
        if leak.crossing.shuffled:
            yield Report(
                leak.crossing.at,
                f"{leak.crossing.label} shuffles rows that hold values of their neighbours "
                f"({leak.mark.label}, {program.where(leak.mark.at)}), so held-out values are in the training "
                "rows; split by time (shuffle=False, TimeSeriesSplit)",
                leak.trail("neighbouring rows are mixed here"),
                cause=leak.mark.at,
            )
