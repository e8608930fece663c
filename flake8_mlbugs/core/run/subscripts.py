"""Reads and writes items of sequences, mappings and everything else."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.guards import equals_guard, opaque_guard
from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.flow.notes import ItemPicked, ItemSet, Replaced
from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.library_calls import apply_models, from_each_option
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.kinds import (
    MAPPING,
    OTHER_ENTRIES,
    Choice,
    Const,
    Data,
    Dict,
    Entity,
    External,
    List,
    Object,
    Some,
    Tuple,
    Value,
    entries_of,
    sequence_of,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

SLICE = ("builtins.slice",)
"""The types of `a:b:c`, whose origin has the three bounds as arguments."""
_COPIED_ENTRIES = "<copied entries>"


def get_item(vm: Interpreter, owner: Value, index: Value, node: ast.AST) -> Value:
    call = vm.new_call(node, ops.GETITEM, [owner, index])
    if isinstance(owner, Choice) and owner.holds_objects:
        return from_each_option(vm, owner, call, lambda each: get_item(vm, each, index, node))
    if isinstance(owner, Object) and owner.cls and find_member(vm, owner.cls.lineage, "__getitem__"):
        return vm.call_method(owner, "__getitem__", call.with_args([index]))
    found = None
    if models := vm.models.methods_for(owner.types, "__getitem__"):
        found = apply_models(vm, models, call)
    if found is None and (sequence := sequence_of(owner)):
        found = _from_sequence(vm, owner, sequence, index, node)
        if found and index.types != SLICE and not isinstance(getattr(node, "slice", None), ast.Constant):
            vm.emit(ItemPicked(call, owner, index))
    if found is None and isinstance(owner, Entity):
        found = entry(vm, owner, index, node)
    if found is None:
        found = vm.derive(call, None if isinstance(owner, Data) and MAPPING not in owner.types else ())
        if isinstance(index, Const) and not isinstance(owner, External):
            if isinstance(index.value, str):
                found.names = (index.value,)
            if isinstance(owner, Entity) and _may_have_entries(owner):
                # `config["lr"]` is the same unknown each time it is read.
                owner.vars[index.value,] = found
                found.born = owner.born
    return vm.current(found) if found.volatile else found


def _may_have_entries(owner: Entity) -> bool:
    return not owner.types or isinstance(owner, Object) or MAPPING in owner.types


def entry(vm: Interpreter, owner: Entity, key: Value, node: ast.AST) -> Value | None:
    """What a mapping is known to hold under `key`."""
    others = owner.vars.get(OTHER_ENTRIES)
    if isinstance(key, Const):
        if type(others) is List and (key.value,) not in owner.vars and _makes_defaults(owner):
            # Each key has a list of its own, which is taken to have been there from the start.
            own = owner.vars[key.value,] = List(others.origin, (sequence_of(others) or Tuple(())).items)
            own.born = others.born
        elif _is_any_entry(owner, others) and (key.value,) not in owner.vars:
            # One number stands for all the entries, but what one of them is called says nothing of the rest.
            return None
        copied = others.origin if others and (key.value,) not in owner.vars else None
        if copied and copied.name == _COPIED_ENTRIES and type(key.value) is str and not copied.first.types:
            # `dict(config)["type"]` is `config["type"]`.
            return get_item(vm, copied.first, key, node)
        return owner.vars.get((key.value,)) or (None if isinstance(others, Const) else others)
    if not isinstance(owner, Object):
        return None
    alternatives = [
        ((equals_guard(key, name),), value)
        for name, value in entries_of(owner).items()
        if _may_spell(key, name)
    ]
    if others or len(alternatives) == 1 or (alternatives and isinstance(alternatives[0][1], Const)):
        return join([*alternatives, ((), others or Data())], vm.site(node))
    return join(alternatives, vm.site(node)) if alternatives else None


def _may_spell(key: Value, name: object) -> bool:
    """`f"mask_{scale}"` is no key that lacks `mask_`."""
    made = key.origin
    if made is None or not isinstance(made.node, ast.JoinedStr) or made.op != ops.FORMAT:
        return True
    written = (each.value for each in made.node.values if isinstance(each, ast.Constant))
    return isinstance(name, str) and all(str(each) in name for each in written)


def _is_any_entry(owner: Entity, others: Value | None) -> bool:
    """As in `{name: total / count for name, total in totals.items()}`."""
    return owner.op == ops.COMPREHENSION and type(others) is Data and others.op == ops.DIV


def _makes_defaults(owner: Entity) -> bool:
    return owner.origin is not None and owner.origin.name == "collections.defaultdict"


def lacks_key(owner: Value, key: Const) -> bool:
    """Whether a mapping surely has no such entry. Only `**kwargs` are known that well."""
    if type(owner) is not Dict or owner.origin:
        return False
    return (key.value,) not in owner.vars and OTHER_ENTRIES not in owner.vars


def _from_sequence(
    vm: Interpreter, owner: Value, sequence: Tuple, index: Value, node: ast.AST
) -> Value | None:
    items = sequence.items
    if isinstance(index, Const):
        if isinstance(index.value, int):
            place = index.value
            passed = items[: place + 1] if place >= 0 else items[place:]
            if Some not in map(type, passed):
                return items[place] if -len(items) <= place < len(items) else None
            if place == -1 and isinstance(last := items[-1], Some) and last.repeated:
                return _from_sequence(vm, owner, Tuple(last.items), index, node)
            if place >= 0:
                # The items before the first run of unknown length have other places.
                sequence = Tuple(items[[*map(type, items)].index(Some) :])
        else:
            return None
    elif index.types == SLICE and index.origin:
        part = _sliced(sequence, index.origin.args)
        if part is None:
            part = (
                Some(tuple(sequence.flattened()), origin=vm.new_call(node, ops.GETITEM, [sequence, index])),
            )
        if isinstance(owner, Tuple):
            return Tuple(part)
        vm.lists.append(copied := List(vm.new_call(node, ops.LIST, [owner]), part))
        return copied
    possible = list(sequence.flattened())
    if not possible or (len(possible) == 1 and isinstance(possible[0], Const) and isinstance(owner, List)):
        return None
    return vm.either(possible, vm.site(node))


def _sliced(sequence: Tuple, bounds: list[Value]) -> tuple[Value, ...] | None:
    """None if it is not known which items are left."""
    known = [each.value for each in bounds if isinstance(each, Const) and isinstance(each.value, int | None)]
    items = sequence.items
    if len(known) == len(bounds) and known[2] != 0:
        start, stop, step = known
        if sequence.exact:
            return items[start:stop:step]
        if step is None and (start or 0) >= 0 and (stop is None or stop < 0):
            if Tuple((*items[: start or 0], *(items[stop:] if stop else ()))).exact:
                return items[start:stop]
        if not start and stop == -1 and step is None and (shorter := _without_last(items)):
            return shorter
    return None if items else ()


def _without_last(items: tuple[Value, ...]) -> tuple[Value, ...] | None:
    """If a loop added the last item, then all iterations but one keep theirs."""
    run = items[-1] if items else None
    if not isinstance(run, Some) or not run.repeated or len(run.items) < 2 or isinstance(run.items[-1], Some):
        return None
    return (*items[:-1], Some((*run.items[:-1], Some(run.items[-1:], (opaque_guard(),)))))


def set_entry(vm: Interpreter, owner: Entity, key: Value, value: Value, node: ast.AST) -> None:
    if isinstance(key, Const):
        if isinstance(key.value, str) and isinstance(value, Entity) and not value.names:
            value.names = (key.value,)
        vm.store(owner, (key.value,), value)
    else:
        others = owner.vars.get(OTHER_ENTRIES)
        vm.store(owner, OTHER_ENTRIES, vm.either([others, value], vm.site(node)) if others else value)


def update_entries(vm: Interpreter, owner: Entity, source: Value, node: ast.AST) -> None:
    """`owner.update(source)`."""
    if isinstance(source, Dict):
        for key, value in entries_of(source).items():
            vm.store(owner, (key,), value)
        if others := source.vars.get(OTHER_ENTRIES):
            set_entry(vm, owner, Data(), others, node)
        return
    for key, value in entries_of(owner).items():
        if isinstance(value, Const):
            vm.store(owner, (key,), Data(vm.new_call(node, ops.UNSTABLE, [value])))
    for key, value in entries_of(source).items() if MAPPING in source.types else ():
        vm.store(owner, (key,), value)
    copied = vm.new_call(node, ops.ELEMENT, [source])
    copied.name = _COPIED_ENTRIES
    set_entry(vm, owner, Data(), Data(copied), node)


def set_item(vm: Interpreter, owner: Value, index: Value, value: Value, node: ast.AST) -> None:
    call = vm.new_call(node, ops.SETITEM, [owner, index, value])
    vm.emit(ItemSet(call, owner, index, value))
    old = owner.vars.get((index.value,)) if isinstance(owner, Entity) and isinstance(index, Const) else None
    if old and old in vm.ranked:
        vm.emit(Replaced(call, old, value))
    if isinstance(owner, Object) and owner.cls and find_member(vm, owner.cls.lineage, "__setitem__"):
        vm.call_method(owner, "__setitem__", call.with_args([index, value]))
        return
    if type(owner) is Choice and all(type(each) is Dict for each in owner.options()):
        for each in owner.options():
            assert isinstance(each, Dict)
            set_entry(vm, each, index, value, node)
        return
    if apply_models(vm, vm.models.methods_for(owner.types, "__setitem__"), call) or not isinstance(
        owner, Entity
    ):
        return
    if sequence := sequence_of(owner):
        items = list(sequence.items)
        place = index.value if isinstance(index, Const) else None
        if isinstance(place, int) and sequence.exact and -len(items) <= place < len(items):
            items[place] = value
        elif place == -1 and (shorter := _without_last(sequence.items)):
            items = [*shorter, value]
        else:
            written = vm.new_call(node, ops.SETITEM, [sequence, index, sequence_of(value) or value])
            items = [Some((*sequence.flattened(), Data() if index.types == SLICE else value), origin=written)]
        vm.set_items(owner, items)
    elif (
        isinstance(owner, Object)
        or MAPPING in owner.types
        or (not owner.types and isinstance(index, Const) and isinstance(index.value, str))
    ):
        set_entry(vm, owner, index, value, node)
    elif isinstance(owner, Data):
        changed = vm.derive(call)
        changed.shape = changed.shape or owner.shape
        vm.mutate(owner, changed)
