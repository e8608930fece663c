from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import leaks, learns
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB053", Level.ERROR, yields_to=["MLB050", "MLB082"], default_up_to=Extent.ELSEWHERE)
def fit_outside_cross_validation(program: Program) -> Iterator[Report]:
    """Preprocessing or feature selection is fitted outside cross-validation.

    The step has seen every fold, so no fold is new to the model and the scores are optimistic. A search
    then picks its parameters by those scores.

    ## Example
    ```python
    from sklearn.feature_selection import SelectKBest
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import SVC

    scores = cross_val_score(SVC(), SelectKBest(k=20).fit_transform(X, y), y)
    ```

    ## Fix
    ```python
    from sklearn.feature_selection import SelectKBest
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import SVC

    scores = cross_val_score(make_pipeline(SelectKBest(k=20), SVC()), X, y)
    ```

    ## When to ignore
    When the step ignores the target, the rows are many, and the reported score comes from a separate test
    set.
    """
    for leak in leaks(program, learns):
        if leak.crossing.folds:
            yield Report(
                leak.mark.at,
                f"{leak.mark.label} is fitted once on the rows of all the folds of "
                f"{leak.split_text(program)}, so each held-out fold has shaped its own "
                "features; put it in a Pipeline, or fit it in "
                "each fold",
                leak.trail("it is fitted here"),
                cause=leak.mark.at,
            )
