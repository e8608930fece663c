"""The index of a pandas table. Tables are joined by their indexes, never by position."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Const,
    Data,
    Dict,
    Tuple,
    Value,
    constant,
    contents_of,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import estimators, keras_models, ops, roles
from flake8_mlbugs.domain.events import AttributeSet
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import INDEXERS, MASKS, spelling
from flake8_mlbugs.queries.rows.order.cells import column_names, is_column, row_key

_KEEPING = "fillna replace rename assign map select_dtypes to_frame clip ffill bfill interpolate add_prefix"
_SAME_INDEX = frozenset(
    {ops.COPY, ops.CAST, ops.SETITEM, ops.DUMMIES, ops.ROUND, ops.ABS, ops.CLAMP, ops.APPLIED}
    | {Op(f".{name}") for name in _KEEPING.split()}
)
_BY_A_MODEL = (ops.TRANSFORM, ops.PREDICT, Op(".inverse_transform"), Op(".fit_predict"))
_SAME_ROWS = frozenset(
    {ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.LOG, ops.LOG1P, ops.EXP, ops.SQRT, ops.POINTWISE, ops.GT, ops.GE}
)
"""On tables they keep the index, and arrays stay arrays."""
_BARE = frozenset(
    {ops.NUMPY, ops.TENSOR, ops.TOLIST, ops.RESHAPE, ops.FLATTEN, ops.ARGMAX, ops.WHERE}
    | {Op(".toarray"), Op(".todense"), Op(".to_list")}
)
_CUTS = {
    Op(".dropna"): "dropna",
    Op(".drop_duplicates"): "drop_duplicates",
    Op(".query"): "the filter",
    Op(".sample"): "sample",
    Op(".sort_values"): "sort_values",
    Op(".tail"): "tail",
}
_JOINS = (
    ops.CONCAT,
    ops.SETITEM,
    ops.TABLE,
    ops.SUB,
    Op(".join"),
    Op(".merge"),
    Op(".assign"),
    Op("pandas.crosstab"),
)


class Cut(NamedTuple):
    """A step after which the index of a table no longer counts its rows from 0."""

    key: Hashable
    at: Call
    label: str


class Index(NamedTuple):
    """The rows are those that `cut` left."""

    cut: Cut
    is_bare: bool = False
    """An array, which has no index."""
    renumbered: Call | None = None
    """What gave them an index that counts from 0 again."""
    may_be_bare: bool = False
    """A part of data that is not known to be a table or an array."""


class Misaligned(NamedTuple):
    at: Call
    cut: Cut
    renumbered: Call


def misaligned_joins(program: Program) -> Iterator[Misaligned]:
    """Where rows under their old index are joined by column to the same rows under a new one."""
    if not program.calls(ops.TABLE, Op(".reset_index")):
        return
    indexes = _Indexes(program)
    for call in program.calls(*_JOINS):
        parts = _joined(call)
        tables = (
            [index for each in parts if (index := indexes.of(each)) and not index.is_bare]
            if parts[1:]
            else []
        )
        takes_arrays = call.op not in (ops.CONCAT, Op(".join"), Op(".merge"))
        kept = {
            each.cut.key for each in tables if not each.renumbered and not (takes_arrays and each.may_be_bare)
        }
        for each in tables:
            if each.renumbered and each.cut.key in kept:
                yield Misaligned(call, each.cut, each.renumbered)
                break


def _joined(call: Call) -> Sequence[Value]:
    """The tables that a call aligns."""
    if call.op == ops.CONCAT:
        return exact_items(call.first) or () if call.const("axis") in (1, "columns") else ()
    if call.op == ops.TABLE:
        return contents_of(call.first) if isinstance(call.first, Dict) else ()
    if call.op == ops.SETITEM:
        return call.args[::2] if call.name in ("", "loc") and roles.is_table(call.first) else ()
    if call.op == Op(".merge"):
        return call.args[:2] if call.const("left_index") is True and call.const("right_index") is True else ()
    if call.op == Op(".join"):
        return (
            [call.first, *(exact_items(call.args[1]) or call.args[1:])]
            if call.args[1:] and call["on"] is None
            else ()
        )
    if call.op == ops.SUB and not any(map(roles.is_table, call.args)):
        return ()
    return call.inputs if call.op == Op(".assign") else call.args[:2]


class _Indexes:
    def __init__(self, program: Program) -> None:
        self._replaced = {each.owner for each in program.events(AttributeSet) if each.name == "index"}
        self._steps_give_frames = bool(program.calls(Op(".set_output"), Op("sklearn.set_config")))
        self._has_statsmodels = "statsmodels" in program.libraries
        self._known: dict[Value, Index | None] = {}

    def of(self, value: Value) -> Index | None:
        """None where no cut is in sight, or a step since then is not understood."""
        chain, found = [], None
        while value not in self._known and value not in self._replaced:
            chain.append(value)
            self._known[value] = None
            if (found := self._cut(value)) or (source := self._source(value)) is None:
                self._known[chain.pop()] = found
                break
            value = source
        found = self._known.get(value)
        for each in reversed(chain):
            found = self._known[each] = found and self._after(each, found)
        return found

    def _cut(self, value: Value) -> Index | None:
        made = value.origin if isinstance(value, Data) and not isinstance(value, Attribute) else None
        cut = _cut_by(made) if made else None
        if made is None or cut is None:
            return None
        if made.const("ignore_index") is True:
            return Index(cut, renumbered=made)
        if _is_pandas(value):
            return Index(cut)
        if roles.NDARRAY in value.types:
            return Index(cut, is_bare=True)
        return Index(cut, may_be_bare=True) if value.is_duck else None

    def _source(self, value: Value) -> Value | None:
        """The value whose rows it has."""
        if (sequence := sequence_of(value)) is not None:
            return None if sequence.exact else _iterated(sequence)
        if isinstance(value, Dict):
            return next(iter(contents_of(value)), None)
        if isinstance(value, Attribute):
            return value.owner if is_column(value) or value.name in (*INDEXERS, "values") else None
        made = value.origin if isinstance(value, Data) else None
        if made is None or not made.inputs:
            return None
        if made.op in _BY_A_MODEL:
            return made.inputs[1] if made.inputs[1:] else None
        if made.op == ops.GETITEM:
            return made.first if _picks_columns(made) else None
        if made.op == ops.CONCAT:
            return next(iter(_joined(made)), None)
        if made.op in (Op(".drop"), Op(".dropna")):
            return made.first if made["columns"] or made.const("axis") in (1, "columns") else None
        follows = made.op in _SAME_INDEX or made.op in _SAME_ROWS or made.op in _BARE
        return made.first if follows or made.op in (ops.TABLE, Op(".reset_index"), Op(".join")) else None

    def _after(self, value: Value, before: Index) -> Index | None:
        made = value.origin
        if sequence_of(value) is not None or (isinstance(value, Attribute) and value.name == "values"):
            return Index(before.cut, is_bare=True)
        if (
            made
            and made.op != ops.TABLE
            and (roles.is_table(value) or (made.op == ops.GETITEM and column_names(made.args[1])))
        ):
            before = before._replace(may_be_bare=False)
        if made is None or isinstance(value, (Attribute, Dict)):
            return before
        if made.op == ops.TABLE:
            if made["index"] is not None or made.args[1:] or before.may_be_bare:
                return None
            if isinstance(made.first, Dict):
                columns = [self.of(each) for each in contents_of(made.first)]
                if not all(each and each == before for each in columns):
                    return None
            return Index(before.cut, renumbered=made) if before.is_bare else before
        if made.op == Op(".reset_index"):
            return Index(before.cut, renumbered=made)
        if made.op in _BARE:
            return Index(before.cut, is_bare=True)
        if made.op in _BY_A_MODEL:
            return Index(before.cut, is_bare=True) if self._gives_arrays(made) else None
        if made.op in (ops.CONCAT, Op(".join")):
            others = [self.of(each) for each in _joined(made)]
            is_aligned = all(each and bool(each.renumbered) == bool(before.renumbered) for each in others)
            return before if others and is_aligned else None
        return before

    def _gives_arrays(self, made: Call) -> bool:
        """statsmodels, category_encoders and the user's own steps hand on the index that they are given."""
        owner = estimators.itself(made.first)
        if made.op == ops.PREDICT:
            is_known = not {roles.ESTIMATOR, roles.PIPELINE, keras_models.MODEL}.isdisjoint(owner.types)
            return is_known or not self._has_statsmodels
        last = estimators.final_estimator(owner)
        kind = last.types[0] if last and last.types else ""
        is_plain = kind.startswith("sklearn.") and not kind.endswith(
            ("FunctionTransformer", "Mixin", "BaseEstimator")
        )
        return is_plain and not self._steps_give_frames


