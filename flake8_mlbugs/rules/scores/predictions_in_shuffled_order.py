from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import keep_the_order
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import order
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB703", Level.ERROR)
def predictions_in_shuffled_order(program: Program) -> Iterator[Report]:
    """Predictions from a source that shuffles are paired with labels that were read apart.

    The predictions come in the order of one pass through the source. `generator.classes`, `dataset.targets`,
    the array that the source was built from, and a second pass all have another order, so each prediction is
    held against the label of some other row and the score is that of chance. Keras's `flow`,
    `flow_from_directory` and `image_dataset_from_directory` shuffle by default. Labels that are gathered in
    the same pass as the predictions are right.

    ## Example
    ```python
    import keras
    import numpy as np
    from sklearn.metrics import accuracy_score

    test = keras.utils.image_dataset_from_directory("flowers/test")
    model = keras.models.load_model("flowers.keras")
    predicted = model.predict(test).argmax(axis=1)
    truth = np.concatenate([labels for _, labels in test])
    print(accuracy_score(truth, predicted))
    ```

    ## Fix
    ```python
    import keras
    import numpy as np
    from sklearn.metrics import accuracy_score

    test = keras.utils.image_dataset_from_directory("flowers/test", shuffle=False)
    model = keras.models.load_model("flowers.keras")
    predicted = model.predict(test).argmax(axis=1)
    truth = np.concatenate([labels for _, labels in test])
    print(accuracy_score(truth, predicted))
    ```

    ## When to ignore
    When the score of chance is what you want to measure.
    """
    for found in order.read_apart(program):
        shuffle, second = found.shuffle.at, found.second
        if shuffle.module is not program.module and not set(shuffle.guards) <= set(found.at.guards):
            # A shared reader has a switch, and its setting for this pass is not known.
            continue
        trail = [
            (shuffle, "the rows are shuffled here"),
            (found.run.at, "the predictions come from this pass"),
        ]
        others = "come from a second pass, in another order" if second else "are in their stored order"
        yield Report(
            found.at,
            f"the predictions come from a source that shuffles ({program.where(shuffle)}), but the rows "
            f"that they are paired with {others}, so the pairs are random; turn shuffling off, or gather "
            "both in one pass",
            [*trail, (second.at, "the labels come from this pass")] if second else trail,
            fix=keep_the_order(program, shuffle, found.at),
            cause=shuffle,
        )
