"""Follows one column, or a whole array, back through the steps that leave its values as they are."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Data,
    Dict,
    Tuple,
    Value,
    constant,
    entries_of,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.rows.columns import names_in
from flake8_mlbugs.queries.rows.indexing import INDEXERS, MASKS, is_everything
from flake8_mlbugs.queries.rows.operations import UNCHANGED

KEEP_ORDER = UNCHANGED | {
    *(ops.IDENTITY, ops.TRANSPOSE, ops.BATCHED, Op(".fillna"), Op(".drop"), Op(".set_index")),
    *(Op(".assign"), Op(".as_numpy_iterator"), Op("numpy.float64"), Op("torch.autograd.Variable")),
}
"""What is left of the rows is in the order that it had."""
_PICK_ROWS = frozenset(
    {ops.PART, ops.SHUFFLE, ops.ELEMENT, ops.BATCH, ops.RESAMPLED, Op(".sample"), Op(".query")}
    | {Op(".head"), Op(".tail"), Op(".sort_values"), Op(".sort_index")}
)
_VIEWS = INDEXERS | {"values", "T"}
_NOT_COLUMNS = frozenset({"index", "columns", "shape", "size", "str", "dt", "cat", "codes", "categories"})


class Cells(NamedTuple):
    """All of a value, or one `column` of it."""

    value: Value
    column: str | None = None

    @property
    def made(self) -> Call | None:
        return self.value.origin if isinstance(self.value, Data) else None


def lineage(start: Cells) -> Iterator[Cells]:
    """The cells, then the same ones at each earlier step, for as long as their values are the same."""
    cells: Cells | None = start
    seen = set()
    while cells and cells not in seen:
        seen.add(cells)
        yield cells
        cells = earlier(cells)


def source_of(start: Cells) -> Cells:
    return list(lineage(start))[-1]


def earlier(cells: Cells) -> Cells | None:
    """One step back. Rows may have been dropped or reordered on the way."""
    value, column = cells
    if (sequence := sequence_of(value)) is not None:
        items = set(sequence.flattened())
        return Cells(items.pop(), column) if len(items) == 1 else None
    if isinstance(value, Dict):
        return Cells(held) if (held := entries_of(value).get(column)) else None
    if isinstance(value, Attribute):
        if value.name in _VIEWS:
            return Cells(value.owner, column)
        return Cells(value.owner, value.name) if is_column(value) else None
    made = cells.made
    if made is None or not made.inputs:
        return None
    if made.op == ops.GETITEM:
        return _read(made, column)
    if made.op == ops.SETITEM:
        return _written(made, column)
    if made.op == Op(".assign") and column and column in made.keywords:
        return Cells(made.keywords[column])
    if made.op in (ops.DUMMIES, Op(".groupby")):
        return Cells(made.first, column) if column else None
    if made.op in (ops.CAT, ops.STACK) and column is None:
        return Cells(made.first)
    return Cells(made.first, column) if made.op in KEEP_ORDER or made.op in _PICK_ROWS else None


def is_column(value: Attribute) -> bool:
    """`df.price`, as opposed to `df.index` or an attribute of something that is no table."""
    owner = value.owner
    is_frame = roles.is_table(owner) or roles.GROUPS in owner.types
    return is_frame and value.name not in _NOT_COLUMNS and value.name not in _VIEWS


def row_key(read: Call) -> Value | None:
    """What a subscript picks rows by; None if it only names columns."""
    owner, key = read.args
    if isinstance(key, Tuple) and key.source is None and key.items:
        key = key.items[0]
    elif column_names(key) and not (isinstance(owner, Attribute) and owner.name in INDEXERS):
        return None
    return None if is_everything(key) else key


def column_names(key: Value | None) -> list[str]:
    """The names in a key or a list of keys, if all are known."""
    names = [constant(each) for each in exact_items(key) or (key,)]
    spelled = [each for each in names if isinstance(each, str)]
    return spelled if len(spelled) == len(names) else []


def _read(read: Call, column: str | None) -> Cells | None:
    owner, key = read.args
    has_axes = isinstance(key, Tuple) and key.source is None and bool(key.items)
    names = column_names(key.items[-1] if isinstance(key, Tuple) and has_axes else key)
    return Cells(owner, names[0] if len(names) == 1 else column)


def _written(write: Call, column: str | None) -> Cells | None:
    owner, key, given = write.args
    is_partial = write.name in INDEXERS
    if isinstance(key, Tuple) and key.source is None and key.items:
        is_partial, key = not is_everything(key.items[0]), key.items[-1]
    if column is None or not column_names(key):
        return None
    if column not in names_in(key):
        return Cells(owner, column)
    if is_partial:
        return None
    return Cells(given, column if len(names_in(key)) > 1 else None)


def keeps_order(cells: Cells) -> bool:
    """Whether the step that made these cells left the rows in their order. It may have dropped some."""
    made = cells.made
    if made is None or isinstance(cells.value, Attribute):
        return True
    if made.op != ops.GETITEM:
        return made.op not in _PICK_ROWS or made.op in (Op(".query"), Op(".head"), Op(".tail"))
    rows = row_key(made)
    is_run = (
        rows is not None and rows.op == ops.SLICE and rows.origin and constant(rows.origin.args[2], 0) is None
    )
    return rows is None or rows.op in MASKS or bool(is_run)
