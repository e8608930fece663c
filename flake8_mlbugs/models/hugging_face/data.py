"""`datasets`. Each stage gives a new object, whose origin has its source as the first argument."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import (
    ANY,
    FALSE,
    NONE,
    OTHER_ENTRIES,
    TRUE,
    Choice,
    Const,
    Data,
    Dict,
    Entity,
    List,
    Object,
    Tuple,
    Value,
    Wrapper,
    constant,
    entries_of,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import BATCHED, STREAM, RowsSplit
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.models.hugging_face.fields import FIELDS, fields_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_DATA = roles.HUB_DATA
_DATASET = "datasets.Dataset"
_STREAM = "datasets.IterableDataset"
_SPLITS = "<hub splits>"
_COLUMNS = "<columns>"
"""Where data keeps a Dict of what the user's functions have put into its columns."""
_MAP_OPTIONS = frozenset({"batched", "remove_columns", "num_proc", "fn_kwargs"})
_USUAL_SPLITS = ("train", "validation", "test")
RETYPING = "with_format cast cast_column class_encode_column flatten flatten_indices add_column"
IN_PLACE = "set_format reset_format save_to_disk push_to_hub to_json to_csv to_parquet cleanup_cache_files"

registry.declare_class(_DATA)
registry.declare_class(_DATASET, bases=[_DATA, roles.DATASET])
registry.declare_class(_STREAM, bases=[_DATA, roles.DATASET, STREAM])
registry.declare_class("datasets.{,Iterable}DatasetDict", bases=[_SPLITS, _DATA])
registry.alias("datasets.{arrow_dataset,dataset_dict,iterable_dataset,load,combine}", "datasets")


def _new(call: Call, types: tuple[str, ...], columns: dict[object, Value]) -> Object:
    data = Object(call, types)
    data.arguments = call
    held = data.vars[_COLUMNS] = Dict(call)
    held.vars.update({(name,): value for name, value in columns.items()})
    return data


def _made_by(vm: Interpreter, op: Op, args: list[Value], at: Call, types: tuple[str, ...]) -> Object:
    return _new(vm.new_call(at.node, op, args), types, columns_of(args[0]))


def columns_of(data: Value) -> dict[object, Value]:
    return entries_of(data.vars.get(_COLUMNS)) if isinstance(data, Entity) else {}


def _of_either_kind(name: str) -> tuple[str, ...]:
    """The types of data whose exact class hangs on a setting."""
    return (name, _DATA, ANY) if name != _DATA else (_DATA, ANY)


def _split_types(vm: Interpreter, splits: Value) -> tuple[str, ...]:
    if ANY in splits.types:
        return _of_either_kind(roles.DATASET)
    return vm.models.types_of(_STREAM if "datasets.IterableDatasetDict" in splits.types else _DATASET)


@function("datasets.load_dataset", params="path name data_dir data_files split", op=ops.HUB_LOAD)
def _load(vm: Interpreter, call: Call) -> Value | None:
    if call["path"] is None:
        return None
    split, streams = call["split"], call.const("streaming", False)
    if isinstance(streams, bool):
        types = vm.models.types_of(f"datasets.{'Iterable' * streams}DatasetDict")
    else:
        types = _of_either_kind(_SPLITS)
    splits = _new(call, types, {})
    if split is None or constant(split, "") is None:
        return splits
    if sequence_of(split):
        names = exact_items(split)
        return List(call, tuple(_split(vm, splits, each, call) for each in names)) if names else Data(call)
    if isinstance(split, Const):
        return _split(vm, splits, split, call)
    # The setting may be None.
    return _made_by(vm, ops.HUB_SPLIT, [splits, split], call, _of_either_kind(_DATA))


@function("datasets.load_from_disk", params="dataset_path", op=ops.HUB_LOAD)
def _load_saved(vm: Interpreter, call: Call) -> Value:
    return _new(call, _of_either_kind(_DATA), {})


@function("datasets.Dataset.{load_from_disk,from_csv,from_json,from_parquet,from_text}", op=ops.HUB_LOAD)
@function("datasets.Dataset.from_{pandas,dict,list}", params="df|mapping", op=ops.HUB_CONVERT)
def _from_rows(vm: Interpreter, call: Call) -> Value:
    rows = sequence_of(call.first)
    given = (
        fields_of(vm, rows.flattened() if rows else [call.first], call) if call.op == ops.HUB_CONVERT else {}
    )
    return _new(
        call, vm.models.types_of(_DATASET), given if call.name != "datasets.Dataset.from_pandas" else {}
    )


@function("datasets.{concatenate,interleave}_datasets", params="dsets|datasets", op=ops.HUB_JOIN)
def _join(vm: Interpreter, call: Call) -> Value:
    parts = sequence_of(call.first)
    if parts and call.args:
        call.args[0] = parts
    columns = {k: v for each in (parts.flattened() if parts else ()) for k, v in columns_of(each).items()}
    return _new(call, _of_either_kind(roles.DATASET), columns)


