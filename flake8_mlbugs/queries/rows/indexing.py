"""What reading and writing items does to rows and columns."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.graph import COMPARISONS, ancestors, unwrapped
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Attribute,
    Const,
    Tuple,
    Value,
    constant,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.rows.columns import UNNAMED, names_in, names_left_out, spelled
from flake8_mlbugs.queries.rows.marks import Mark, Touch, merged, placed, unpacked
from flake8_mlbugs.queries.rows.row_sets import Cut, Rows, side_named, sides_in
from flake8_mlbugs.queries.rows.trace import Trace

if TYPE_CHECKING:
    from flake8_mlbugs.queries.rows.tracer import Tracer

INDEXERS = frozenset({"loc", "iloc", "ix", "at", "iat"})
MASKS = frozenset(
    COMPARISONS
    | {ops.INVERT, ops.BITAND, ops.BITOR, Op(".isin"), Op(".between"), Op(".contains")}
    | {
        Op(".isna"),
        Op(".isnull"),
        Op(".notna"),
        Op(".notnull"),
        Op(".duplicated"),
        Op("numpy.isnan"),
        Op("pandas.isnull"),
        Op("pandas.notnull"),
    }
)
_TRUTHS = frozenset(
    {
        *(ops.IN, ops.NOT_IN),
        *map(Op, split("numpy.{isin,in1d,isfinite,logical_and,logical_or,logical_not}")),
        *map(Op, split(".{startswith,endswith,match,fullmatch,eq,ne,lt,le,gt,ge}")),
    }
)
_PRESENT = frozenset(map(Op, split("{,pandas}.{notna,notnull} numpy.isfinite")))
_CONTAINERS = frozenset({ops.TENSOR, ops.CAST, ops.COPY, ops.TOLIST, ops.TO, ops.RESHAPE, Op(".to_numpy")})
_COLUMN_WORDS = frozenset({"col", "cols", "column", "columns", "feature", "features", "feat", "feats"})
_ROUNDINGS = frozenset({ops.ITEM, ops.ROUND, ops.FLOOR, ops.CEIL, Op("math.floor"), Op("math.ceil")})
_PURE = (
    MASKS
    | _ROUNDINGS
    | {ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.FLOORDIV, ops.NEG, ops.LEN, ops.SLICE, ops.GETITEM}
)
_MAX_KEY_DEPTH = 5
"""Deeper parts of an expression are compared by identity, so they are never taken for the same."""
_ONE = Const(1)


def spelling(value: Value, depth: int = 0) -> Hashable:
    """A key that is equal for two evaluations of one expression."""
    if isinstance(value, Const):
        return (value.value,)
    if value.origin and value.op in _PURE and depth < _MAX_KEY_DEPTH:
        return value.op, *(spelling(each, depth + 1) for each in value.origin.args)
    if depth < _MAX_KEY_DEPTH and (items := exact_items(value)):
        return tuple(spelling(each, depth + 1) for each in items)
    return value


def is_everything(index: Value) -> bool:
    if index.origin and index.op == ops.SLICE:
        return all(constant(bound, 0) is None for bound in index.origin.args)
    return constant(index, 0) in (None, ...)


def _axes(index: Value) -> tuple[Value, ...]:
    """The parts of `[rows, columns]`. A list is one index."""
    return index.items if isinstance(index, Tuple) and index.source is None else ()


def _names_columns(index: Value) -> bool:
    sequence = sequence_of(index)
    if any(isinstance(constant(each), str) for each in (sequence.flattened() if sequence else (index,))):
        return True
    source = unwrapped(index, frozenset({ops.ELEMENT, ops.GETITEM, ops.TOLIST}))
    if isinstance(source, Attribute) and source is not index and hints.named(source, ("target",)):
        return True  # `data[config.target[0]]`
    return hints.named(index, _COLUMN_WORDS) or (isinstance(source, Attribute) and source.name == "columns")


def read_item(tracer: Tracer, call: Call) -> Trace:
    owner, index = call.args
    by_rows = isinstance(owner, Attribute) and owner.name in INDEXERS
    whole = tracer.trace(owner)
    if whole.rows is None:
        return whole
    if axes := _axes(index):
        taken = select_rows(tracer, whole, axes[0], call)
        for each in axes[1:]:
            taken = _select_columns(tracer, taken, each)
        picks = [(n, spelling(each)) for n, each in enumerate(axes) if n and not is_everything(each)]
        return taken if whole.tabular else taken._replace(window=(*whole.window, *picks))
    key = constant(index)
    if by_rows or index.op == ops.SLICE or _holds_truths(index):
        return select_rows(tracer, whole, index, call)
    if whole.tabular and _is_a_column_of(whole, tracer.trace(index)):
        return whole._replace(rows=whole.rows.child(Cut.FILTER, spelling(index), call))
    if isinstance(key, str) and not whole.tabular and sides_in(key):
        return _unseen(whole, key, call)
    if whole.tabular and not _names_columns(index) and _may_be_a_mask(index, owner):
        rows = whole.rows.child(Cut.FILTER, index, call)
        return _select_columns(tracer, whole, index)._replace(rows=rows)
    if _names_columns(index) or (whole.tabular and not _picks_rows(tracer, index)):
        return _select_columns(tracer, whole, index)
    return select_rows(tracer, whole, index, call)


def _may_be_a_mask(index: Value, table: Value) -> bool:
    """A function, what unseen code makes of the table, or something worked out for each row."""
    made = index.origin
    if made is None:
        return isinstance(index, Function)
    by_row = made.op == ops.APPLIED or made.const("axis") in (1, "columns")
    return by_row or (made.unseen is not None and table in made.inputs)


def _is_a_column_of(table: Trace, index: Trace) -> bool:
    """`df[df.is_holdout]`."""
    return index.rows is table.rows and index.tabular and bool(index.columns and index.columns.single)


def _picks_rows(tracer: Tracer, index: Value) -> bool:
    """Whether an index of a table, which would else name columns, stands for rows."""
    rows = tracer.trace(index).rows
    if isinstance(constant(index), int) or (rows and rows.cut in (Cut.SIDE, Cut.SLICE)):
        return True
    return hints.named(index, ("mask", "msk")) or side_named(index.names) is not None


def _unseen(whole: Trace, key: Hashable, call: Call) -> Trace:
    assert whole.rows
    return Trace(whole.rows.child(Cut.UNSEEN, key, call), whole.history, called=whole.called, solid=True)


def _select_columns(tracer: Tracer, whole: Trace, index: Value) -> Trace:
    if is_everything(index):
        return whole
    if (left_out := names_left_out(index)) is not None:
        return whole.drop(left_out)
    whole = whole.marked(*(mark for mark in tracer.trace(index).statistics if mark.touch is Touch.SELECTED))
    if index.origin and index.op == ops.SLICE:
        start, stop, step = (constant(bound, "") for bound in index.origin.args)
        columns = whole.columns
        known = isinstance(start, int | None) and isinstance(stop, int | None) and step is None
        if columns and columns.is_whole and known:
            span = start if isinstance(start, int) else 0, stop if isinstance(stop, int) else None
            return whole.some_columns()._replace(columns=columns._replace(span=span))
        return whole.some_columns()
    return whole.select(names_in(index))


def select_rows(tracer: Tracer, whole: Trace, index: Value, call: Call) -> Trace:
    """The rows that an index picks."""
    if whole.rows is None or is_everything(index):
        return whole
    whole = whole._replace(solid=True)
    assert whole.rows
    key = spelling(index)
    if index.origin and index.op == ops.SLICE:
        return _sliced(whole, index.origin.args, key, call)
    counted = unwrapped(index, frozenset({Op("builtins.list")})).origin
    if counted and counted.op in (Op("builtins.range"), ops.ARANGE) and len(counted.args) in (1, 2):
        ends = [NONE, *counted.args][-2:]
        if all(_position(each) is not None for each in counted.args):
            return _sliced(whole, [*ends, NONE], tuple(map(spelling, ends)), call)._replace(
                called=side_named(index.names) or whole.called
            )
    called = (None if _tests_validity(index) else side_named(index.names)) or whole.called
    if index.op in MASKS:
        masked = whole.rows.child(Cut.FILTER, key, call)
        masked.mask = index.origin
        return whole._replace(rows=masked, called=called)
    if _holds_truths(index):
        return whole._replace(rows=whole.rows.child(Cut.FILTER, key, call), called=called)
    if isinstance(index, Const) or index.op == ops.COUNTER or "builtins.int" in index.types:
        return whole._replace(rows=whole.rows.child(Cut.ONE, key, call), columns=None)
    positions = tracer.trace(index)
    whole = whole.marked(*(replace(each, touch=Touch.COPIED) for each in positions.touched(Touch.REDRAWN)))
    assert whole.rows
    rows = _follow(whole.rows, positions.rows, call) if positions.rows else None
    if rows is None and not positions.order:
        return whole._replace(rows=whole.rows.child(Cut.SLICE, key, call), order=None, called=called)
    order = None if whole.order is None or positions.order is None else whole.order + positions.order
    if rows is None:
        return whole._replace(order=order)
    return whole._replace(rows=rows, order=order, called=positions.called or (None if rows.split else called))


def _tests_validity(mask: Value) -> bool:
    """`valid = size > 0` picks the usable rows, and not those for validation."""
    if mask.origin and mask.op == ops.GT:
        return constant(mask.origin.args[-1]) == 0
    return mask.op in _PRESENT or any(name.startswith("is_valid") for name in mask.names)


def _holds_truths(index: Value) -> bool:
    """A mask in another container, or made row by row. It has the rows that it tests, not those it picks."""

    def parts(value: Value) -> Sequence[Value]:
        if sequence := sequence_of(value):
            return list(sequence.flattened())
        if isinstance(value, Attribute):
            return [value.owner] if value.name == "values" else []
        return value.origin.args[:1] if value.origin and value.op in _CONTAINERS else []

    return any(each.op in MASKS or each.op in _TRUTHS for each in ancestors(index, parts))


def _follow(rows: Rows, positions: Rows, call: Call) -> Rows | None:
    """Cut `rows` as the positions were cut; None if they were not."""
    path = positions.path_from(rows)
    if path:
        return positions
    cuts = [each for each in positions.upwards() if each.parent][::-1] if path is None else []
    if not any(each.cut in (Cut.SIDE, Cut.SLICE) for each in cuts):
        return None
    for each in cuts:
        if each.split:
            rows = rows.side(each.split, each.held_out, call)
        else:
            rows = rows.child(each.cut, each, call)
            rows.shuffled, rows.bounds = each.shuffled, each.bounds
    return rows


def _sliced(whole: Trace, bounds: list[Value], key: Hashable, call: Call) -> Trace:
    assert whole.rows
    start, stop, step = bounds
    if any(_moves(each) for each in (start, stop)) or is_sample_number(start, call):
        taken = whole._replace(rows=whole.rows.child(Cut.ONE, key, call), columns=None)
        return taken.marked(Mark(Touch.NEIGHBOURS, call, "windows")) if _slides(start, stop, call) else taken
    if constant(start, 0) is None and constant(stop, 0) is None:
        return whole._replace(order=None) if constant(step) == -1 else _unseen(whole, key, call)
    rows = whole.rows.child(Cut.SLICE, (key, whole.order), call)
    rows.shuffled = bool(whole.order)
    ends = _position(start), _position(stop)
    if constant(step, 0) is None and all(
        end is not None or constant(bound, 0) is None for end, bound in zip(ends, (start, stop), strict=True)
    ):
        rows.bounds = ends
    return whole._replace(rows=rows)


def _moves(bound: Value) -> bool:
    if bound.origin and bound.op in (ops.ADD, ops.SUB, ops.MUL):
        return any(
            unwrapped(each, frozenset({ops.ADD, ops.SUB, ops.MUL})).op == ops.COUNTER
            for each in bound.origin.args
        )
    return bound.op == ops.COUNTER


def _slides(start: Value, stop: Value, call: Call) -> bool:
    """`[i : i + width]` or `[i - width : i]`, where `i` goes up by less than the width."""
    for counter, other, op in ((start, stop, ops.ADD), (stop, start, ops.SUB)):
        if other.origin and other.op == op and counter in other.origin.args:
            width = other.origin.args[other.origin.first is counter]
            if is_sample_number(counter, call):
                return overlap(width, _ONE)
            if counter.origin and counter.op == ops.COUNTER and (steps := counter.origin.first.origin):
                return overlap(width, steps.args[2] if steps.args[2:] else _ONE)
    return False


def overlap(width: Value, stride: Value) -> bool:
    """Whether windows of this width share rows with their neighbours."""
    size, step = constant(width), constant(stride)
    if isinstance(size, int) and isinstance(step, int):
        return 0 < step < size
    is_part_of_it = stride.origin is not None and stride.op == ops.FLOORDIV and stride.origin.first is width
    return step == 1 or is_part_of_it


def is_sample_number(value: Value, at: Call) -> bool:
    """Whether it is the index that a dataset's `__getitem__` was asked for."""
    method = at.invocations[0] if at.invocations else None
    return method is not None and method.function.name == "__getitem__" and value in method.arguments.values()


