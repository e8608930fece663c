from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LossComputed, MetricComputed
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Cut, Rows, Side, Use, evaluations, scores_of, shuffle_key, spelling
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.values import ORDERINGS, Call, Data, constant
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.leakage._leaks import side_text


@rule("MLB059", Level.ERROR, yields_to=["MLB051", "MLB055"])
def train_and_test_overlap(program: Program) -> Iterator[Report]:
    """The model is scored on rows that it was also trained on.

    It was fitted on all rows, the slices overlap, or the two sets come from separate random splits of the
    same rows. The score then partly measures memory. A refit on all rows after the last score is not
    reported.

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
        if not fit or not fit.trace.rows or not use.trace.rows:
            continue
        trained, scored = _whole(fit.trace.rows), _whole(use.trace.rows)
        how = _overlap(trained, scored)
        if not how or fit.trace.held_out:
            continue
        if not use.trace.held_out and not _is_meant_as_hold_out(program, trained, scored, use):
            continue
        by_network = use.at.layer is not None
        if by_network or (fit.target and (use.target or use.result in program.shared(scores_of))):
            yield Report(
                fit.at,
                f"{name_of(fit.model or Data(), 'the model')} is trained on {side_text(use.trace)} rows that "
                f"it is then scored on ({program.where(use.at)}), as {how}; train on rows that the score "
                "does not use",
                [(use.at, "it is scored here")],
                cause=fit.at,
            )


def _is_meant_as_hold_out(program: Program, trained: Rows, scored: Rows, use: Use) -> bool:
    """With no name to say so: the model learns from one end of the rows, and is scored on the other."""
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


def _whole(rows: Rows) -> Rows:
    """The rows that batches are drawn from, or that were resampled."""
    while rows.parent and rows.at and rows.at.op in (ops.BATCH, ops.RESAMPLED):
        rows = rows.parent
    return rows


def _overlap(trained: Rows, scored: Rows) -> str | None:
    if trained is scored or (trained.split and trained.split is scored.split):
        return None
    path = scored.path_from(trained)
    if path and any(each.cut is Cut.SIDE or each.bounds for each in path):
        return "they were taken from its training rows"
    if trained.members and trained.covers(scored):
        return "they were joined to its training rows"
    shared = trained.shared_ancestor(scored)
    ones, others = (rows.path_from(shared) if shared else None for rows in (trained, scored))
    if not ones or not others:
        return None
    one, other = ones[0], others[0]
    if one.bounds and other.bounds:
        return "the two slices overlap" if len(ones) == 1 and _slices_overlap(one, other) else None
    if one.mask and other.mask:
        return (
            "the two conditions overlap" if len(ones) == 1 and _masks_overlap(one.mask, other.mask) else None
        )
    if _drawn_apart(one, other):
        return "the two sets come from separate draws of the same rows"
    return None


def _slices_overlap(one: Rows, other: Rows) -> bool:
    assert one.bounds and other.bounds
    ends = [end for end in (*one.bounds, *other.bounds) if end]
    if len({(type(end), end < 0) for end in ends}) != 1:
        return False
    far = float("inf")
    starts = [each.bounds[0] or -far for each in (one, other) if each.bounds]
    stops = [each.bounds[1] or far for each in (one, other) if each.bounds]
    return max(starts) < min(stops)


def _masks_overlap(one: Call, other: Call) -> bool:
    """Two thresholds on one column."""
    if not {one.op, other.op} <= ORDERINGS or spelling(one.first) != spelling(other.first):
        return False
    if (one.op in (ops.LT, ops.LE)) == (other.op in (ops.LT, ops.LE)):
        return True
    below, above = (one, other) if one.op in (ops.LT, ops.LE) else (other, one)
    if spelling(below.args[-1]) == spelling(above.args[-1]):
        return (below.op, above.op) == (ops.LE, ops.GE)
    top, bottom = constant(below.args[-1]), constant(above.args[-1])
    if isinstance(top, str) and isinstance(bottom, str):
        return top > bottom
    # Between two whole numbers that are neighbours there may be no value.
    return (
        isinstance(top, (int, float))
        and isinstance(bottom, (int, float))
        and top > bottom + isinstance(top, int)
    )


def _drawn_apart(one: Rows, other: Rows) -> bool:
    if one.split and other.split:
        first, second = one.split.at, other.split.at
        if first is second or not (one.split.shuffled and other.split.shuffled) or one.split.folds:
            return False
        if first.op != ops.TRAIN_TEST_SPLIT or second.op != ops.TRAIN_TEST_SPLIT:
            return False
        if shuffle_key(first) != shuffle_key(second):
            return True
        # One seed gives one order, whose first rows are held out.
        small, large = first.const("test_size"), second.const("test_size")
        return isinstance(small, float) and isinstance(large, float) and small < large
    return bool(one.at and other.at and one.at.op == other.at.op == Op(".sample"))
