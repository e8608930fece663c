from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import leaks, learns
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB050", Level.ERROR, yields_to=["MLB082"], default_up_to=Extent.ELSEWHERE)
def fit_before_split(program: Program) -> Iterator[Report]:
    """A preprocessing step is fitted on rows that are later split, or on training and test rows joined.

    A scaler, imputer, vectorizer or feature selector learns from the rows that it is fitted on. If the test
    rows are among them, the test score no longer says how the model does on new data. With feature
    selection it can be far above chance on pure noise.

    Label and one-hot encoders, stateless steps, a constant fill, a given vocabulary, and results that only
    feed a plot are not reported.

    ## Example
    ```python
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler()
    X = scaler.fit_transform(X)
    X_train, X_test, y_train, y_test = train_test_split(X, y)
    ```

    ## Fix
    ```python
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler()
    X_train, X_test, y_train, y_test = train_test_split(X, y)
    X_train = scaler.fit_transform(X_train)
    X_test = scaler.transform(X_test)
    ```

    ## When to ignore
    In a transductive task, where the features of the test rows are known at training time.
    """
    for leak in leaks(program, learns):
        if not leak.crossing.folds:
            yield Report(
                leak.mark.at,
                f"{leak.mark.label} is fitted on rows from both sides of {leak.split_text(program)}, so the "
                "held-out rows shape the features and the score is optimistic; fit it on the training rows "
                "only",
                leak.trail("it is fitted here"),
                cause=leak.mark.at,
            )
