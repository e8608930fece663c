from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import StepFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import transform_only
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import (
    Mark,
    Side,
    Touch,
    Tracer,
    Use,
    estimators,
    evaluations,
    have_the_same_rows,
    scores_of,
)
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.leakage._leaks import destinations, is_in_a_check, learns, only_held_out, side_text

_DISTINCT = frozenset({Op("numpy.unique"), Op(".unique")})


@rule("MLB051", Level.ERROR, yields_to=["MLB050", "MLB053", "MLB058", "MLB082"])
def fit_on_test_rows(program: Program) -> Iterator[Report]:
    """A step or model is fitted on test or validation rows.

    A step that is fitted again gives the test rows another scale, vocabulary or fill value than the model
    was trained with. The same holds for a hand-written mean or median of the test rows. A model that is
    fitted on the rows that score it only shows that it can memorise them.

    Calibration, a second-stage model and a final refit on all rows are not reported.

    ## Example
    ```python
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    scaler = StandardScaler()
    model = Ridge().fit(scaler.fit_transform(X_train), y_train)
    print(model.score(scaler.fit_transform(X_test), y_test))
    ```

    ## Fix
    ```python
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import train_test_split
    from sklearn.preprocessing import StandardScaler

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    scaler = StandardScaler()
    model = Ridge().fit(scaler.fit_transform(X_train), y_train)
    print(model.score(scaler.transform(X_test), y_test))
    ```

    ## When to ignore
    When each data set is normalised by itself on purpose, to adapt to another site or instrument.
    """
    uses = program.shared(destinations)
    if not uses and not program.events(StepFitted):
        return
    for use, mark in _refits(program, uses):
        if mark.source and only_held_out(mark.source) and not _feeds_a_second_stage(mark, uses):
            if _renumbers_classes(program, mark):
                continue
            side = side_text(mark.source)
            if mark.touch is Touch.STATISTIC:
                message = (
                    f"the {mark.label} is taken from the {side} rows themselves, so they are prepared "
                    f"differently from the training rows; use the {mark.label} of the training rows"
                )
            else:
                message = (
                    f"{mark.label} is fitted on {side} rows, so they are transformed differently from the "
                    "training rows; fit it on the training rows and only transform these"
                )
            trail = [(use.at, "the result reaches a model here")] if use.model else []
            yield Report(mark.at, message, trail, transform_only(program, mark.at, mark.step), cause=mark.at)
    yield from _models_fitted_on_test_rows(program, uses)


def _renumbers_classes(program: Program, mark: Mark) -> bool:
    """The least and greatest of values that are counted as classes are the same on both sides."""
    return mark.label in ("min", "max") and any(
        call.first.op in _DISTINCT and call.first.origin and call.first.origin.first is mark.at.first
        for call in program.calls(ops.LEN)
    )


def _feeds_a_second_stage(mark: Mark, uses: list[Use]) -> bool:
    """In stacking, a second model is trained on rows that the first stage held out."""
    return any(
        each.at is mark.at and each.source and each.source.rows and each.source.rows.covers(use.trace.rows)
        for use in uses
        if use.trains and use.model and use.trace.rows
        for each in use.trace.marks
    )


def _refits(program: Program, uses: list[Use]) -> Iterator[tuple[Use, Mark]]:
    for use in uses:
        for mark in use.trace.marks:
            if not only_held_out(mark.source):
                continue
            encodes = mark.step and estimators.step_with(mark.step, roles.ENCODER)
            if mark.touch is Touch.STATISTIC or learns(mark) or encodes:
                yield use, mark
    yield from _refits_with_no_model(program, uses)


def _refits_with_no_model(program: Program, uses: list[Use]) -> Iterator[tuple[Use, Mark]]:
    """The same step on the training rows shows what the result is for."""
    if not (fits := program.events(StepFitted)):
        return
    trace = program.shared(Tracer).trace
    if not any(trace(fit.features).held_out for fit in fits):
        return
    evaluating = {use.at.entry for use in uses if use.model and not use.trains}
    on_training_rows = [fit for fit in fits if not trace(fit.features).held_out]
    steps = {
        call.first for call in program.calls(ops.TRANSFORM) if trace(call.args[1]).called is Side.TRAINING
    }
    labels = {fit.label for fit in on_training_rows}
    for fit in fits:
        mark = Mark(Touch.STEP, fit.at, fit.label, trace(fit.features), fit.step)
        alike = fit.step in steps or (fit.label in labels and fit.at.entry not in evaluating)
        if alike and learns(mark) and fit.at.name != "partial_fit" and fit.label != "TSNE":
            yield Use(fit.at, None, fit.features, trace(fit.features), False), mark


def _models_fitted_on_test_rows(program: Program, uses: list[Use]) -> Iterator[Report]:
    for use, fit in program.shared(evaluations):
        if not fit or not fit.model or not have_the_same_rows(use, fit) or not fit.target:
            continue
        if not use.trace.held_out or is_in_a_check(use.at):
            continue
        if roles.CALIBRATOR in fit.model.types or use.result not in program.shared(scores_of):
            continue
        earlier = [
            each for each in uses if each.trains and each.model is fit.model and each.at.born < fit.at.born
        ]
        if fit.trace.held_out and (earlier or fit.trace.called is not Side.VALIDATION):
            yield Report(
                fit.at,
                f"{name_of(fit.model, 'the model')} is fitted on the {side_text(fit.trace)} rows that it is "
                f"scored on ({program.where(use.at)}), so the score measures memory; fit it on the training "
                "rows",
                [(use.at, "the same rows are scored here")],
            )
