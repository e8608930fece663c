"""What splits, shuffles and samples do to rows."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import Tuple, constant, exact_items
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import RowsSplit
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.rows import indexing
from flake8_mlbugs.queries.rows.columns import Columns
from flake8_mlbugs.queries.rows.marks import Mark, Touch, merged
from flake8_mlbugs.queries.rows.operations import transfer, unseen
from flake8_mlbugs.queries.rows.row_sets import Cut, Rows
from flake8_mlbugs.queries.rows.trace import Trace

if TYPE_CHECKING:
    from flake8_mlbugs.queries.rows.tracer import Tracer


@transfer(ops.ARANGE)
def _positions(tracer: Tracer, call: Call) -> Trace:
    return Trace(Rows(at=call), order=(), solid=True)


@transfer(ops.SPLIT, Op("numpy.array_split"))
def _pieces(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    return whole._replace(solid=True) if call.const("axis", 0) == 0 else unseen(call, [whole])


@transfer(ops.ELEMENT, ops.CELL)
def _one(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    if whole.rows is None:
        return whole
    return whole._replace(rows=whole.rows.child(Cut.ONE, call, call), columns=None, grouped=False)


@transfer(ops.BATCH)
def _batch(tracer: Tracer, call: Call) -> Trace:
    sample, loader = tracer.inputs(call)[:2]
    rows = loader.rows.child(Cut.ONE, "batch", call) if loader.rows else None
    return Trace(
        rows, merged(loader.history, sample.history), called=loader.called, solid=True, window=loader.window
    )


@transfer(ops.PART)
def _part(tracer: Tracer, call: Call) -> Trace:
    source, token, side = call.args
    whole, made = tracer.trace(source), tracer.split_at(token.origin)
    if made is None:
        return Trace()
    order = whole.order
    if order is not None and made.shuffled is not False and not made.folds:
        order += (shuffle_key(made.at),)
    rows = (whole.rows or Rows()).side(made, constant(side) is True, call)
    return whole._replace(rows=rows, statistics=(), order=order, called=None, solid=True, grouped=False)


def shuffle_key(call: Call) -> Hashable:
    """Equal for calls that put rows in the same order."""
    seed = call.keywords.get("random_state") or call.keywords.get("seed")
    made = call.first.origin if call.is_method else None
    if made and made.name.endswith(("RandomState", "default_rng", "Random")) and not call.first.names:
        seed = made.inputs[0] if made.inputs else None
    return call if seed is None or constant(seed, 0) is None else ("seed", indexing.spelling(seed))


@transfer(ops.SHUFFLE)
def _shuffle(tracer: Tracer, call: Call) -> Trace:
    whole, made = tracer.trace(call.first), call.args[-1].origin or call
    if whole.rows is None:
        return Trace(Rows(at=call), order=(shuffle_key(made),), solid=True)
    return whole._replace(
        order=None if whole.order is None else (*whole.order, shuffle_key(made)), solid=True
    )


@transfer(Op("torch.randperm"))
def _permutation(tracer: Tracer, call: Call) -> Trace:
    return Trace(Rows(at=call), order=(call,), solid=True)


@transfer(Op(".sample"))
def _sample(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    if whole.rows is None or not (whole.tabular or "frac" in call.keywords):
        return Trace()
    whole = whole._replace(
        tabular=True, solid=True, order=None if whole.order is None else (*whole.order, shuffle_key(call))
    )
    if call.const("replace", False) is True:
        whole = whole.marked(Mark(Touch.COPIED, call, "sampling with replacement"))
    elif call.const("frac") == 1:
        return whole
    assert whole.rows
    rows = whole.rows.child(Cut.SLICE, (shuffle_key(call), call.const("frac"), call.const("n")), call)
    rows.shuffled = True
    return whole._replace(rows=rows)


@transfer(ops.RESAMPLED)
def _resampled(tracer: Tracer, call: Call) -> Trace:
    whole, made = tracer.trace(call.first), tracer.resampling_at(call.args[-1].origin)
    if made is None or whole.rows is None:
        return Trace()
    whole = whole._replace(rows=whole.rows.child(Cut.FILTER, made, call), order=None, solid=True)
    return whole.marked(Mark(Touch.COPIED, made.at, made.label)) if made.adds_rows else whole


@transfer(Op(".head"), Op(".tail"), Op(".query"))
def _some_rows(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    cut = Cut.FILTER if call.op == Op(".query") else Cut.SLICE
    return whole._replace(rows=whole.rows.child(cut, call, call)) if whole.rows else whole


@transfer(Op(".sort_values"), Op(".sort_index"), Op(".reindex"), ops.REORDER)
def _sorted(tracer: Tracer, call: Call) -> Trace:
    return tracer.trace(call.first)._replace(order=None)


@transfer(ops.REPEAT, Op("numpy.random.choice"), Op(".choice"))
def _repeated(tracer: Tracer, call: Call) -> Trace:
    result = unseen(call, tracer.inputs(call))
    draws = call.op.endswith("choice")
    if call.const("replace") is True if draws else call.const("axis") == 0 and not _is_broadcast(call):
        return result.marked(
            Mark(Touch.REDRAWN if draws else Touch.COPIED, call, "the repetition of some rows")
        )
    return result


@transfer(ops.REARRANGE)
def _rearranged(tracer: Tracer, call: Call) -> Trace:
    """`"(row copy) x -> row copy x"` gathers the copies of a row again, so no split parts them."""
    made = call.first.origin
    if made and made.op == ops.REPEAT and (count := made["repeats"]):
        groups = re.match(r"\s*\((\w+) (\w+)\).*->\s*\1 ", str(call.const("pattern")))
        size = call.keywords.get(groups[2]) if groups else None
        if size and constant(size, size) == constant(count, count):
            return unseen(call, tracer.inputs(made))
    found = unseen(call, tracer.inputs(call))
    return found._replace(columns=Columns(call.result)) if found.rows and call.result else found


@transfer(ops.TILE)
def _tiled(tracer: Tracer, call: Call) -> Trace:
    """`tile(X[y == 1], (3, 1))` repeats the rows of one class."""
    whole, counts = tracer.trace(call.first), exact_items(call["dims"])
    if (
        whole.rows
        and whole.rows.mask
        and counts
        and counts[1:]
        and all(constant(each) == 1 for each in counts[1:])
    ):
        return whole.marked(Mark(Touch.COPIED, call, "the repetition of some rows"))
    return unseen(call, tracer.inputs(call))


def _is_broadcast(repeat: Call) -> bool:
    """One row, or one copy for each row of other data, makes a block of columns and no new examples."""
    shape, count = repeat.first.shape, repeat["repeats"]
    if shape and shape.rank and shape.axes[0].size == 1:
        return True
    return count is not None and (
        hasattr(count, "axis")
        or unwrapped(count, frozenset({ops.GETITEM, ops.UNPACK})).op in (ops.LEN, ops.SHAPE)
    )


@transfer(ops.UNPACK)
def _unpacked(tracer: Tracer, call: Call) -> Trace:
    if (made := tracer.split_at(call.first.origin)) and made.label == "random_split":
        return _random_subset(tracer.trace(made.sources[0]), made, call)
    if any(type(each) is Tuple and each.exact for each in call.first.options()):
        # Its items are different things, not parts of the same rows, and nothing tells which one this is.
        return Trace(Rows(at=call))
    whole = tracer.trace(call.first)
    if whole.rows is None or not whole.solid:
        return Trace(Rows(at=call), statistics=whole.statistics, order=(), called=whole.called)
    if whole.rows.cut is Cut.ONE:
        return whole
    rows = whole.rows.child(Cut.SLICE, call, call)
    rows.shuffled = bool(whole.order) and call.first.op in (ops.SPLIT, Op("numpy.array_split"))
    return whole._replace(rows=rows, order=None, columns=None)


def _random_subset(whole: Trace, made: RowsSplit, call: Call) -> Trace:
    """The first subset is the training side, and the others share the held-out side."""
    place = constant(call.args[1])
    rows = (whole.rows or Rows()).side(made, place != 0, call)
    return Trace(rows.child(Cut.SLICE, place, call) if place else rows, whole.history, solid=True)
