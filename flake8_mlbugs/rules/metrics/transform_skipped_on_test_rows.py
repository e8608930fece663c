from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import FORWARD
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Cut, Mark, Touch, Trace, Use, estimators, evaluations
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
        if not fit or not fit.trace.marks or not use.trace.held_out or not _is_in_sight(use.trace):
            continue
        for mark in fit.trace.marks:
            if mark.sure and _rescales(mark) and not _has_counterpart(use, fit, mark):
                label = f"scaling by the {mark.label}" if mark.touch is Touch.STATISTIC else mark.label
                yield Report(
                    use.at,
                    f"the training rows went through {label} ({program.where(mark.at)}), but "
                    f"{name_of(use.features, 'the input here')} did not, so the model sees another scale; "
                    "transform it in the same way",
                    [
                        (mark.at, "the training rows are transformed here"),
                        (fit.at, "and train the model here"),
                    ],
                )
                break


def _is_in_sight(trace: Trace) -> bool:
    """Whether all that was done to the rows is known, back to a split or to where they were read."""
    for rows in trace.rows.upwards() if trace.rows and not trace.opaque else ():
        if rows.cut is Cut.UNSEEN:
            return False
        if rows.split:
            return True
        if rows.parent is None:
            return rows.at is not None and rows.at.op in (ops.READ, ops.UNPACK)
    return False


def _rescales(mark: Mark) -> bool:
    """Steps that change the number of columns make the model raise, and a fill may have nothing to fill."""
    if mark.touch is Touch.STEP:
        return bool(mark.step and estimators.step_with(mark.step, roles.SCALER))
    whole = mark.columns is None and not mark.at.ambient.get(FORWARD)
    if mark.touch is Touch.STATISTIC:
        return whole and mark.label in ("std", "max")
    return whole and mark.touch is Touch.RESCALED


def _has_counterpart(use: Use, fit: Use, mark: Mark) -> bool:
    """Any scaling that the evaluated rows had since the two sides parted may be the same one by hand."""
    shared = {each.at for each in fit.trace.marks} - {mark.at}
    if any(each.at is mark.at or (each.at not in shared and _rescales(each)) for each in use.trace.marks):
        return True
    earlier = set(ancestors(fit.features)) - {mark.step}
    own = ancestors_up_to(use.features, earlier)
    return any(value is mark.step or (value.op in _SCALING and value not in earlier) for value in own)
