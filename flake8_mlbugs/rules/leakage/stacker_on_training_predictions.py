from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import order
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB085", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def stacker_on_training_predictions(program: Program) -> Iterator[Report]:
    """A stacker is trained on the base models' predictions for their own training rows.

    A base model has seen the targets of these rows, so its predictions for them are far better than any that
    it will make later. The stacker learns to trust whichever model overfits most. It needs predictions for
    rows that the base models were not trained on: from `cross_val_predict`, or for a hold-out. A model of the
    residuals is not reported.

    ## Example
    ```python
    import numpy as np
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    bases = [RandomForestClassifier().fit(X, y), LogisticRegression().fit(X, y)]
    features = np.column_stack([base.predict(X) for base in bases])
    stacker = LogisticRegression().fit(features, y)
    ```

    ## Fix
    ```python
    import numpy as np
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    bases = [RandomForestClassifier().fit(X, y), LogisticRegression().fit(X, y)]
    features = np.column_stack([cross_val_predict(base, X, y) for base in bases])
    stacker = LogisticRegression().fit(features, y)
    ```

    ## When to ignore
    When the base models are so simple that they fit their training rows no better than new ones.
    """
    for found in order.stacked_on_own_rows(program):
        yield Report(
            found.stacker.at,
            f"this model learns from predictions ({program.where(found.prediction.at)}) for the rows that "
            "the base model was trained on, so it trusts whichever base model overfits most; use "
            "cross_val_predict, or a hold-out",
            [
                (found.base.at, "the base model learns these rows here"),
                (found.prediction.at, "and predicts them here"),
            ],
        )
