from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import MetricComputed
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import take_second_column
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import order
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB704", Level.ERROR)
def classes_in_wrong_order(program: Program) -> Iterator[Report]:
    """Classes are named or picked in another order than the sorted one that scikit-learn uses.

    The rows of a report, the axes of a confusion matrix and the columns of `predict_proba` are the classes in
    sorted order. `unique()` lists them in order of appearance, `value_counts()` by frequency, and a set in no
    fixed order, so as names they put each class's figures under another class's name. `model.classes_`,
    `np.unique`, a sorted list, `labels=`, and labels that were numbered by `factorize` or by the same list
    are right.

    Column 0 of `predict_proba` is the probability of the negative class. Given to `roc_auc_score` or a like
    metric, it turns the ranking round: an AUC of 0.9 is reported as 0.1.

    ## Example
    ```python
    import pandas as pd
    from sklearn.metrics import classification_report

    df = pd.read_csv("tickets.csv")
    predicted = model.predict(df["text"])
    print(classification_report(df["team"], predicted, target_names=df["team"].unique()))
    ```

    ## Fix
    ```python
    import pandas as pd
    from sklearn.metrics import classification_report

    df = pd.read_csv("tickets.csv")
    predicted = model.predict(df["text"])
    print(classification_report(df["team"], predicted, target_names=sorted(df["team"].unique())))
    ```

    ## When to ignore
    When the file is sorted by class, and will stay so.
    """
    for found in order.misordered_names(program):
        yield Report(
            found.at,
            f"the classes are in sorted order here, but their names are in {found.order} "
            f"({program.where(found.listed)}), so figures stand under the wrong names; sort the names, or "
            "use classes_",
            [(found.listed, "the names are listed here")],
            cause=found.listed,
        )
    for metric in program.events(MetricComputed):
        if metric.needs_scores and (column := order.first_class_column(program, metric)):
            yield Report(
                metric.at,
                f"{metric.label} needs the probability of the positive class, but column 0 of predict_proba "
                f"({program.where(column)}) is that of the negative one, which turns the ranking round; "
                "take column 1",
                [(column, "column 0 is taken here")],
                fix=take_second_column(column, metric.at),
                cause=column,
            )
