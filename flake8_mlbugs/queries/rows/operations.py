"""What each operation does to the rows of its inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Data,
    External,
    Value,
    constant,
    entries_of,
    exact_items,
)
from flake8_mlbugs.domain import estimators, ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.rows import indexing
from flake8_mlbugs.queries.rows.columns import UNNAMED
from flake8_mlbugs.queries.rows.marks import Mark, Touch, merged, placed
from flake8_mlbugs.queries.rows.row_sets import Cut, Rows, Side
from flake8_mlbugs.queries.rows.trace import Trace

if TYPE_CHECKING:
    from flake8_mlbugs.queries.rows.tracer import Tracer

Transfer = Callable[["Tracer", Call], Trace]
TRANSFERS: dict[Op, Transfer] = {
    ops.GETITEM: indexing.read_item,
    ops.SETITEM: indexing.write_item,
    Op(".drop"): indexing.drop,
}
UNCHANGED = frozenset(
    (
        *(ops.COPY, ops.CAST, ops.TO, ops.DETACH, ops.DATA, ops.NUMPY, ops.TENSOR, ops.TABLE, ops.TOLIST),
        *(ops.ITEM, ops.FLATTEN, ops.SQUEEZE, ops.UNSQUEEZE, ops.RESHAPE, ops.CARRIED, ops.LABELLED),
        *(ops.COLUMN, ops.PAD_SEQUENCES, Op(".copy"), Op(".toarray"), Op(".todense"), Op(".tocsr")),
        *(Op(".to_frame"), Op(".to_list"), Op(".as_matrix"), Op(".dropna"), Op(".drop_duplicates")),
        *(Op(".reset_index"), Op(".ffill"), Op(".bfill"), Op(".interpolate"), Op(".to_dict")),
        *(Op("scipy.sparse.csr_matrix"), Op("numpy.float32")),
    )
)
"""The result has the same rows and columns as the first input."""
STATISTICS = {
    **{op: op for op in (ops.MEAN, ops.MEDIAN, ops.STD, ops.VAR, ops.MIN, ops.MAX)},
    **{
        Op(f".{name}"): name for name in ("mean", "median", "std", "min", "max", "mode", "quantile", "idxmax")
    },
    **{Op(f"numpy.nan{name}"): name for name in ("mean", "median", "std", "min", "max")},
    **{Op(f"numpy.{name}"): name for name in ("percentile", "quantile", "amax", "amin", "ptp", "average")},
    **{Op(f"statistics.{name}"): name for name in ("mean", "median", "mode")},
    **{Op(f"torch.{name}_mean"): name for name in ("std", "var")},
    Op(".value_counts"): "mode",
    Op("scipy.stats.mode"): "mode",
    Op(".agg"): "mean",
}


def transfer(*modelled: Op) -> Callable[[Transfer], Transfer]:
    def register(function: Transfer) -> Transfer:
        TRANSFERS.update(dict.fromkeys(modelled, function))
        return function

    return register


_PICKING = frozenset(
    split(
        "get_group xs take reindex truncate between_time at_time first last nth nlargest nsmallest "
        "drop_duplicates asof"
    )
)


def picks_rows(call: Call) -> bool:
    """Whether a table's method gives only some of its rows, as the halves of a split by hand do."""
    name, earlier = call.name.rpartition(".")[2], call.first.op
    if name in ("merge", "join"):
        return call.const("how", "inner" if name == "merge" else "left") in ("inner", "right")
    if name in ("filter", "apply", "head", "tail") and earlier == Op(".groupby"):
        return True
    if name == "filter":
        return call.const("axis") in (0, "index")
    if name == "delete":
        return call.const("axis") == 0
    if name == "dropna":
        return "subset" in call.keywords or earlier in (Op(".where"), Op(".mask"), ops.WHERE)
    return name in _PICKING and call.const("axis", 0) in (0, "index")


def main_of(traces: Sequence[Trace]) -> Trace:
    """The operand whose rows the result has."""
    with_rows = [each for each in traces if each.rows]
    if len(with_rows) < 2:
        return with_rows[0] if with_rows else Trace()
    return max(with_rows, key=lambda each: (each.solid, not each.statistics))


