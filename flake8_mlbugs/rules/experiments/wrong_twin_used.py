from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import use
from flake8_mlbugs.rules.base import Report, rule

_KINDS = (
    *(use.stale_predictions, use.stale_outputs),
    *(use.passed_over_models, use.untuned_saves, use.unused_restorations, use.forgotten_bests),
    *(use.unused_preparations, use.unused_augmentations),
)


@rule("MLB707", Level.WARNING, yields_to=["MLB064"])
def wrong_twin_used(program: Program) -> Iterator[Report]:
    """A newer result is never used, and the older one of its kind is used in its place.

    A block is copied and one name stays behind. The score that is printed for the new model is then the
    old model's, the untuned model is saved, or training reads the rows as they were before cleaning.
    It applies to predictions, to a new, tuned or best model, to cleaned, scaled or resampled rows, and to
    a transform that augments.

    ## Example
    ```python
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import accuracy_score

    linear = LogisticRegression().fit(X_train, y_train).predict(X_test)
    print(accuracy_score(y_test, linear))
    forest = RandomForestClassifier().fit(X_train, y_train).predict(X_test)
    print(accuracy_score(y_test, linear))
    ```

    ## Fix
    ```python
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import accuracy_score

    linear = LogisticRegression().fit(X_train, y_train).predict(X_test)
    print(accuracy_score(y_test, linear))
    forest = RandomForestClassifier().fit(X_train, y_train).predict(X_test)
    print(accuracy_score(y_test, forest))
    ```

    ## When to ignore
    When the newer one is a trial that was given up: delete it. A result that is shown, plotted, returned
    or saved counts as used, though a look at its size or at a search's best settings does not. An unused
    variable with no older twin is not reported.
    """
    for label, dropped, older, used, is_misspelt in (twin for find in _KINDS for twin in find(program)):
        newer, old = f"{label} ({dropped.name}, {program.where(dropped.at)})", name_of(older, "the older one")
        if is_misspelt:
            yield Report(
                dropped.at,
                f"nothing uses {dropped.name}, and {program.where(used)} goes on with the older {old}, so "
                "the results are those of the old settings; use one name for both",
                [(used, "the older one is used here")],
            )
        elif dropped.name:
            yield Report(
                used,
                f"this takes the older {old}, and nothing uses {newer}; use {dropped.name} here",
                [(dropped.at, "the newer one, which is never used")],
                cause=dropped.at,
            )
        else:
            yield Report(
                used,
                f"this saves the untuned {old}: the search ({program.where(dropped.at)}) fits copies of it, "
                "and none of those is saved; save its best_estimator_",
                [(dropped.at, "the search")],
            )