def _iterated(sequence: Tuple) -> Value | None:
    """What `list(rows)` was made from."""
    made = sequence.source.origin if sequence.source else None
    return made.first if made and made.name == "builtins.list" and made.args else None


def _is_pandas(value: Value) -> bool:
    while (
        not roles.is_table(value)
        and (made := value.origin)
        and made.op in (ops.PART, ops.GETITEM, ops.ATTRIBUTE)
    ):
        if isinstance(value, Attribute):
            return is_column(value) or (value.name in INDEXERS and _is_pandas(value.owner))
        if value.types:
            return False
        value = made.first
    return roles.is_table(value)


def _picks_columns(read: Call) -> bool:
    """A plain subscript of a table names columns, unless it is a mask or a slice."""
    owner, key = read.args
    if row_key(read) is None:
        return True
    is_by_rows = (isinstance(owner, Attribute) and owner.name in INDEXERS) or roles.NDARRAY in owner.types
    is_names = sequence_of(key) is not None or not (key.types or isinstance(key, Const))
    return is_names and not is_by_rows and key.op not in MASKS


def _cut_by(made: Call) -> Cut | None:
    if made.op == ops.PART:
        split = made.args[1].origin
        is_head = (
            constant(made.args[2]) is False and split is not None and split.const("shuffle", True) is not True
        )
        if split is None or split.op != ops.TRAIN_TEST_SPLIT or is_head:
            return None
        return Cut((split, constant(made.args[2])), split, "train_test_split")
    if (
        made.op == ops.SHUFFLE
        and (shuffle := made.args[-1].origin)
        and shuffle.name == "sklearn.utils.shuffle"
    ):
        return Cut(shuffle, shuffle, "shuffle")
    if made.op in _CUTS:
        return Cut(made, made, _CUTS[made.op]) if made.const("axis", 0) in (0, "index") else None
    if made.op == Op(".drop"):
        by_rows = made["columns"] is None and made.const("axis", 0) in (0, "index")
        return Cut(made, made, "drop") if by_rows and not column_names(made["labels"]) else None
    rows = row_key(made) if made.op == ops.GETITEM else None
    if rows is None:
        return None
    if rows.op in MASKS:
        return Cut(rows, made, "the filter")
    if rows.op == ops.PART:
        return Cut(rows, made, "the fold")
    is_tail = (
        rows.origin is not None and rows.op == ops.SLICE and constant(rows.origin.args[0], 1) not in (None, 0)
    )
    return Cut(spelling(rows), made, "the slice") if is_tail else None