def combined(traces: Sequence[Trace], *, applies: bool = False, fills: bool = False) -> Trace:
    """The result of an operation on each row. With `applies`, statistics among the inputs leave marks."""
    main = main_of(traces)
    marks = merged(*[each.history for each in traces])
    statistics = merged(*[indexing.applied(each, fills=fills) for each in traces if each.statistics])
    if main.rows is None or main.statistics or (statistics and not main.solid and not applies):
        return (main if main.statistics else Trace())._replace(history=marks, statistics=statistics)
    if not applies:
        statistics = tuple(mark for mark in statistics if mark.touch is Touch.GROUP_STATISTIC)
    alone = all(each is main or not each.solid or each.statistics for each in traces)
    return main._replace(history=merged(marks, statistics), columns=main.columns if alone else None)


@transfer(
    *(
        *(ops.ADD, ops.MUL, ops.POW, ops.NEG, ops.ABS, ops.SQRT, ops.SQUARE, ops.EXP, ops.LOG, ops.LOG1P),
        *(ops.ROUND, ops.FLOOR, ops.CEIL, ops.SIGMOID, ops.TANH, ops.SIN, ops.COS, ops.FLOORDIV, ops.MOD),
    )
)
@transfer(*indexing.MASKS, ops.DUMMIES)
def elementwise(tracer: Tracer, call: Call) -> Trace:
    inputs = tracer.inputs(call)
    if call.op == ops.ADD and _are_lists_of_both_sides(inputs):
        return union(inputs, call)
    result = combined(inputs)
    if call.op in (ops.LOG, ops.LOG1P) and result.rows:
        result = result.marked(Mark(Touch.RESCALED, call, "the logarithm"))
    # Arithmetic or a threshold on one column makes another quantity.
    renames = call.op in (ops.EQ, ops.LOG, ops.LOG1P) or not (
        result.columns and result.columns.single is not None
    )
    return result if renames else result._replace(columns=None)


def _are_lists_of_both_sides(inputs: Sequence[Trace]) -> bool:
    """`train_texts + test_texts`. Arrays of the two sides cannot be added."""
    return (
        all(each.called and not each.statistics for each in inputs)
        and len({each.held_out for each in inputs}) > 1
    )


