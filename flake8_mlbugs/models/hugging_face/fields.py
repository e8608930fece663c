"""Rows, encodings and batches: dicts of which some fields are known."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.registry import attribute, method, refine
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    ANY,
    MAPPING,
    NONE,
    Const,
    Data,
    Entity,
    List,
    Tuple,
    Value,
    entries_of,
)
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import COLLATED
from flake8_mlbugs.models.python.containers import fill
from flake8_mlbugs.models.torch.data import collate

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

FIELDS = (MAPPING, ANY)
_FOLLOWED = ("input_ids", "attention_mask", "labels")
"""A loop over `items()` takes these one by one, and all the others as one unknown."""


def field(
    vm: Interpreter, whole: Entity, name: object, at: Call, *, tensor: bool = False, **made_of: Value
) -> Data:
    """`whole[name]`. Its origin has as keywords the "source" that it was made of, and what it "replaces"."""
    read = vm.new_call(at.node, ops.GETITEM, [whole, Const(name)], made_of)
    made = whole.vars[name,] = Data(read, (roles.TENSOR,) if tensor else ())
    made.names = (str(name),)
    return made


def fields_of(vm: Interpreter, rows: Iterable[Value], at: Call) -> dict[object, Value]:
    """What any of the rows holds now. A field that has been popped holds None, and is left out."""
    found: dict[object, list[Value]] = {}
    for row in rows:
        for option in row.options():
            for name, held in entries_of(option).items():
                if held is not NONE:
                    found.setdefault(name, []).append(vm.current(held))
    return {name: vm.either(held, at) for name, held in found.items()}


def _take_fields(vm: Interpreter, whole: Data, source: Value, at: Call) -> None:
    for name, value in fields_of(vm, [source], at).items():
        whole.types = FIELDS
        field(vm, whole, name, at, source=value)


def batch_from(vm: Interpreter, source: Value, data: Value, collator: Value | None, at: Call) -> Data:
    """An item of `source`, with the fields that the collator makes of rows of `data`."""
    batch = collate(vm, source, data, collator, at)
    _take_fields(vm, batch, batch.vars[COLLATED], at)
    return batch


@refine(ops.BATCH, ops.COPY)
def _same_fields(vm: Interpreter, call: Call, result: Data) -> None:
    if MAPPING in call.first.types:
        _take_fields(vm, result, call.first, call)


@method(MAPPING, "copy", op=ops.COPY)
def _copy(vm: Interpreter, call: Call) -> Value:
    return vm.derive(call, FIELDS)


@method(MAPPING, "to")
def _move(vm: Interpreter, call: Call) -> Value:
    return call.first


@method(MAPPING, "items")
def _items(vm: Interpreter, call: Call) -> Value | None:
    known = fields_of(vm, [call.first], call)
    pairs = [Tuple((Const(name), known[name])) for name in _FOLLOWED if name in known]
    return List(call, (*pairs, Tuple((Data(), Data(call))))) if pairs else None


@method(MAPPING, "get pop", params="self key")
def _get(vm: Interpreter, call: Call) -> Value | None:
    whole, key = call.first, call["key"]
    if not isinstance(whole, Entity) or not isinstance(key, Const):
        return None
    known = (key.value,) in whole.vars
    found = vm.item(whole, key, call.node) if known or len(call.inputs) == 2 else Data(call)
    if call.name == "pop" and known:
        vm.store(whole, (key.value,), NONE)
    return found


@method(MAPPING, "update")
def _update(vm: Interpreter, call: Call) -> Value:
    if isinstance(whole := call.first, Entity):
        fill(vm, whole, call.args[1] if call.args[1:] else None, call)
    return NONE


@attribute(MAPPING, _FOLLOWED)
def _as_attribute(vm: Interpreter, call: Call) -> Value | None:
    return vm.item(call.first, Const(call.name), call.node)
