"""`tf.data` pipelines, and Keras's loaders. Each stage is an object whose origin has the stage before it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    ANY,
    Const,
    Data,
    Dict,
    Entity,
    Object,
    Tuple,
    Value,
    constant,
    entries_of,
    exact_items,
)
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.callables import callee_of
from flake8_mlbugs.domain.keras_models import DATASET, ELEMENT
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Axis, Role, Shape
from flake8_mlbugs.models.keras.calls import uses_tensorflow
from flake8_mlbugs.models.keras.graphs import run_traced
from flake8_mlbugs.source.syntax import imports

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_STAGES = (DATASET, ANY)
_NAMES = frozenset({"ds", "dataset", "db", "tfds"})
_ONLY_TENSORFLOW = frozenset({"num_parallel_calls", "buffer_size", "reshuffle_each_iteration"})
_CLASSES = {"mnist": 10, "fashion_mnist": 10, "cifar10": 10, "reuters": 46, "imdb": 2, "cifar100": None}

registry.declare_class(DATASET)


def _stage(call: Call, element: Value | None) -> Object:
    call.op = Op(f"dataset_{call.name.rpartition('.')[2]}")
    stage = Object(call, (DATASET,))
    if element:
        stage.vars[ELEMENT] = element
    return stage


def _element(dataset: Value) -> Value | None:
    return dataset.vars.get(ELEMENT) if isinstance(dataset, Entity) else None


def _each_part(element: Value, convert: Callable[[Value], Value]) -> Value:
    if isinstance(element, Tuple) and element.exact:
        return Tuple(tuple(_each_part(each, convert) for each in element.items))
    if isinstance(element, Dict) and (entries := entries_of(element)):
        named = Dict(None)
        named.vars.update({(key,): convert(each) for key, each in entries.items()})
        return named
    return convert(element)


def _is_dataset(vm: Interpreter, call: Call) -> bool:
    """By its class; for an unknown, by an argument or a name, in TensorFlow code."""
    owner = call.args[0]
    if DATASET in owner.types or not _ONLY_TENSORFLOW.isdisjoint(call.keywords):
        return True
    if not uses_tensorflow(vm) or not {"batched", "remove_columns"}.isdisjoint(call.keywords):
        return False
    made = owner.origin
    while made and made.args and made.op in (ops.UNPACK, ops.GETITEM):
        made = made.args[0].origin
    if made and made.name.startswith("tensorflow_datasets."):
        return True
    if imports(vm.context.module, "load_dataset"):
        return False
    has_a_buffer = call.name == "shuffle" and len(call.args) == 2 and isinstance(constant(call.args[1]), int)
    return has_a_buffer or call.name in ("cache", "prefetch") or hints.named(owner, _NAMES)


@function(f"{DATASET}.from_tensor_slices", params="tensors")
def _slices(vm: Interpreter, call: Call) -> Value:
    def row(rows: Value) -> Value:
        return vm.derive(vm.new_call(call.node, ops.ELEMENT, [rows]), (roles.TF_TENSOR,))

    known = not isinstance(call.first, Data) or call.first.types or call.first.shape
    return _stage(call, _each_part(call.first, row) if known else None)


@function(f"{DATASET}.zip")
def _zip(vm: Interpreter, call: Call) -> Value:
    parts = exact_items(call.first) or call.args
    return _stage(call, Tuple(tuple(_element(each) or Data() for each in parts)) if len(parts) > 1 else None)


@function(f"{DATASET}.{{from_generator,from_tensors,range,load,sample_from_datasets}}")
@function(f"{DATASET}.list_files", params="file_pattern shuffle")
@function("tensorflow.data.{TFRecord,TextLine}Dataset keras.utils.timeseries_dataset_from_array")
def _source(vm: Interpreter, call: Call) -> Value:
    return _stage(call, None)


@method(_STAGES, "shuffle", params="self buffer_size seed reshuffle_each_iteration")
@method(_STAGES, "take skip repeat", params="self count")
@method(_STAGES, "cache prefetch", params="self")
@method(DATASET, "filter shard concatenate with_options as_numpy_iterator", params="self")
def _same_elements(vm: Interpreter, call: Call) -> Value | None:
    return _stage(call, _element(call.args[0])) if _is_dataset(vm, call) else None


@method(DATASET, "unbatch window flat_map interleave apply enumerate ragged_batch rebatch")
def _other_elements(vm: Interpreter, call: Call) -> Value:
    return _stage(call, None)


@method(_STAGES, "batch padded_batch", params="self batch_size")
def _batch(vm: Interpreter, call: Call) -> Value | None:
    if not _is_dataset(vm, call):
        return None
    stage, element, axis = _stage(call, None), _element(call.args[0]), Axis(None, Role.BATCH, call)

    def batched(part: Value) -> Value:
        result = vm.derive(vm.new_call(call.node, ops.BATCHED, [part, stage]), part.types)
        shape = part.shape
        result.shape = shape.having([axis, *shape.axes], shape.at) if shape and not shape.open else shape
        return result

    if element:
        stage.vars[ELEMENT] = _each_part(element, batched)
    return stage


@method(_STAGES, "map", params="self map_func")
def _map(vm: Interpreter, call: Call) -> Value | None:
    convert = call["map_func"]
    if convert is None or not _is_dataset(vm, call):
        return None
    element, callee = _element(call.args[0]), callee_of(convert)
    args = list(element.items) if isinstance(element, Tuple) else [element] if element else []
    needed = sum(each.default is None for each in callee.parameters) if callee else 1
    if len(args) < needed:
        args = [Data(vm.new_call(call.node, ops.ELEMENT, [call.args[0]])) for _ in range(needed)]
    result = run_traced(vm, call, "Dataset.map", convert, call.with_args(args, {}))
    return _stage(call, Tuple(items) if (items := exact_items(result)) else result)


@method(DATASET, "__iter__ __next__ next")
def _item(vm: Interpreter, call: Call) -> Value | None:
    element = _element(call.args[0])

    def fresh(part: Value) -> Value:
        # The variable of each loop names its own value, and remembers the dataset that it came from.
        result = vm.derive(vm.new_call(call.node, ops.IDENTITY, [part, call.args[0]]), part.types)
        result.shape = part.shape
        return result

    return _each_part(element, fresh) if element else None


def _labels(vm: Interpreter, call: Call, op: Op, axes: list[Axis | int | None], **keywords: Value) -> Data:
    made = vm.new_call(call.node, op, [Data()], keywords)
    made.name = call.name
    result = Data(made, (roles.NDARRAY,))
    result.shape = Shape(axes, False, call)
    return result


def _labelled_batches(vm: Interpreter, call: Call, mode: object) -> Value:
    batch = Axis(None, Role.BATCH, call)
    labels = Data()
    if mode == "categorical":
        labels = _labels(vm, call, ops.ONE_HOT, [batch, None])
    elif mode in ("int", "sparse", "binary"):
        column = mode == "binary" and "dataset_from" in call.name
        labels = _labels(vm, call, ops.CLASS_NUMBERS, [batch, 1] if column else [batch])
    return _stage(call, Tuple((_features(vm, call, Data()), labels)))


def _features(vm: Interpreter, call: Call, rows: Value) -> Data:
    """Their origin has the loader's name, and as its `layer` the generator that prepares them."""
    made = vm.new_call(call.node, ops.ELEMENT, [rows])
    made.name, made.layer = call.name, call.first if call.is_method else None
    return Data(made)


