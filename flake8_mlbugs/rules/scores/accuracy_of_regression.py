from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import units
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB705", Level.WARNING)
def accuracy_of_regression(program: Program) -> Iterator[Report]:
    """Accuracy is measured for a regression or a reconstruction.

    Accuracy counts the predictions that equal their target. For quantities Keras first thresholds the output
    at 0.5, or takes its largest entry, so the figure says nothing of the error: a perfect model of prices has
    an accuracy of 0. With `scoring="accuracy"` and a regressor, every fold of scikit-learn scores `nan`, and
    a search returns its first candidate.

    A sigmoid or softmax classifier that is trained on the squared error is left alone, and so is a metric
    that nothing shows or reads.

    ## Example
    ```python
    import keras

    model = keras.Sequential([keras.layers.Dense(32, activation="relu"), keras.layers.Dense(1)])
    model.compile(optimizer="adam", loss="mse", metrics=["accuracy"])
    model.fit(X_train, prices, epochs=10)
    ```

    ## Fix
    ```python
    import keras

    model = keras.Sequential([keras.layers.Dense(32, activation="relu"), keras.layers.Dense(1)])
    model.compile(optimizer="adam", loss="mse", metrics=["mae"])
    model.fit(X_train, prices, epochs=10)
    ```

    ## When to ignore
    When the targets are 0 and 1, and you fit them by least squares on purpose.
    """
    for found in units.accuracies_of_quantities(program):
        yield Report(
            found.at,
            f"accuracy is measured for a {found.task}, where it says nothing of how far off the predictions "
            "are; measure an error, such as the mean absolute one",
            [(found.trained, f"this makes it a {found.task}")] if found.trained is not found.at else [],
        )
