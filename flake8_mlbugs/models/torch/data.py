"""Datasets, samplers and loaders. A batch is the operation "batch" of one sample's part and the loader."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run import outlook, registry
from flake8_mlbugs.core.run.registry import attribute, function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function, Method
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import (
    ANY,
    NONE,
    OTHER_ENTRIES,
    Const,
    Data,
    Dict,
    List,
    Object,
    Some,
    Tuple,
    Value,
    Wrapper,
    contents_of,
    entries_of,
    exact_items,
)
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import (
    BATCHED,
    COLLATED,
    EPOCH_SEEDED,
    SAMPLE_TRANSFORM,
    STREAM,
    BatchDrawn,
    LoaderBuilt,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.source.syntax import imports

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

DATASET = "torch.utils.data.Dataset"
LOADER = "torch.utils.data.DataLoader"
_TENSOR_DATASET = "torch.utils.data.TensorDataset"
_WHOLE = "<whole data set>"
_SUBSET = Op("torch.utils.data.Subset")
_EMBEDDING = Op("torch.nn.Embedding")
_CONCATENATED = "torch.utils.data.ConcatDataset"
_SAMPLER = "torch.utils.data.Sampler"
_BATCH_SAMPLER = "torch.utils.data.BatchSampler"

registry.declare_class(DATASET, bases=roles.DATASET)
registry.declare_class(_TENSOR_DATASET, bases=DATASET)
registry.declare_class("torch.utils.data.IterableDataset", bases=[DATASET, STREAM])
registry.declare_class(_CONCATENATED, bases=DATASET, params="datasets")
registry.declare_class(_SUBSET, bases=DATASET, params="dataset indices")
registry.declare_class(
    LOADER,
    bases=roles.LOADER,
    params="dataset batch_size shuffle sampler batch_sampler num_workers collate_fn pin_memory drop_last",
)
registry.declare_class(_SAMPLER)
registry.declare_class("torch.utils.data.{Random,Sequential}Sampler", bases=_SAMPLER, params="data_source")
registry.declare_class("torch.utils.data.SubsetRandomSampler", bases=_SAMPLER, params="indices")
registry.declare_class("torch.utils.data.WeightedRandomSampler", bases=_SAMPLER, params="weights num_samples")
registry.declare_class(_BATCH_SAMPLER, bases=_SAMPLER, params="sampler batch_size drop_last")
registry.declare_class(
    "torch.utils.data.DistributedSampler",
    bases=[_SAMPLER, EPOCH_SEEDED],
    params="dataset num_replicas rank shuffle seed drop_last",
)


def _arguments(call: Call) -> Call | None:
    owner = call.args[0]
    return owner.arguments


@attribute(LOADER, "dataset sampler batch_sampler")
@attribute(_BATCH_SAMPLER, "sampler")
def _given(vm: Interpreter, call: Call) -> Value | None:
    made = _arguments(call)
    given = made[call.name] if made else None
    return None if isinstance(given, Const) else given


@method(_TENSOR_DATASET, "__getitem__")
def _tensor_sample(vm: Interpreter, call: Call) -> Value | None:
    made = _arguments(call)
    if not made or made.rest:
        return None
    return Tuple(tuple(vm.operate(ops.ELEMENT, [tensor], call) for tensor in made.args))


@method(_SUBSET, "__init__", params="self dataset")
def _keep_whole(vm: Interpreter, call: Call) -> None:
    """Kept in the subset, so that a deep copy copies it."""
    if isinstance(subset := call.args[0], Object) and (whole := call["dataset"]):
        vm.store(subset, _WHOLE, whole)


@attribute(_SUBSET, "dataset")
def _whole(vm: Interpreter, call: Call) -> Value | None:
    return call.first.vars.get(_WHOLE) if isinstance(call.first, Object) else None


@method(_SUBSET, "__getitem__")
def _subset_sample(vm: Interpreter, call: Call) -> Value | None:
    whole = vm.attribute(call.args[0], "dataset", call.node) if _arguments(call) else None
    return whole and vm.item(whole, Data(), call.node)


@method(_CONCATENATED, "__getitem__")
def _concatenated_sample(vm: Interpreter, call: Call) -> Value | None:
    made = _arguments(call)
    return vm.item(vm.element(made.first, call), Data(), call.node) if made else None


@function("torch.utils.data.random_split", params="dataset lengths generator", op=ops.RANDOM_SPLIT)
def _random_split(vm: Interpreter, call: Call) -> Value | None:
    """Subsets, each with its own part of the call's result as its indices."""
    lengths = exact_items(call["lengths"])
    if not lengths:
        return None
    rows = vm.derive(call, ())
    subsets = []
    for place in range(len(lengths)):
        made = vm.new_call(
            call.node, _SUBSET, [call.first, vm.operate(ops.UNPACK, [rows, Const(place)], call)]
        )
        made.name = _SUBSET
        subsets.append(vm.construct(made))
    return Tuple(tuple(subsets))


