from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import StepFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import transform_only
from flake8_mlbugs.queries.paths import compatible, is_fallback
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import (
    Mark,
    Side,
    Touch,
    Tracer,
    Use,
    destinations,
    estimators,
    evaluations,
    have_the_same_rows,
    is_in_a_check,
    is_one_record,
    is_only_plotted,
    is_scored,
    learns,
    only_held_out,
    origin_of_rows,
)
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import Call, Tuple, Value, ancestors, applied_to
from flake8_mlbugs.rules.base import Extent, Report, rule

_DISTINCT = frozenset({Op("numpy.unique"), Op(".unique")})
_EXTREMES = frozenset({"min", "max", "amin", "amax", "ptp", "quantile", "percentile"})


@rule(
    "MLB051", Level.ERROR, yields_to=["MLB050", "MLB053", "MLB058", "MLB082"], default_up_to=Extent.ELSEWHERE
)
def fit_on_test_rows(program: Program) -> Iterator[Report]:
    """A step or model is fitted on test or validation rows.

    A step that is fitted again gives the test rows another scale, vocabulary or fill value than the model
    was trained with. The same holds for a hand-written mean or median of the test rows. A model that is
    fitted on the rows that score it only shows that it can memorise them. A scaler or encoder that is
    fitted on the single record that a service predicts on turns every record into the same numbers.

    Calibration, a second-stage model and a final refit on all rows are not reported, nor is a fit that
    only runs while no fitted step is at hand.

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
    Hand-written extremes are in preview, as are other statistics that the file's own run does not show.
    So is a model's fit on its scored rows, if that lies in another file.
    """
    uses = program.shared(destinations)
    second_stage = _second_stage_steps(uses)
    for use, mark in (
        *_refits(program, uses),
        *_renumbered_labels(program),
        *_refits_with_no_model(program, uses),
    ):
        if _may_be_fitted_already(program, use, mark) or _may_only_transform(program, use, mark):
            continue
        if mark.source and mark.at not in second_stage and not _renumbers_classes(program, mark):
            side = mark.source.side_text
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
            trail = origin_of_rows(mark.source, mark.at)
            trail += [(use.at, "the result reaches a model here")] if use.model else []
            fix = transform_only(program, mark.at, mark.step)
            yield Report(mark.at, message, trail, fix, cause=mark.at, default_up_to=_proved_extent(mark))
    yield from _models_fitted_on_test_rows(program, uses)
    yield from _steps_fitted_on_one_record(program, uses)


def _proved_extent(mark: Mark) -> Extent:
    """A hand-written statistic has many uses besides preparing rows, and extremes have the most."""
    if mark.touch is not Touch.STATISTIC:
        return Extent.ELSEWHERE
    return Extent.NONE if mark.label in _EXTREMES else Extent.SCRIPT


def _may_be_fitted_already(program: Program, use: Use, mark: Mark) -> bool:
    """The fit is for the case that no fitted step is at hand, and nothing shows that none is."""
    made = mark.step.arguments if mark.step else None
    is_first = all(
        each.step is not mark.step or each.at.born >= mark.at.born for each in program.events(StepFitted)
    )
    is_fresh = made and is_first and made.entry is mark.at.entry and len(made.guards) < len(mark.at.guards)
    return not is_fresh and is_fallback(mark.at, use.at if use.model else None)


def _may_only_transform(program: Program, use: Use, mark: Mark) -> bool:
    """A helper fits on one branch and only transforms on another, and nothing says which these rows take."""
    if mark.touch is not Touch.STEP or not mark.at.invocations:
        return False
    helper = mark.at.invocations[0]
    fits = program.events(StepFitted, helper)
    return any(
        each.name == "transform"
        and not compatible(each.guards, mark.at.guards)
        and (not use.model or compatible(each.guards, use.at.guards))
        and not any(each.first is fit.step and compatible(each.guards, fit.at.guards) for fit in fits)
        for each in program.calls_in(helper, ops.TRANSFORM)
    )


def _renumbers_classes(program: Program, mark: Mark) -> bool:
    """The least and greatest of values that are counted as classes are the same on both sides."""
    distinct = applied_to(program, mark.at.first, *_DISTINCT) if mark.label in ("min", "max") else ()
    return any(applied_to(program, each.result, ops.LEN) for each in distinct)


def _second_stage_steps(uses: list[Use]) -> set[Call]:
    """In stacking, a second model is trained on rows that the first stage held out."""
    return {
        mark.at
        for use in uses
        if use.trains and use.model and use.trace.rows
        for mark in use.trace.marks
        if mark.source and mark.source.rows and mark.source.rows.covers(use.trace.rows)
    }


def _refits(program: Program, uses: list[Use]) -> Iterator[tuple[Use, Mark]]:
    for use in uses:
        for mark in use.trace.marks:
            encodes = mark.step and estimators.step_with(mark.step, roles.ENCODER)
            if not only_held_out(mark.source):
                continue
            if (
                _prepares_a_set(program, use, mark)
                if mark.touch is Touch.STATISTIC
                else learns(mark) or encodes
            ):
                yield use, mark


