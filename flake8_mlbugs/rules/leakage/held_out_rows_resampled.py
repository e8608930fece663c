from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Resampled
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Tracer, Use, model_uses
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB083", Level.ERROR)
def held_out_rows_resampled(program: Program) -> Iterator[Report]:
    """Test or validation rows are over-sampled or under-sampled.

    Precision, accuracy and F1 depend on the balance of the classes. On a rebalanced test set they describe
    data that does not exist, and synthetic rows are easier to classify than real ones.

    ## Example
    ```python
    from imblearn.over_sampling import SMOTE
    from sklearn.model_selection import train_test_split

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    X_train, y_train = SMOTE().fit_resample(X_train, y_train)
    X_test, y_test = SMOTE().fit_resample(X_test, y_test)
    ```

    ## Fix
    ```python
    from imblearn.over_sampling import SMOTE
    from sklearn.model_selection import train_test_split

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    X_train, y_train = SMOTE().fit_resample(X_train, y_train)
    ```

    ## When to ignore
    When a balanced test set is the stated protocol, and the report says so.
    """
    for made in program.events(Resampled):
        rows = program.shared(Tracer).trace(made.features)
        # `resample` on test rows is how a confidence interval is bootstrapped.
        if made.label == "resample" or not rows.held_out:
            continue
        users = [use for use in program.shared(model_uses) if _comes_from(use, made)]
        if not any(use.trains for use in users):
            yield Report(
                made.at,
                f"{made.label} resamples the {rows.side_text} rows, so the score is for a class balance "
                "that the model will not meet; resample the training rows only",
                [(use.at, "they are evaluated here") for use in users[:1]],
            )


def _comes_from(use: Use, made: Resampled) -> bool:
    cuts = [rows.at for rows in use.trace.rows.upwards()] if use.trace.rows else []
    return any(at and at.op == ops.RESAMPLED and at.args[-1].origin is made.at for at in cuts)
