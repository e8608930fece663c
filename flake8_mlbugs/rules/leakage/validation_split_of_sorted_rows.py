from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import order
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB087", Level.ERROR, yields_to=["MLB052"])
def validation_split_of_sorted_rows(program: Program) -> Iterator[Report]:
    """Keras's `validation_split` is taken from rows that lie class by class.

    `validation_split` holds out the last rows, before any shuffling; `shuffle=True` only mixes the rest. If
    the classes were joined one after the other, sorted, or read folder by folder, the validation rows are all
    of the last class, and the training rows have too few of it or none. Shuffle the rows first, or pass a
    stratified `validation_data`.

    ## Example
    ```python
    import keras
    import numpy as np

    X = np.concatenate([healthy, faulty])
    y = np.concatenate([np.zeros(len(healthy)), np.ones(len(faulty))])
    model = keras.Sequential([keras.layers.Dense(1, activation="sigmoid")])
    model.compile(optimizer="adam", loss="binary_crossentropy")
    model.fit(X, y, validation_split=0.2, shuffle=True)
    ```

    ## Fix
    ```python
    import keras
    import numpy as np

    X = np.concatenate([healthy, faulty])
    y = np.concatenate([np.zeros(len(healthy)), np.ones(len(faulty))])
    model = keras.Sequential([keras.layers.Dense(1, activation="sigmoid")])
    model.compile(optimizer="adam", loss="binary_crossentropy")
    mixed = np.random.permutation(len(X))
    model.fit(X[mixed], y[mixed], validation_split=0.2, shuffle=True)
    ```

    ## When to ignore
    When you want to validate on a class that the model has not seen.
    """
    for fit, labels in order.validation_tails(program):
        if joined := order.joined_class_by_class(program, labels):
            yield Report(
                fit,
                "validation_split takes the last rows, and these lie class by class "
                f"({program.where(joined)}), so it holds out the last class and no fair sample; shuffle the "
                "rows before fit",
                [(joined, "the rows are put in the order of their classes here")],
            )
