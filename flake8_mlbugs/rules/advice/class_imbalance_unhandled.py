from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import ModelFitted, RowsSplit
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import names_any, speaks_of
from flake8_mlbugs.queries.paths import anywhere
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.queries.rows import estimators
from flake8_mlbugs.queries.training import first_run, lacks, practices
from flake8_mlbugs.rules.base import Report, rule

_UNSTRATIFIED = ("train_test_split", "random_split", "KFold", "ShuffleSplit", "validation_split")


@rule("MLB841", Level.OPT_IN)
def class_imbalance_unhandled(program: Program) -> Iterator[Report]:
    """A classifier is split, trained and scored as if its classes were balanced.

    With one positive in a hundred, a model that always says no is 99% accurate, and a random split may
    leave few positives to test on. The data is not read, so this is reported when there is no precaution at
    all: no stratification, no weights or resampling, and no metric but accuracy.

    ## Example
    ```python
    rows = pd.read_csv("claims.csv")
    X, y = rows.drop(columns="fraud"), rows["fraud"]
    X_train, X_test, y_train, y_test = train_test_split(X, y)
    model = LogisticRegression().fit(X_train, y_train)
    print(accuracy_score(y_test, model.predict(X_test)))
    ```

    ## Fix
    ```python
    rows = pd.read_csv("claims.csv")
    X, y = rows.drop(columns="fraud"), rows["fraud"]
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y)
    model = LogisticRegression(class_weight="balanced").fit(X_train, y_train)
    print(balanced_accuracy_score(y_test, model.predict(X_test)))
    ```

    ## When to ignore
    When the classes are about equally common.
    """
    split = next((each for each in program.events(RowsSplit) if each.label in _UNSTRATIFIED), None)
    if not split or (split.shuffled is False and split.label != "validation_split") or not first_run(program):
        return
    is_scored = speaks_of(program, r"\b(?:accuracy|score)\b") or names_any(program, "acc", "correct")
    if (
        is_scored
        and _classifies(program)
        and lacks(program, practices.CLASS_BALANCE, between=anywhere(split.at))
    ):
        yield Report(
            in_checked_file(program, split.at) or split.at,
            "the split is not stratified, the loss is not weighted and accuracy is the only metric, so a "
            "rare class could be missed unseen; stratify, weight the classes and report recall or F1",
        )


def _classifies(program: Program) -> bool:
    fitted = (estimators.final_estimator(each.model) for each in program.events(ModelFitted))
    return any(each and roles.CLASSIFIER in each.types for each in fitted) or speaks_of(
        program, r"cross ?entropy|\bbce|nll ?loss"
    )
