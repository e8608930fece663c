from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import FORWARD
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import (
    Mark,
    Touch,
    Use,
    estimators,
    evaluations,
    is_prepared_in_sight,
)
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import ancestors, ancestors_up_to
from flake8_mlbugs.rules.base import Report, rule

_SCALING = frozenset(
    {ops.DIV, ops.MUL, ops.SUB, ops.LOG, ops.LOG1P, Op(".transform"), Op(".apply"), ops.APPLIED}
)


@rule("MLB064", Level.ERROR)
def transform_skipped_on_test_rows(program: Program) -> Iterator[Report]:
    """The test rows skip a transformation that the training rows had.

    The model was trained on scaled values and is given raw ones. The shapes match, so nothing raises, and
    the predictions are far off. A `Pipeline` applies its steps to both.

    ## Example
    ```python
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    scaler = StandardScaler()
    model = SVC().fit(scaler.fit_transform(X_train), y_train)
    print(model.score(X_test, y_test))
    ```

    ## Fix
    ```python
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    scaler = StandardScaler()
    model = SVC().fit(scaler.fit_transform(X_train), y_train)
    print(model.score(scaler.transform(X_test), y_test))
    ```

    ## When to ignore
    When the point is to show what happens without the transformation.
    """
    for use, fit in program.shared(evaluations):
        if not fit or not use.trace.held_out:
            continue
        scalings = [mark for mark in fit.trace.marks if mark.sure and _rescales(mark)]
        mark = _skipped(use, fit, scalings) if scalings else None
        if mark and is_prepared_in_sight(program, use):
            label = f"scaling by the {mark.label}" if mark.touch is Touch.STATISTIC else mark.label
            yield Report(
                use.at,
                f"the training rows went through {label} ({program.where(mark.at)}), but "
                f"{name_of(use.features, 'the input here')} did not, so the model sees another scale; "
                "transform it in the same way",
                [(mark.at, "the training rows are transformed here"), (fit.at, "and train the model here")],
            )


def _rescales(mark: Mark) -> bool:
    """Steps that change the number of columns make the model raise, and a fill may have nothing to fill."""
    if mark.touch is Touch.STEP:
        return bool(mark.step and estimators.step_with(mark.step, roles.SCALER))
    whole = mark.columns is None and not mark.at.ambient.get(FORWARD)
    if mark.touch is Touch.STATISTIC:
        return whole and mark.label in ("std", "max")
    return whole and mark.touch is Touch.RESCALED


def _skipped(use: Use, fit: Use, scalings: list[Mark]) -> Mark | None:
    """Any scaling that the evaluated rows had since the two sides parted may be the same one by hand."""
    had = {each.at for each in use.trace.marks if _rescales(each)}
    if not had < {each.at for each in scalings}:
        return None
    earlier = set(ancestors(fit.features))
    own = set(ancestors_up_to(use.features, earlier))
    if any(value.op in _SCALING for value in own - earlier):
        return None
    return next((each for each in scalings if each.at not in had and each.step not in own), None)