@method((_SAMPLER, ANY), "set_epoch", params="self epoch", op=ops.SET_EPOCH)
def _set_epoch(vm: Interpreter, call: Call) -> Value:
    return NONE


@method(LOADER, "__init__")
def _loader(vm: Interpreter, call: Call) -> None:
    loader, made = call.args[0], _arguments(call)
    if made and isinstance(loader, Object):
        transforms = any(SAMPLE_TRANSFORM in each.types for each in ancestors(made.first, _built_from))
        vm.emit(LoaderBuilt(made, loader, _sample(vm, made.first, call) if transforms else None))


def _built_from(value: Value) -> list[Value]:
    given = value.arguments.inputs if isinstance(value, Object) and value.arguments else []
    return [*given, *contents_of(value)]


def _sample(vm: Interpreter, dataset: Value, call: Call) -> Value:
    with vm.ambient(**{BATCHED: False}):
        return vm.item(dataset, Data(None, ("builtins.int",)), call.node)


@method(LOADER, "__iter__")
def _batch(vm: Interpreter, call: Call) -> Value | None:
    loader, made = call.args[0], _arguments(call)
    vm.emit(BatchDrawn(call, loader))
    if made and (collator := made["collate_fn"]) and _pads(vm, collator):
        return collate(vm, loader, made.first, collator, call)
    if not made or made.const("collate_fn") is not None or made.const("batch_size", 1) is None:
        return None
    return _collated(vm, _sample(vm, made.first, call), loader, call)


def _pads(vm: Interpreter, collator: Value) -> bool:
    """Whether it is the project's own, and may pad token ids. No rule gains from running any other."""
    collator = collator.inner if isinstance(collator, Wrapper) else collator
    collator = collator.function if isinstance(collator, Method) else collator
    code = collator if isinstance(collator, Function) else getattr(collator, "cls", None)
    if code is None:
        return False
    if _EMBEDDING in vm.calls or imports(code.at.module, "pad_sequence"):
        return True
    return outlook.calls(vm, code, "pad_sequence")


def collate(vm: Interpreter, source: Value, data: Value, collator: Value | None, at: Call) -> Data:
    """An item of `source`. It keeps what the collator makes of rows of `data`; with none, one row."""
    made = sample = _sample(vm, data, at)
    if collator and not isinstance(collator, Const):
        run = partial(vm.invoke, collator, [List(at, (Some((sample,)),))], at)
        with vm.ambient(**{BATCHED: True}):
            made = vm.branch([((), run)], at.node)
    batch = vm.derive(vm.new_call(at.node, ops.ELEMENT, [source]), ())
    batch.vars[COLLATED] = made
    return batch


def _collated(vm: Interpreter, sample: Value, loader: Value, call: Call) -> Value:
    sample = vm.current(sample)
    if (parts := exact_items(sample)) is not None and isinstance(sample, Tuple):
        return Tuple(tuple(_collated(vm, part, loader, call) for part in parts))
    if isinstance(sample, Dict) and (entries := entries_of(sample)):
        batch = Dict(call)
        for key, part in entries.items():
            batch.vars[key,] = _collated(vm, Data() if isinstance(part, Dict) else part, loader, call)
        if others := sample.vars.get(OTHER_ENTRIES):
            batch.vars[OTHER_ENTRIES] = Data(vm.new_call(call.node, ops.BATCH, [others, loader]))
        return batch
    is_array = not set(roles.ARRAYS).isdisjoint(sample.types) or sample.op == ops.LABEL
    return vm.derive(vm.new_call(call.node, ops.BATCH, [sample, loader]), (roles.TENSOR,) if is_array else ())
