from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import order
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB708", Level.ERROR, yields_to=["MLB051"])
def one_hot_encoded_apart(program: Program) -> Iterator[Report]:
    """The training rows and the rows to predict are one-hot encoded apart.

    `get_dummies` makes a column for each category that it sees. Where one side lacks a category, the two
    tables get different columns, and a model that is given arrays of the same width reads each column as
    another category. Tables that are put in line by `reindex`, `align` or a list of columns, and columns with
    fixed categories, are right. Frames that reach scikit-learn or XGBoost with their names are not reported,
    since these raise if the names differ. Nor are tables whose columns the program compares.

    A single record that is encoded with `drop_first=True`, as in a web service, loses all its categories.
    After a `reindex` nothing raises, and the model takes each for the first one.

    ## Example
    ```python
    import pandas as pd
    from sklearn.linear_model import LogisticRegression

    train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
    X_train = pd.get_dummies(train[["city", "plan"]])
    X_test = pd.get_dummies(test[["city", "plan"]])
    model = LogisticRegression().fit(X_train.values, train["churn"])
    print(model.predict(X_test.values))
    ```

    ## Fix
    ```python
    import pandas as pd
    from sklearn.linear_model import LogisticRegression

    train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
    X_train = pd.get_dummies(train[["city", "plan"]])
    X_test = pd.get_dummies(test[["city", "plan"]]).reindex(columns=X_train.columns, fill_value=0)
    model = LogisticRegression().fit(X_train.values, train["churn"])
    print(model.predict(X_test.values))
    ```

    ## When to ignore
    When both sides are sure to hold every category, today and with later data.
    """
    for found in order.encoded_apart(program):
        yield Report(
            found.second,
            f"these rows are one-hot encoded apart from the training rows ({program.where(found.first)}), "
            "so a category that one side lacks shifts the columns; reindex to the training columns, or fit "
            "one encoder",
            [
                (found.first, "the training rows are encoded here"),
                (found.use.at, "the model gets the other columns here"),
            ],
        )
    for call in order.records_without_dummies(program):
        yield Report(
            call,
            "a single record has one category in each column, and drop_first=True drops it, so the model "
            "never sees any category; leave out drop_first here, and reindex to the training columns",
        )
