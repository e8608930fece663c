from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Touch, leaks
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB052", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def oversampling_before_split(program: Program) -> Iterator[Report]:
    """Rows are over-sampled or augmented before the split or cross-validation.

    Copies and near-copies of one row end up on both sides, so the model is scored on rows that it has seen.
    For cross-validation, put the sampler in an `imblearn.pipeline.Pipeline`.

    ## Example
    ```python
    from imblearn.over_sampling import SMOTE
    from sklearn.model_selection import train_test_split

    X, y = SMOTE().fit_resample(X, y)
    X_train, X_test, y_train, y_test = train_test_split(X, y)
    ```

    ## Fix
    ```python
    from imblearn.over_sampling import SMOTE
    from sklearn.model_selection import train_test_split

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    X_train, y_train = SMOTE().fit_resample(X_train, y_train)
    ```

    ## When to ignore
    When the split keeps each row together with its copies.
    """
    for leak in leaks(program, lambda mark: mark.touch is Touch.COPIED):
        if not leak.crossing.keeps_groups:
            yield Report(
                leak.mark.at,
                f"{leak.mark.label} runs before {leak.split_text(program)}, so copies of training rows land "
                "among the held-out rows and inflate the score; apply it to the training rows only",
                leak.trail("rows are added here"),
                cause=leak.mark.at,
            )