def _position(bound: Value) -> float | None:
    """A row count, or as a float the share in `int(0.8 * n)`."""
    number = constant(bound)
    if isinstance(number, int):
        return number
    product = unwrapped(bound, _ROUNDINGS)
    factors = map(constant, product.origin.args if product.origin and product.op == ops.MUL else ())
    return next((each for each in factors if isinstance(each, float) and 0 < each < 1), None)


def write_item(tracer: Tracer, call: Call) -> Trace:
    owner, index, value = call.args
    whole, given = tracer.trace(owner), tracer.trace(value)
    if (
        whole.rows
        and given.tabular
        and isinstance(constant(index), str)
        and not sides_in(str(constant(index)))
    ):
        whole = whole._replace(tabular=True, solid=True)
    axes = _axes(index)
    partly, key = bool(axes) or call.name in INDEXERS, axes[-1] if axes else index
    fills = (partly and not is_everything(axes[0] if axes else index)) or key.op in MASKS or not whole.tabular
    # A column that holds one number throughout tells a model nothing.
    marks = merged(given.history, applied(given, fills=fills) if fills or given.rows else ())
    if partly and axes and axes[0].op in MASKS and key is not axes[0]:
        # `df.loc[df.age > 60, "band"] = 3` makes one column from another.
        marks = merged(marks, _read_by_mask(tracer.trace(axes[0])))
    if whole.rows is None:
        # A table or array that started empty has the rows of what is put into it.
        rows = _filled_by(given.rows, call) if given.rows else None
        whole = Trace(rows, whole.history, called=given.called, solid=True, tabular=whole.tabular)
    if not whole.tabular or key.op == ops.SLICE or key.op in MASKS or (partly and key is index):
        return whole.marked(*marks)._replace(columns=None if not whole.tabular else whole.columns)
    names = names_in(key)
    columns = whole.columns
    if columns and not (given.columns and given.columns.only == names) and not partly:
        columns = columns.assign(names)
    kept = (
        whole.history
        if partly
        else [mark for mark in unpacked(whole.history, names) if mark.columns != names]
    )
    return whole._replace(history=merged(kept, placed(marks, names)), columns=columns)