@transfer(Op(".corr"), Op(".corrwith"), Op("numpy.corrcoef"))
def _correlation(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    return Trace(
        statistics=(Mark(Touch.SELECTED, call, "the correlation that picks the columns", whole.bare),)
    )


@transfer(
    *(
        *(Op("sklearn.feature_selection.chi2"), Op("sklearn.feature_selection.f_classif")),
        *(Op("sklearn.feature_selection.f_regression"), Op("sklearn.feature_selection.r_regression")),
    )
)
@transfer(
    *(
        Op("sklearn.feature_selection.mutual_info_classif"),
        Op("sklearn.feature_selection.mutual_info_regression"),
    )
)
def _feature_scores(tracer: Tracer, call: Call) -> Trace:
    label = f"the ranking by {call.op.rpartition('.')[2]}"
    return Trace(statistics=(Mark(Touch.SELECTED, call, label, tracer.trace(call.first).bare),))


@transfer(Op(".get_support"))
def _selection(tracer: Tracer, call: Call) -> Trace:
    fitted = tracer.fit_before(call.first, call)
    if fitted is None:
        return Trace()
    return Trace(
        statistics=(Mark(Touch.SELECTED, fitted.at, fitted.label, tracer.trace(fitted.features).bare),)
    )


@transfer(ops.SUB, ops.DIV, ops.CLAMP, Op(".clip"))
def _scale(tracer: Tracer, call: Call) -> Trace:
    result = combined(tracer.inputs(call), applies=True)
    is_scaled = any(isinstance(each, Mark) and each.touch is Touch.STATISTIC for each in result.history)
    if result.columns and result.columns.single is not None and not is_scaled:
        result = result._replace(columns=None)
    divisor = constant(call.args[-1]) if call.op == ops.DIV and len(call.args) == 2 else None
    if isinstance(divisor, (int, float)) and divisor > 1:
        return result.marked(Mark(Touch.RESCALED, call, f"the division by {divisor:g}"))
    return result


@transfer(Op(".fillna"), Op(".replace"), Op(".where"), Op(".mask"), ops.WHERE)
def _fill(tracer: Tracer, call: Call) -> Trace:
    return combined(tracer.inputs(call), applies=True, fills=True)


@transfer(ops.POINTWISE)
def _pointwise(tracer: Tracer, call: Call) -> Trace:
    return (_fill if call.name.endswith("nan_to_num") else elementwise)(tracer, call)


@transfer(Op(".map"), Op(".apply"), Op(".transform"))
def _mapped(tracer: Tracer, call: Call) -> Trace:
    """By a table of values or a library's function; the user's functions give "applied"."""
    whole, how = tracer.trace(call.first), call.args[1] if call.args[1:] else call["func"]
    if call.op != Op(".map") and isinstance(how, Data) and not whole.solid:
        if call.op == Op(".transform") or tracer.trace(how).solid:
            # An object of an unknown class is given the rows, and is no table itself.
            return unseen(call, tracer.inputs(call))
    name = how.name.rpartition(".")[2] if isinstance(how, External) else constant(how)
    if whole.grouped and name in ("mean", "median", "std", "min", "max"):
        mark = Mark(Touch.GROUP_STATISTIC, call, str(name), whole.bare)
        return whole._replace(statistics=(mark,), columns=None)
    if name == "zscore" and call.const("axis", 0) == 0 and not whole.grouped:
        return whole.marked(Mark(Touch.STATISTIC, call, "z-score", whole.bare))
    counted = tracer.trace(how).statistics if how else ()
    result = whole.marked(*(mark for mark in counted if mark.touch is Touch.GROUP_STATISTIC))
    return result._replace(grouped=False, columns=None if counted else whole.columns)


@transfer(ops.APPLIED)
def _applied(tracer: Tracer, call: Call) -> Trace:
    whole, result = tracer.inputs(call)
    if result.statistics and not result.rows and call.args[1].op != ops.EITHER:
        return result
    marks = merged(whole.history, result.history, indexing.applied(result, fills=True))
    return whole._replace(history=marks, grouped=False, columns=result.columns)


@transfer(*STATISTICS)
def _statistic(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    if whole.rows is None or (whole.statistics and not whole.grouped):
        return whole
    if call.first.op in (Op(".rolling"), Op(".ewm"), Op(".expanding")):
        return whole
    if whole.grouped:
        mark = Mark(Touch.GROUP_STATISTIC, call, STATISTICS[call.op], _averaged(whole, call).bare)
        if whole.statistics:
            return Trace(statistics=whole.statistics)
        return Trace(Rows(at=call), statistics=(mark,), tabular=True, grouped=True)
    axis = (
        call["axis"] or call["dim"] or (call.args[1] if call.op.endswith("_mean") and call.args[1:] else None)
    )
    axes = [constant(each, "") for each in exact_items(axis) or (axis,)] if axis else [0]
    if not {0, None, "index"}.isdisjoint(axes):
        return Trace(statistics=(Mark(Touch.STATISTIC, call, STATISTICS[call.op], whole.bare),))
    return whole._replace(columns=None)


def _averaged(groups: Trace, call: Call) -> Trace:
    """The one column that `agg(rate=("y", "mean"))` or `agg({"y": "mean"})` takes the mean of."""
    orders = [tuple(map(constant, exact_items(each) or ())) for each in call.keywords.values()]
    orders += [(name, constant(how)) for each in call.args[1:2] for name, how in entries_of(each).items()]
    names = frozenset(each[0] for each in orders if len(each) == 2 and each[1] == "mean")
    return groups.select(names) if len(names) == 1 else groups


@transfer(ops.LINSPACE, ops.ARANGE)
def _grid(tracer: Tracer, call: Call) -> Trace:
    """New rows. The extremes that bound them prepare no data."""
    return Trace(Rows(at=call), order=())


@transfer(Op("pandas.qcut"))
def _quantile_bins(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    return whole.marked(Mark(Touch.STATISTIC, call, "quantile", whole.bare))._replace(columns=None)


@transfer(Op(".groupby"))
def _groups(tracer: Tracer, call: Call) -> Trace:
    return tracer.trace(call.first)._replace(grouped=True, statistics=(), tabular=True, solid=True)


@transfer(
    *(
        *(Op(".shift"), Op(".diff"), Op(".pct_change"), Op(".rolling"), Op(".ewm"), Op(".expanding")),
        Op("numpy.lib.stride_tricks.sliding_window_view"),
    )
)
def _neighbours(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)._replace(columns=None, grouped=False)
    periods, label = call["periods"], call.op.rpartition(".")[2]
    if call.const("axis", 0) != 0 or constant(periods) == 0 or (label == "diff" and not whole.tabular):
        return whole
    number = constant(periods)
    ahead = number < 0 if isinstance(number, int) else periods is not None and periods.op == ops.NEG
    whole = whole.marked(Mark(Touch.NEIGHBOURS, call, label))
    if ahead or call.const("center") is True:
        return whole.marked(
            Mark(Touch.FUTURE, call, f"{label} by a negative step" if ahead else "a centred window")
        )
    return whole


@transfer(Op(".unfold"))
def _unfolded(tracer: Tracer, call: Call) -> Trace:
    """`series.unfold(0, width, step)`."""
    result, settings = unseen(call, tracer.inputs(call)), [constant(each) for each in call.args[1:]]
    if len(settings) == 3 and settings[0] == 0 and indexing.overlap(call.args[2], call.args[3]):
        return result.marked(Mark(Touch.NEIGHBOURS, call, "windows"))
    return result


@transfer(Op(".select_dtypes"), Op(".filter"), Op(".set_index"), Op("numpy.delete"))
def _some_columns(tracer: Tracer, call: Call) -> Trace:
    return tracer.trace(call.first).some_columns()


@transfer(Op(".rename"))
def _renamed(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    everywhere = [each for each in whole.history if not each.columns]
    return whole._replace(
        history=(*everywhere, *placed(each for each in whole.history if each.columns)), columns=None
    )


@transfer(Op(".assign"))
def _assigned(tracer: Tracer, call: Call) -> Trace:
    whole = tracer.trace(call.first)
    for name, value in call.keywords.items():
        given, names = tracer.trace(value), UNNAMED if name == "**" else frozenset({name})
        whole = whole.marked(*placed([*given.history, *given.statistics], names))
        whole = whole._replace(columns=whole.columns.assign(names) if whole.columns else None)
    return whole


def _as_joined(part: Trace, join: Call) -> Trace:
    """What a loop reads stands for all its rounds. A join on some rounds takes some of those rows only."""
    made = [*part.rows.upwards()][-1].at if part.rows else None
    if made and any(made.inside(loop) and join.guards_within(loop) for loop in join.loops):
        return part._replace(rows=Rows(at=join), called=None)
    return part


def union(parts: Sequence[Trace], call: Call) -> Trace:
    parts = [_as_joined(each, call) for each in parts]
    members = tuple(dict.fromkeys(each.rows for each in parts if each.rows))
    if not members:
        return combined(parts)
    parent: Rows | None = members[0]
    for each in members[1:]:
        parent = parent.shared_ancestor(each) if parent else None
    rows = Rows(Cut.UNION, parent, call)
    rows.members = members
    rows.joins_sides = len({each.held_out for each in parts if each.rows}) > 1
    sides: set[Side | None] = {each.called for each in parts if each.rows}
    return Trace(
        rows,
        merged(*(each.history for each in parts)),
        called=sides.pop() if len(sides) == 1 else None,
        solid=True,
        tabular=parts[0].tabular,
    )


@transfer(ops.TRANSFORM)
def _transformed(tracer: Tracer, call: Call) -> Trace:
    step, features = call.args[:2]
    whole, fitted = tracer.trace(features), tracer.fit_before(step, call)
    if roles.SCALER not in step.types:
        keeps = roles.STEP in step.types and roles.COMPOSITE not in step.types
        keeps = keeps and bool(whole.columns and (whole.columns.single or step.types[0].endswith("Imputer")))
        whole = whole if keeps else whole.some_columns()
    if fitted and _is_transposed(fitted.features):
        # Each sample is a column here, and is scaled by itself.
        mark = Mark(Touch.STEP, fitted.at, fitted.label, step=step)
    elif fitted:
        mark = Mark(Touch.STEP, fitted.at, fitted.label, tracer.trace(fitted.features).bare, step)
    else:
        mark = Mark(Touch.STEP, call, estimators.label_of(step, "the step"), step=step)
    return whole.marked(mark)._replace(solid=True, statistics=(), grouped=False)


def _is_transposed(table: Value) -> bool:
    return table.op == ops.TRANSPOSE or (isinstance(table, Attribute) and table.name == "T")


def unseen(call: Call, inputs: Sequence[Trace]) -> Trace:
    """Code out of sight may keep any of the rows that it is given, with what has touched them."""
    main = main_of(inputs)
    if main.rows is None or not main.solid or main.statistics:
        statistics = merged(*(each.statistics for each in inputs))
        return Trace(statistics=statistics) if statistics else Trace(Rows(at=call), order=())
    marks = merged(*(each.some_columns().history for each in inputs))
    if sum(each.solid for each in inputs) > 1:
        # Nothing tells which result has the scale of which input.
        marks = tuple(
            each for each in marks if not isinstance(each, Mark) or each.touch is not Touch.RESCALED
        )
    return Trace(main.rows.child(Cut.UNSEEN, call, call), marks, called=main.called, solid=True)
