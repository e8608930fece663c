"""Whether the rows that train a model and those that score it overlap."""

from __future__ import annotations

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    ORDERINGS,
)
from flake8_mlbugs.core.values.kinds import (
    constant,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import spelling
from flake8_mlbugs.queries.rows.row_sets import Cut, Rows
from flake8_mlbugs.queries.rows.sampling import shuffle_key
from flake8_mlbugs.queries.rows.uses import Use, unseen_split


def drawn_from(rows: Rows) -> Rows:
    """The rows that batches are drawn from, or that were resampled."""
    while rows.parent and rows.at and rows.at.op in (ops.BATCH, ops.RESAMPLED):
        rows = rows.parent
    return rows


def shared_rows(program: Program, use: Use, fit: Use) -> str | None:
    """Why some of the scored rows are training rows too. If unseen code dealt them out, that is a gap."""
    if not fit.trace.rows or not use.trace.rows or fit.trace.window != use.trace.window:
        return None
    if (cut := unseen_split(use, fit)) and cut.at and use.trace.held_out:
        program.hold_back(use.at, cut.at.unseen)
    trained, scored = drawn_from(fit.trace.rows), drawn_from(use.trace.rows)
    if trained is scored or (trained.split and trained.split is scored.split):
        return None
    path = scored.path_from(trained)
    if path and any(each.cut is Cut.SIDE or each.bounds for each in path):
        return "they were taken from its training rows"
    if trained.members and trained.covers(scored):
        return "they were joined to its training rows"
    ones, others = trained.parting_from(scored) or ([], [])
    if not ones:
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
