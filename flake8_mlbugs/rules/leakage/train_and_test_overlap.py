from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LossComputed, MetricComputed
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import (
    Rows,
    Side,
    Use,
    drawn_from,
    evaluations,
    is_scored,
    overlapping_subsets,
    runs_by_place,
    shared_rows,
)
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import Data, ancestors
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB059", Level.ERROR, yields_to=["MLB051", "MLB055"])
def train_and_test_overlap(program: Program) -> Iterator[Report]:
    """The model is scored on rows that it was also trained on.

    It was fitted on all rows, the slices overlap, or the two sets come from separate random splits of the
    same rows. The score then partly measures memory. Two calls of Keras's `image_dataset_from_directory`
    are separate splits too, unless `seed`, `shuffle` and `validation_split` agree. A refit on all rows after
    the last score is not reported.

    ## Example
    ```python
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    model = RandomForestClassifier().fit(X, y)
    print(model.score(X_test, y_test))
    ```

    ## Fix
    ```python
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    X_train, X_test, y_train, y_test = train_test_split(X, y)
    model = RandomForestClassifier().fit(X_train, y_train)
    print(model.score(X_test, y_test))
    ```

    ## When to ignore
    When the score is only a check that the final model loads and runs.
    """
    for use, fit in program.shared(evaluations):
        if (
            not fit
            or fit.trace.held_out
            or not (use.at.layer or (fit.target and (use.target or is_scored(program, use))))
        ):
            continue
        how = shared_rows(program, use, fit)
        if (
            how
            and not _has_pseudo_labels(fit)
            and any(each(program, use, fit) for each in (_is_held_out, _is_the_other_end, _is_the_only_score))
        ):
            yield Report(
                fit.at,
                f"{name_of(fit.model or Data(), 'the model')} is trained on {use.trace.side_text} rows that "
                f"it is then scored on ({program.where(use.at)}), as {how}; train on rows that the score "
                "does not use",
                [(use.at, "it is scored here")],
                cause=fit.at,
            )
    for held_out, training, why in overlapping_subsets(program):
        yield Report(
            held_out,
            f"this validation subset shares files with the training subset ({program.where(training)}), as "
            f'{why}; take both from one call with subset="both"',
            [(training, "the training subset")],
        )


def _has_pseudo_labels(fit: Use) -> bool:
    """Rows that are learnt with a model's own predictions give away none of their labels."""
    return fit.target is not None and any(each.op == ops.PREDICT for each in ancestors(fit.target))


def _is_held_out(program: Program, use: Use, fit: Use) -> bool:
    """What a helper calls the rows that it picks says nothing, if it scores both sides."""
    cut = drawn_from(use.trace.rows).at if use.trace.rows else None
    if cut and any(map(cut.inside, use.at.invocations_apart_from(fit.at))):
        runs = program.shared(runs_by_place)[use.at.node]
        return use.trace.held_out and all(other and shared_rows(program, each, other) for each, other in runs)
    return use.trace.held_out


def _is_the_other_end(program: Program, use: Use, fit: Use) -> bool:
    """With no name to say so: the model learns from one end of the rows, and is scored on the other."""
    trained, scored = (drawn_from(each.trace.rows or Rows()) for each in (fit, use))
    if not scored.bounds or not trained.bounds or use.trace.called is Side.TRAINING:
        return False
    ends = sorted((trained.bounds, scored.bounds), key=lambda bounds: bool(bounds[0]))
    (start, stop), (later_start, later_stop) = ends
    if start or not stop or not later_start or (later_stop and later_stop <= stop):
        return False
    # Predictions that are cut before they are scored may have begun early to warm up.
    scores: list[MetricComputed | LossComputed] = [
        *program.events(MetricComputed),
        *program.events(LossComputed),
    ]
    return use.target is not None or any(each.prediction is use.result for each in scores)


def _is_the_only_score(program: Program, use: Use, fit: Use) -> bool:
    """Rows are kept back from training, yet the model is only ever run on another slice of those it knows."""
    trained, scored = (drawn_from(each.trace.rows or Rows()) for each in (fit, use))
    if not scored.bounds or not trained.bounds or trained.parent is not scored.parent or not use.target:
        return False
    runs = [each for each, other in program.shared(evaluations) if other is fit]
    return use.trace.called is not Side.TRAINING and all(each.trace.rows is use.trace.rows for each in runs)
