from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import units
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB706", Level.ERROR)
def scaled_against_unscaled(program: Program) -> Iterator[Report]:
    """A score compares scaled with unscaled values, or a scaling is undone without its offset.

    A model predicts in the units of the target that it was trained on. If that went through a scaler, a
    formula such as `(y - mean) / std`, or a logarithm, then an error between the predictions and the raw
    truth mostly measures the gap between the two scales. So does one between predictions that were
    transformed back and a truth that was not.

    Multiplying predictions by the scaler's range or deviation alone leaves each of them off by the minimum or
    the mean. That is not reported where the offset cancels, as in the error between two such products.

    ## Example
    ```python
    from sklearn.linear_model import Ridge
    from sklearn.metrics import mean_squared_error
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    scaler = StandardScaler()
    model = Ridge().fit(X_train, scaler.fit_transform(y_train))
    predicted = model.predict(X_test)
    print(mean_squared_error(y_test, predicted))
    ```

    ## Fix
    ```python
    from sklearn.linear_model import Ridge
    from sklearn.metrics import mean_squared_error
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    scaler = StandardScaler()
    model = Ridge().fit(X_train, scaler.fit_transform(y_train))
    predicted = scaler.inverse_transform(model.predict(X_test))
    print(mean_squared_error(y_test, predicted))
    ```

    ## When to ignore
    When the offset is known to be 0, as for a min-max scaler on counts that start there.
    """
    for found in units.mixed_units(program):
        scaling, undone = found.scaling, found.other.undone
        sides = (
            ("the predictions are", "the truth is")
            if found.scaled.is_predicted
            else ("the truth is", "the predictions are")
        )
        trail = [(scaling.at, "the values are scaled here")]
        yield Report(
            found.at,
            f"{sides[0]} in the units of {scaling.label} ({program.where(scaling.at)}) and {sides[1]} not, "
            "so this measures the gap between two scales; bring both into the same units",
            [*trail, (undone, "only one side is transformed back")] if undone else trail,
            cause=undone or scaling.at,
        )
    for product, scaling in units.undone_without_offset(program):
        yield Report(
            product,
            f"this undoes the factor of {scaling.label} ({program.where(scaling.at)}) but not its offset, "
            "so every prediction is off by the minimum or the mean; use inverse_transform, or add the "
            "offset",
            [(scaling.at, "the values are shifted and scaled here")],
        )