@function("datasets.distributed.split_dataset_by_node", params="dataset rank world_size", op=ops.HUB_SUBSET)
def _for_one_process(vm: Interpreter, call: Call) -> Value:
    return _new(call, _of_either_kind(roles.DATASET), columns_of(call.first))


@method(_SPLITS, "__init__")
def _gathered(vm: Interpreter, call: Call) -> None:
    splits = call.args[0]
    if isinstance(splits, Entity):
        given = [*(entries_of(call.args[1]).items() if call.args[1:] else ()), *call.keywords.items()]
        splits.vars.update({(name,): data for name, data in given if name != "**"})


def _split(vm: Interpreter, splits: Value, name: Value, at: Call) -> Value:
    """One split of a DatasetDict, through the stages that the whole has been through."""
    assert isinstance(splits, Entity)
    if isinstance(name, Const) and (held := splits.vars.get((name.value,))):
        return held
    # Kept apart from the entries, so that a branch which assigns the split does not join the two.
    key = f"<split {name.value}>" if isinstance(name, Const) else name
    if key not in splits.vars:
        made = splits.origin
        is_stage = made is not None and made.is_method and made.op != ops.TRAIN_TEST_SPLIT
        # What the source has been assigned since is no part of the stage's result.
        if made and is_stage and isinstance(name, Const) and name.value not in entries_of(made.first):
            splits.vars[key] = _restaged(vm, made, _split(vm, made.first, name, at), columns_of(splits))
        else:
            splits.vars[key] = _made_by(vm, ops.HUB_SPLIT, [splits, name], at, _split_types(vm, splits))
    return splits.vars[key]


def _restaged(vm: Interpreter, stage: Call, data: Value, columns: dict[object, Value]) -> Value:
    if isinstance(data, Choice):
        return join([(g, _restaged(vm, stage, each, columns)) for g, each in data.alternatives], stage)
    call = stage.with_args([data, *stage.args[1:]])
    call.op, call.name, call.signature, call.is_method = stage.op, stage.name, stage.signature, True
    types = data.types if _DATA in data.types else _of_either_kind(roles.DATASET)
    return _new(call, types, columns)


def _stage(vm: Interpreter, call: Call, columns: dict[object, Value] | None = None) -> Object:
    source = call.first
    columns = columns_of(source) if columns is None else columns
    result = _new(call, source.types, columns)
    for name, data in entries_of(source).items() if _SPLITS in source.types else ():
        result.vars[name,] = _restaged(vm, call, data, {**columns_of(data), **columns})
    return result


def sample_of(vm: Interpreter, data: Value, at: Call) -> Data:
    """One row, with the columns that are known."""
    sample = vm.derive(vm.new_call(at.node, ops.ELEMENT, [data]), FIELDS)
    sample.vars.update({(name,): value for name, value in columns_of(data).items()})
    return sample


@method(_DATA, "__getitem__")
def _item(vm: Interpreter, call: Call) -> Value | None:
    data, key = call.args
    is_dataset = roles.DATASET in data.types
    if _SPLITS in data.types or (not is_dataset and constant(key) in _USUAL_SPLITS):
        if isinstance(key, Const) or not entries_of(data):
            return vm.current(_split(vm, data, key, call))
        # A name that is not known may be that of any split, and what is read may since have been replaced.
        return Data(call)
    is_position = type(constant(key)) is int or "builtins.int" in key.types
    return sample_of(vm, data, call) if is_position and columns_of(data) else None


@method(_DATA, "__iter__")
def _each(vm: Interpreter, call: Call) -> Value | None:
    return sample_of(vm, call.first, call) if roles.DATASET in call.first.types else None


def _run(vm: Interpreter, call: Call) -> Value:
    """The user's function, on one row or one batch of rows."""
    given = call["function"]
    if given is None or isinstance(given, Const):
        return NONE
    args: list[Value] = [sample_of(vm, call.first, call)]
    if (picked := call.keywords.get("input_columns")) and constant(picked, "") is not None:
        args = [columns_of(call.first).get(name) or Data(call) for name in _names(picked)]
    args += [Data(call) for flag in ("with_indices", "with_rank") if call.const(flag) is True]
    extra = call.keywords.get("fn_kwargs")
    inner = vm.new_call(call.node, ops.UNNAMED, args, {str(k): v for k, v in entries_of(extra).items()})
    inner.open_keywords = call.open_keywords or not isinstance(extra, Dict | None)
    batched = call.const("batched", "transform" in call.name)
    with vm.ambient(**{BATCHED: batched if isinstance(batched, bool) else None}):
        inner.context = vm.context
        # A function that seems to raise on every row must not end the analysis.
        return vm.branch([((), partial(vm.call, given, inner))], call.node)


