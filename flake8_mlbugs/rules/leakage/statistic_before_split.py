from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Leak, Touch, Tracer, leaks
from flake8_mlbugs.queries.values import ancestors
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB058", Level.WARNING, yields_to=["MLB082"], default_up_to=Extent.ELSEWHERE)
def statistic_before_split(program: Program) -> Iterator[Report]:
    """A mean, deviation, extreme or fill value is taken over all rows before the split.

    This is a scaler or imputer written by hand, and it leaks in the same way: the test rows move the
    statistic that the training rows are prepared with. Constants, statistics of each single row, and
    statistics that are only printed are not reported.

    ## Example
    ```python
    from sklearn.model_selection import train_test_split

    X = X.fillna(X.median())
    X_train, X_test, y_train, y_test = train_test_split(X, y)
    ```

    ## Fix
    ```python
    from sklearn.model_selection import train_test_split

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    medians = X_train.median()
    X_train, X_test = X_train.fillna(medians), X_test.fillna(medians)
    ```

    ## When to ignore
    When the statistic is a known bound, such as the largest pixel value.
    """
    for leak in leaks(program, lambda mark: mark.touch is Touch.STATISTIC):
        mark, source = leak.mark, leak.mark.source
        if leak.crossing.folds and source and source.rows and source.rows.sides:
            # It is the training side's own statistic, and the test score is sound.
            continue
        if mark.at.op == Op("pandas.qcut") and not leak.use.model and not leak.crossing.folds:
            # With no model in sight, the bins may only serve to stratify the split.
            continue
        if _makes_synthetic_data(program, leak):
            continue
        yield Report(
            mark.at,
            f"the {mark.label} is taken over rows from both sides of {leak.split_text(program)}, so the "
            "held-out rows shape the features; take it from the training rows only",
            leak.trail("it is taken here"),
            cause=mark.at,
        )


def _makes_synthetic_data(program: Program, leak: Leak) -> bool:
    """A generator bins what it has drawn, or the target is computed from the scaled features."""
    at = leak.mark.at
    if at.op == Op("pandas.qcut") and at.invocations and not leak.crossing.at.inside(at.invocations[0]):
        made = (each.origin for each in ancestors(at.first) if each.origin)
        if any(
            each.name.startswith("sklearn.datasets.make_") and each.inside(at.invocations[0]) for each in made
        ):
            return True
    products = program.calls(ops.MATMUL, ops.DOT)
    if not products or leak.use.target is None:
        return False
    trace, behind = program.shared(Tracer).trace, set(ancestors(leak.use.target))
    marks = (mark for call in products if call.result in behind for mark in trace(call.first).marks)
    return any(mark.at is leak.mark.at for mark in marks)
