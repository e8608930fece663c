"""Windows that run over a column which was computed group by group."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import constant
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import spelling
from flake8_mlbugs.queries.rows.order.cells import Cells, column_names, keeps_order, lineage, row_key

_LAGS = (Op(".shift"), Op(".diff"), Op(".pct_change"))
_WINDOWS = (Op(".rolling"), Op(".expanding"), Op(".ewm"), Op(".cumsum"), ops.CUMSUM)
_FILLS = (Op(".fillna"), Op(".ffill"), Op(".bfill"), Op(".interpolate"), Op(".dropna"))
_SELECTS = frozenset({ops.GETITEM, ops.ATTRIBUTE})


class Crossing(NamedTuple):
    window: Call
    lag: Call
    grouping: Call


def windows_across_groups(program: Program) -> Iterator[Crossing]:
    """The windows over a per-group lag in which rows of several groups surely meet."""
    for window in program.calls(*_WINDOWS) if program.calls(Op(".groupby")) else ():
        steps = list(lineage(Cells(window.first)))
        lag = steps[-1].made
        if lag is None or lag.op not in _LAGS or any(map(_regroups_or_picks, steps)):
            continue
        grouping = unwrapped(lag.first, _SELECTS).origin
        if grouping is None or grouping.op != Op(".groupby"):
            continue
        is_filled = lag["fill_value"] is not None or any(each.value.op in _FILLS for each in steps)
        if is_filled or not _needs_every_row(window) or _interleaves_groups(grouping):
            yield Crossing(window, lag, grouping)


def _regroups_or_picks(cells: Cells) -> bool:
    made = cells.made
    if made is None:
        return False
    picks = made.op == ops.GETITEM and row_key(made) is not None
    return picks or made.op in (Op(".groupby"), Op(".query"), ops.ELEMENT)


def _needs_every_row(window: Call) -> bool:
    """The lag leaves a gap at the start of each group, and such a window gives nothing across a gap."""
    size, least = window["window"], window["min_periods"]
    if window.op != Op(".rolling") or size is None or isinstance(constant(size), str):
        return False
    return least is None or constant(least, 0) is None or spelling(least) == spelling(size)


def _interleaves_groups(grouping: Call) -> bool:
    """Whether the table was last sorted by something other than the groups, such as the date."""
    keys = column_names(grouping["by"])
    for step in lineage(Cells(grouping.first, keys[0])) if keys else ():
        if (made := step.made) and made.op == Op(".sort_values"):
            order = column_names(made["by"] or (made.args[1] if made.args[1:] else None))
            # The last key orders each series in time, so the groups must be settled before it.
            return bool(order) and set(keys) != set(order) and not set(keys) <= set(order[:-1])
        if not keeps_order(step):
            break
    return False