def _names(value: Value | None) -> list[object]:
    return [constant(each) for each in (exact_items(value) or (value,))]


@method(_DATA, "map", params="self function with_indices", op=ops.HUB_MAP)
@method(_DATA, "with_transform", params="self transform|function", op=ops.HUB_MAP)
def _map(vm: Interpreter, call: Call) -> Value:
    made, removed = _run(vm, call), _names(call.keywords.get("remove_columns"))
    columns = {name: value for name, value in columns_of(call.first).items() if name not in removed}
    if any(isinstance(each, Entity) and OTHER_ENTRIES in each.vars for each in made.options()):
        # Any column may be among those whose names are not known.
        columns = {name: Data(vm.new_call(call.node, ops.UNSTABLE, [old])) for name, old in columns.items()}
    result = _stage(vm, call, {**columns, **fields_of(vm, [made], call)})
    if call.name == "map" and not entries_of(made):
        result.vars[roles.RUN_FOR_EFFECT] = TRUE
    return result


@method(ANY, "map", params="self function with_indices", op=ops.HUB_MAP)
def _map_of_an_unknown(vm: Interpreter, call: Call) -> Value | None:
    """A data set's `map` is known by its options, or by a function of the project that gives `input_ids`."""
    has_options = not _MAP_OPTIONS.isdisjoint(call.keywords)
    if vm.libraries.isdisjoint(("transformers", "datasets")):
        return None
    if not has_options and (
        not isinstance(call["function"], Function | Wrapper) or "tensorflow" in vm.libraries
    ):
        return None
    columns = fields_of(vm, [_run(vm, call)], call)
    return _new(call, _of_either_kind(_DATA), columns) if has_options or "input_ids" in columns else None


@method(_DATA, "set_transform", params="self transform|function", op=ops.HUB_MAP)
def _set_transform(vm: Interpreter, call: Call) -> Value:
    data = call.first
    if isinstance(data, Entity):
        vm.store(data, _COLUMNS, _new(call, (), fields_of(vm, [_run(vm, call)], call)).vars[_COLUMNS])
    return NONE


@method(_DATA, "filter", params="self function with_indices", op=ops.HUB_SUBSET)
def _filter(vm: Interpreter, call: Call) -> Value:
    _run(vm, call)
    return _stage(vm, call)


@method(_DATA, "shard", op=ops.HUB_SUBSET)
@method(_DATA, "select", params="self indices", op=ops.HUB_SELECT)
@method(_DATA, "take skip", params="self n", op=ops.HUB_SELECT)
@method(_DATA, "shuffle sort", params="self seed", op=ops.HUB_REORDER)
@method(_DATA, RETYPING, op=ops.HUB_CONVERT)
def _rearranged(vm: Interpreter, call: Call) -> Value:
    return _stage(vm, call)


@method(_DATA, "remove_columns select_columns", params="self column_names", op=ops.HUB_CONVERT)
def _some_columns(vm: Interpreter, call: Call) -> Value:
    names, keeps = _names(call["column_names"]), call.name == "select_columns"
    return _stage(vm, call, {k: v for k, v in columns_of(call.first).items() if (k in names) == keeps})


@method(
    _DATA,
    "rename_column rename_columns",
    params="self original_column_name|column_mapping new_column_name",
    op=ops.HUB_CONVERT,
)
def _renamed(vm: Interpreter, call: Call) -> Value:
    names = {old: constant(new) for old, new in entries_of(call["column_mapping"]).items()}
    names[constant(call["original_column_name"])] = constant(call["new_column_name"])
    return _stage(vm, call, {names.get(k, k): v for k, v in columns_of(call.first).items()})


@method(_DATA, "train_test_split", params="self test_size train_size shuffle", op=ops.TRAIN_TEST_SPLIT)
def _train_test_split(vm: Interpreter, call: Call) -> Value:
    source, shuffle = call.first, call.const("shuffle", True)
    vm.emit(RowsSplit(call, "train_test_split", (source,), shuffle if isinstance(shuffle, bool) else None))
    splits, token = _new(call, vm.models.types_of("datasets.DatasetDict"), {}), Data(call)
    for name, side in (("train", FALSE), ("test", TRUE)):
        splits.vars[name,] = _made_by(vm, ops.PART, [source, token, side], call, vm.models.types_of(_DATASET))
    return splits


@method(_SPLITS, "values")
def _values(vm: Interpreter, call: Call) -> Value | None:
    made = call.first.origin
    parts = entries_of(call.first) if made and made.op == ops.TRAIN_TEST_SPLIT else {}
    return Tuple(tuple(parts.values())) if parts else None


@method(_DATA, "to_pandas", op=ops.TABLE)
def _to_pandas(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, (roles.FRAME,))


@method(_DATA, f"{IN_PLACE} keys unique to_list")
def _reads(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, ())
