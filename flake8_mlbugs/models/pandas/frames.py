"""Which calls give frames, and the methods that change one in place."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import attribute, method, operation, refine
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.kinds import ANY, NONE, Attribute, Const, Data, Value, constant
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.roles import FRAME, GROUPS, NDARRAY, SERIES, TABLE, TABLES, is_table

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_UNSURE_TABLE = (TABLE, ANY)
_INDEXERS = frozenset({"loc", "iloc", "at", "iat", "ix"})
_STATISTICS = (ops.MEAN, Op(".mean"), ops.STD, ops.MAX)
_FRAME_NAMES = frozenset({"df", "dataframe"})

# Methods that only pandas has, so that calling one shows the receiver to be a table.
OWN_METHODS = {
    "fillna": "self value",
    "drop": "self labels axis",
    "shift pct_change": "self periods",
    "rolling": "self window min_periods center",
    "dropna drop_duplicates sort_values sort_index reset_index set_index ffill bfill": "self",
    "ewm expanding isna isnull notna notnull": "self",
    "select_dtypes": "self",
}
SHARED_METHODS = {
    "diff": "self periods axis",
    "sample": "self n frac replace weights random_state",
    "mean median std var min max sum": "self axis",
    "mode": "self axis",
    "quantile": "self q axis",
    "copy astype replace rename interpolate clip abs round where mask isin": "self",
    "head tail query merge join assign filter reindex rank cumsum add sub mul div": "self",
}
RETURN_THE_TABLE = ("fillna", "ffill", "bfill", "interpolate", "replace", "clip", "where", "mask")
"""Since pandas 3, these do so with `inplace=True` too."""
_NEUTRAL_OPS: dict[str, Op] = {
    **{name: name for name in (ops.MEAN, ops.MEDIAN, ops.STD, ops.VAR, ops.MIN, ops.MAX, ops.SUM, ops.COPY)},
    **{name: name for name in (ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.ABS, ops.ROUND)},
    "astype": ops.CAST,
}

operation(
    ops.READ,
    functions="pandas.read_{csv,table,excel,parquet,json,feather,hdf,sql,sql_query,fwf,stata}",
    params="filepath_or_buffer|io|path|path_or_buf|sql",
    gives=FRAME,
)
operation(ops.TABLE, functions=FRAME, params="data", gives=FRAME)
operation(ops.TABLE, functions=SERIES, params="data", gives=SERIES)
operation(ops.CONCAT, functions="pandas.concat", params="objs axis", gives=TABLE)
operation(Op(".merge"), functions="pandas.merge", params="left right", gives=FRAME)
operation(ops.DUMMIES, functions="pandas.get_dummies", params="data", gives=FRAME)
operation(ops.NUMPY, types=(*TABLES, ANY), methods="to_numpy", params="self", gives=NDARRAY)
operation(Op(".groupby"), types=(*TABLES, ANY), methods="groupby", params="self by", gives=GROUPS)


def is_tabular(value: Value) -> bool:
    """A table, a column that was read as an attribute, or an unknown that is named as a frame."""
    if value.types:
        return is_table(value)
    if isinstance(value, Attribute) and is_table(value.owner):
        return True
    return isinstance(value, Data) and hints.named(value, _FRAME_NAMES)


def _types_like(table: Value) -> tuple[str, ...]:
    return table.types if is_table(table) else _UNSURE_TABLE


def _table_method(vm: Interpreter, call: Call) -> Value | None:
    table = call.args[0]
    if not isinstance(table, Data):
        return None
    call.op = _NEUTRAL_OPS.get(call.name, call.op)
    result = vm.derive(call, _types_like(table))
    if "inplace" in call.keywords and call.const("inplace") is True:
        _changed_in_place(vm, table, result, call)
        return result if call.name in RETURN_THE_TABLE else NONE
    return result


def _shared_method(vm: Interpreter, call: Call) -> Value | None:
    return _table_method(vm, call) if is_tabular(call.args[0]) else None


for _names, _params in OWN_METHODS.items():
    method((*TABLES, ANY), _names, params=_params)(_table_method)
for _names, _params in SHARED_METHODS.items():
    method((*TABLES, ANY), _names, params=_params)(_shared_method)


def _changed_in_place(vm: Interpreter, table: Data, result: Data, call: Call) -> None:
    """`df["a"].fillna(0, inplace=True)` is meant for `df`, and before pandas 3 it changes `df`."""
    vm.mutate(table, result)
    if isinstance(table, Attribute) and is_tabular(table.owner):
        _store(vm, table.owner, Const(table.name), result, call)
    elif table.origin and table.op == ops.GETITEM and not table.names[1:]:
        owner, key = table.origin.args
        if not isinstance(constant(key), int) and key.op != ops.SLICE:
            _store(vm, owner, key, result, call)


def _store(vm: Interpreter, owner: Value, key: Value, value: Value, at: Call, indexer: str = "") -> None:
    table = vm.current(owner)
    if isinstance(table, Data):
        call = vm.new_call(at.node, ops.SETITEM, [table, key, value])
        call.name = indexer
        changed = vm.derive(call, _types_like(table))
        changed.shape = changed.shape or table.shape
        vm.mutate(table, changed)


@method(ANY, "__setitem__")
def _set_item(vm: Interpreter, call: Call) -> Value | None:
    owner, key, value = call.args
    if isinstance(owner, Attribute) and owner.name in _INDEXERS:
        _store(vm, owner.owner, key, value, call, owner.name)
    elif type(owner) is not Attribute and isinstance(owner, Data) and not owner.types:
        if not is_tabular(owner) and not _is_prepared_column(value, owner):
            return None
        _store(vm, owner, key, value, call)
    elif isinstance(owner, Attribute) and hints.named(owner, _FRAME_NAMES):
        _store(vm, owner, key, value, call)
    else:
        return None
    return NONE


def _is_prepared_column(column: Value, table: Value) -> bool:
    """Whether pandas, a preprocessing step or a statistic made it from the unknown that it is stored in."""
    prepared = False
    while column is not table and (made := column.origin) and made.args and roles.TENSOR not in column.types:
        prepared |= is_table(column) or made.op == ops.TRANSFORM or made.args[-1].op in _STATISTICS
        column = made.args[made.op == ops.TRANSFORM]
    return prepared and column is table


@method(SERIES, "__setitem__")
def _set_through_column(vm: Interpreter, call: Call) -> Value | None:
    """`df["a"][mask] = 0`."""
    column = call.args[0]
    if not isinstance(column, Data) or column.op != ops.GETITEM:
        return None
    _changed_in_place(vm, column, vm.derive(call), call)
    return NONE


@method(TABLES, "__setattr__")
def _set_column(vm: Interpreter, call: Call) -> Value | None:
    table, name, value = call.args
    if constant(name) == "index" or (not isinstance(value, (Data, Const)) and constant(name) != "columns"):
        return None
    if constant(name) == "columns":
        if isinstance(table, Data):
            vm.mutate(table, vm.operate(Op(".rename"), [table], call))
    else:
        _store(vm, table, name, value, call)
    return NONE


@method((*TABLES, ANY), "pop __delitem__", params="self item")
def _remove_column(vm: Interpreter, call: Call) -> Value | None:
    table, key = call.args[0], call["item"]
    if key is None or not isinstance(table, Data) or not is_tabular(table):
        return None
    column = vm.item(table, key, call.node)
    vm.mutate(
        table, vm.derive(vm.new_call(call.node, Op(".drop"), [table], {"columns": key}), _types_like(table))
    )
    return column


@method(FRAME, "insert", params="self loc column value")
def _insert_column(vm: Interpreter, call: Call) -> Value:
    _store(vm, call.args[0], call["column"] or Data(), call["value"] or Data(), call)
    return NONE


@attribute(TABLES, "values", op=ops.NUMPY)
def _values(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, (NDARRAY,))


@refine(ops.READ)
def _read(vm: Interpreter, call: Call, result: Data) -> None:
    """Under several header rows one name picks a frame, so what a selection gives is not known."""
    if not isinstance(call.keywords.get("header", NONE), Const):
        result.types = _UNSURE_TABLE


@refine(ops.GETITEM)
def _selected(vm: Interpreter, call: Call, result: Data) -> None:
    owner = call.args[0]
    if isinstance(owner, Attribute):
        if owner.name in ("iloc", "ix") or (owner.name == "loc" and is_tabular(owner.owner)):
            result.types = _UNSURE_TABLE
    elif FRAME in owner.types and isinstance(constant(call.args[1]), str):
        result.types = (SERIES,)


@method((*TABLES, GROUPS, ANY), "apply transform map", params="self func|arg axis")
def _apply(vm: Interpreter, call: Call) -> Value | None:
    """The function is run on one "cell", or on one "column" or group, and stands for all of them."""
    table, function = call.args[0], call["func"]
    if GROUPS not in table.types and not is_tabular(table):
        return None
    if isinstance(function, (Function, Method)):
        by_cell = call.name == "map" or SERIES in table.types or isinstance(table, Attribute)
        by_cell = GROUPS not in table.types and (by_cell or call.const("axis", 0) not in (0, "index"))
        given = Data(vm.new_call(call.node, ops.CELL if by_cell else ops.COLUMN, [table]), _UNSURE_TABLE)
        call = vm.new_call(call.node, ops.APPLIED, [table, vm.invoke(function, [given], call)])
    return vm.derive(call, _types_like(table))


@method(TABLES, "pipe")
def _pipe(vm: Interpreter, call: Call) -> Value | None:
    if len(call.args) < 2:
        return None
    return vm.invoke(call.args[1], [call.args[0], *call.args[2:]], call, call.keywords)


@method(
    GROUPS,
    "mean median std min max agg aggregate sum count size shift diff pct_change",
    params="self periods",
)
def _per_group(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, _UNSURE_TABLE)


registry.declare_class([TABLE, GROUPS])