def _prepares_a_set(program: Program, use: Use, mark: Mark) -> bool:
    """As opposed to one picture or signal that is scaled by itself, or rows that are disturbed on purpose."""
    if any(each.function.name == "__getitem__" for each in mark.at.invocations):
        return False
    if _is_pooled(use, mark):
        return False
    if not use.trace.held_out and use.trace.called is not Side.TRAINING:
        # `valid_scores = scores[mask]` gives the statistic for rows that are of neither side.
        return False
    uses = [each for each in program.shared(destinations) if each.at.entry is use.at.entry]
    if any(each.trains and each.trace.touched(Touch.STATISTIC) for each in uses):
        return True
    if use.model and any(
        each.model is use.model and each.trace.rows is use.trace.rows and not each.trace.history
        for each in uses
    ):
        return False
    is_by_column = bool(mark.at["axis"] or mark.at["dim"]) or _is_a_column(mark.at.first)
    return (
        is_by_column
        or any(each.trains for each in uses)
        or any(map(roles.is_table, ancestors(mark.at.first)))
    )


def _is_pooled(use: Use, mark: Mark) -> bool:
    """`min(a.min(), b.min())` is one statistic of both tables."""
    alike = {each.at.result for each in use.trace.touched(Touch.STATISTIC) if each.label == mark.label}
    calls = (each.origin for each in ancestors(use.features) if each.origin) if len(alike) > 1 else ()
    return any(mark.at.result in each.args and len(alike.intersection(each.args)) > 1 for each in calls)


def _is_a_column(value: Value) -> bool:
    """With three indices it is a picture's channel."""
    picked = value.origin if value.op == ops.GETITEM else None
    return picked is not None and not any(
        isinstance(each, Tuple) and each.items[2:] for each in picked.args[1:]
    )


def _renumbered_labels(program: Program) -> Iterator[tuple[Use, Mark]]:
    """A class that the test rows lack shifts the numbers of all later ones. A stratified split has all."""
    trace = program.shared(Tracer).trace
    for use, fit in program.shared(evaluations):
        for mark in trace(use.target).touched(Touch.STEP) if fit and use.target else ():
            sides = mark.source.rows.sides if mark.source and mark.source.rows else ()
            is_stratified = any(each.split and each.split.at.const("stratify") is not None for each in sides)
            encodes = mark.step and roles.ENCODER in mark.step.types and not _has_fixed_codes(mark.step)
            if encodes and only_held_out(mark.source) and not is_stratified:
                yield use, mark


def _has_fixed_codes(step: Value) -> bool:
    made = step.arguments
    return bool(made and any(made[name] for name in ("categories", "classes", "vocabulary", "mapping")))


def _steps_fitted_on_one_record(program: Program, uses: list[Use]) -> Iterator[Report]:
    fits = {each.at: each for each in program.events(StepFitted) if is_one_record(each.features)}
    for use in (each for each in uses if fits and each.model and not each.trains):
        for mark in use.trace.marks:
            fit = fits.get(mark.at)
            if fit and fit.at.name == "fit_transform" and not _has_fixed_codes(fit.step):
                if learns(mark) or roles.ENCODER in fit.step.types:
                    yield Report(
                        mark.at,
                        f"{mark.label} is fitted on the one row that is predicted, so every input gives the "
                        "same features; load the step that was fitted for training, and only transform",
                        [(use.at, "the result reaches a model here")],
                        cause=mark.at,
                    )


def _refits_with_no_model(program: Program, uses: list[Use]) -> Iterator[tuple[Use, Mark]]:
    """The same step on the training rows shows what the result is for."""
    fits, trace = program.events(StepFitted), program.shared(Tracer).trace
    evaluating = {use.at.entry for use in uses if use.model and not use.trains}
    steps = {
        call.first for call in program.calls(ops.TRANSFORM) if trace(call.args[1]).called is Side.TRAINING
    }
    labels = {fit.label for fit in fits if not trace(fit.features).held_out}
    for fit in (each for each in fits if only_held_out(trace(each.features))):
        mark = Mark(Touch.STEP, fit.at, fit.label, trace(fit.features), fit.step)
        alike = fit.step in steps or (fit.label in labels and fit.at.entry not in evaluating)
        is_a_picture = fit.label == "TSNE" or is_only_plotted(program, fit.at.result)
        if alike and learns(mark) and fit.at.name != "partial_fit" and not is_a_picture:
            yield Use(fit.at, None, fit.features, trace(fit.features), False), mark


def _models_fitted_on_test_rows(program: Program, uses: list[Use]) -> Iterator[Report]:
    for use, fit in program.shared(evaluations):
        if not fit or not fit.model or not have_the_same_rows(use, fit) or not fit.target:
            continue
        if not use.trace.held_out or is_in_a_check(use.at):
            continue
        if roles.CALIBRATOR in fit.model.types or not is_scored(program, use):
            continue
        earlier = [
            each for each in uses if each.trains and each.model is fit.model and each.at.born < fit.at.born
        ]
        if fit.trace.held_out and (earlier or fit.trace.called is not Side.VALIDATION):
            yield Report(
                fit.at,
                f"{name_of(fit.model, 'the model')} is fitted on the {fit.trace.side_text} rows that it is "
                f"scored on ({program.where(use.at)}), so the score measures memory; fit it on the training "
                "rows",
                [*origin_of_rows(fit.trace, fit.at), (use.at, "the same rows are scored here")],
                default_up_to=Extent.PROJECT,
            )