for _kind in ("image", "text"):
    registry.alias(
        f"keras.preprocessing.{_kind}_dataset_from_directory", f"keras.utils.{_kind}_dataset_from_directory"
    )


@function("keras.utils.{image,text,audio}_dataset_from_directory", params="directory labels label_mode")
def _from_directory(vm: Interpreter, call: Call) -> Value:
    mode = call.const("label_mode", "int") if call.const("labels", "inferred") == "inferred" else None
    if call.const("batch_size", 32) is None or mode is None:
        return _stage(call, None)
    if call.const("subset") == "both":
        return Tuple((_labelled_batches(vm, call, mode), _labelled_batches(vm, call, mode)))
    return _labelled_batches(vm, call, mode)


@method("keras.preprocessing.image.ImageDataGenerator", "flow_from_directory flow_from_dataframe")
def _flow(vm: Interpreter, call: Call) -> Value | None:
    return (
        _labelled_batches(vm, call, call.const("class_mode", "categorical")) if len(call.args) < 6 else None
    )


@method("keras.preprocessing.image.ImageDataGenerator", "flow", params="self x y")
def _flow_arrays(vm: Interpreter, call: Call) -> Value | None:
    images, labels = call["x"], call["y"]
    if images is None or labels is None or isinstance(labels, Const):
        return None
    return _stage(call, Tuple((_features(vm, call, images), labels)))


@function([f"keras.datasets.{name}.load_data" for name in _CLASSES])
def _load_data(vm: Interpreter, call: Call) -> Value:
    name = call.name.split(".")[2]

    def pair(side: str) -> Value:
        rows = Axis(None, Role.ROWS, call)
        read = vm.new_call(call.node, ops.READ, [Const(side)])
        read.name = call.name
        features = Data(read, (roles.NDARRAY,))
        axes: list[Axis | int | None] = [rows, 1] if name.startswith("cifar") else [rows]
        return Tuple((features, _labels(vm, call, ops.CLASS_NUMBERS, axes, classes=Const(_CLASSES[name]))))

    return Tuple((pair("train"), pair("test")))