def _filled_by(given: Rows, store: Call) -> Rows | None:
    """A store that a test lets through on some rounds takes only those rows."""
    rows = given.parent if given.cut is Cut.ONE else given
    guards = store.guards_within(store.loops[0]) if store.loops else ()
    tests = tuple((each.key, each.truth) for each in guards if not each.is_setting)
    return rows.child(Cut.SLICE, tests, store) if rows and tests else rows


def _read_by_mask(mask: Trace) -> list[Mark]:
    return [mark for mark in mask.marks if mark.sure and mark.columns and mark.touch is Touch.STATISTIC]


def applied(statistic: Trace, *, fills: bool) -> list[Mark]:
    """The marks that a statistic leaves. One of each group scales nothing unless it fills gaps."""
    return [
        replace(mark, touch=Touch.STATISTIC) if fills and mark.touch is Touch.GROUP_STATISTIC else mark
        for mark in statistic.statistics
    ]


def drop(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    columns, labels = call["columns"], call["labels"] or call["index"]
    if labels and not columns and (call.const("axis", 0) in (1, "columns") or spelled(names_in(labels))):
        columns = labels
    if columns or not labels or not whole.rows:
        return whole.drop(names_in(columns) if columns else UNNAMED)
    dropped = tracer.trace(labels).rows
    if dropped and dropped.split and dropped.parent is whole.rows:
        return whole._replace(rows=whole.rows.side(dropped.split, not dropped.held_out, call), called=None)
    if dropped and dropped.cut is Cut.SLICE:
        rest = whole.rows.child(Cut.SLICE, (dropped, "rest"), call)
        rest.shuffled = dropped.shuffled
        return whole._replace(rows=rest)
    return whole._replace(rows=whole.rows.child(Cut.FILTER, call, call))
