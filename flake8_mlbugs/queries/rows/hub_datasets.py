"""What the stages of Hugging Face's `datasets` do to rows."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import constant, exact_items
from flake8_mlbugs.domain import ops
from flake8_mlbugs.queries.rows import indexing
from flake8_mlbugs.queries.rows.operations import TRANSFERS, transfer, union
from flake8_mlbugs.queries.rows.row_sets import Cut, Rows, side_named
from flake8_mlbugs.queries.rows.trace import Trace

if TYPE_CHECKING:
    from flake8_mlbugs.queries.rows.tracer import Tracer

_SLICED_SPLIT = re.compile(r"(\w+)\[(-?\d+%?)?:(-?\d+%?)?\]")


def trace_of(tracer: Tracer, made: Call) -> Trace:
    """The rows of the data set that a call made."""
    stage = TRANSFERS.get(made.op)
    return stage(tracer, made) if stage else Trace(Rows(at=made), solid=True)


@transfer(ops.HUB_LOAD)
def _loaded(tracer: Tracer, call: Call) -> Trace:
    """Loading the same files again gives the same rows."""
    settings = tuple((k, indexing.spelling(v)) for k, v in sorted(call.keywords.items()) if k != "split")
    key = (call.name, *map(indexing.spelling, call.args[:4]), settings)
    return Trace(tracer.stored_rows.setdefault(key, Rows(at=call)), order=(), solid=True)


def _bound(text: str | None) -> float | None:
    return None if text is None else int(text[:-1]) / 100 if text.endswith("%") else int(text)


@transfer(ops.HUB_SPLIT)
def _split(tracer: Tracer, call: Call) -> Trace:
    """Splits share no rows. One that is written "train[:80%]" is a slice of "train"."""
    splits, name = call.args
    text, whole = constant(name), tracer.trace(splits).rows
    if whole is None or not splits.origin or splits.op != ops.HUB_LOAD:
        return Trace(Rows(at=call), solid=True)
    sliced = _SLICED_SPLIT.fullmatch(text) if isinstance(text, str) else None
    key = (whole, (sliced[1],) if sliced else indexing.spelling(name))
    rows = tracer.stored_rows.setdefault(key, Rows(at=splits.origin))
    if sliced:
        rows = rows.child(Cut.SLICE, text, call)
        rows.bounds = _bound(sliced[2]), _bound(sliced[3])
    # Data files come as "train" whatever they hold, and many data sets have no other split.
    side = side_named((text,)) if isinstance(text, str) and "train" not in text else None
    return Trace(rows, order=(), called=side, solid=True)


def _source(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    return whole._replace(rows=whole.rows or Rows(at=call), columns=None, tabular=False, solid=True)


transfer(ops.HUB_CONVERT)(_source)


@transfer(ops.HUB_MAP)
def _mapped(tracer: Tracer, call: Call) -> Trace:
    """What another function makes of the same rows is other data, as the last item of a sequence is."""
    whole, how = _source(tracer, call), call["function"]
    key = how.node if isinstance(how, Function) and "fn_kwargs" not in call.keywords else call
    closure = how.closure if isinstance(how, Function) else None
    return whole._replace(window=(*whole.window, (key, closure)))


@transfer(ops.HUB_REORDER)
def _reordered(tracer: Tracer, call: Call) -> Trace:
    whole, seed = _source(tracer, call), call["seed"]
    if whole.order is None or call.name == "sort":
        return whole._replace(order=None)
    is_seeded = seed is not None and constant(seed, 0) is not None
    return whole._replace(
        order=(*whole.order, ("seed", indexing.spelling(seed)) if seed and is_seeded else call)
    )


@transfer(ops.HUB_SUBSET)
def _subset(tracer: Tracer, call: Call) -> Trace:
    whole = _source(tracer, call)
    assert whole.rows
    return whole._replace(rows=whole.rows.child(Cut.FILTER, call, call))


@transfer(ops.HUB_SELECT)
def _selected(tracer: Tracer, call: Call) -> Trace:
    whole, count = _source(tracer, call), call.const("n")
    assert whole.rows
    if call.name == "select" and (indices := call["indices"]):
        return indexing.select_rows(tracer, whole, indices, call)
    rows = whole.rows.child(Cut.SLICE, call, call)
    if isinstance(count, int) and whole.order == ():
        rows.bounds = (None, count) if call.name == "take" else (count, None)
    return whole._replace(rows=rows)


@transfer(ops.HUB_JOIN)
def _joined(tracer: Tracer, call: Call) -> Trace:
    parts = [tracer.trace(each) for each in exact_items(call.first) or ()]
    if not parts or call.const("axis", 0) != 0 or len({each.window for each in parts}) > 1:
        return Trace(Rows(at=call), solid=True)
    return union(parts, call)._replace(window=parts[0].window)
