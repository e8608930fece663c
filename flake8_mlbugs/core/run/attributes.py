"""Reads and writes attributes."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.flow.notes import AttributeSet, Replaced
from flake8_mlbugs.core.run import names
from flake8_mlbugs.core.run.classes import find_member, is_reassigned
from flake8_mlbugs.core.run.imports import module_member
from flake8_mlbugs.core.run.library_calls import apply_models
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.definitions import Class, Function, Method, Module, Scope, Super
from flake8_mlbugs.core.values.kinds import (
    ITEMS,
    OTHER_ENTRIES,
    Attribute,
    Choice,
    Const,
    Data,
    Dict,
    Entity,
    External,
    Object,
    Value,
    Wrapper,
    sequence_of,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

ATTRIBUTE_DICT = "<attribute dict>"
"""The type of `vars(x)` and `x.__dict__`."""
_PLAIN = ("builtins.object",)


def get_attribute(vm: Interpreter, owner: Value, name: str, node: ast.AST) -> Value:
    if type(owner) is External:
        return owner.members.get(name) or vm.models.member(owner, name)
    if type(owner) is Choice and owner.holds_objects:
        present = owner.without_constants()
        return join(
            [(guards, get_attribute(vm, each, name, node)) for guards, each in present], vm.site(node)
        )
    if name == "__dict__" and isinstance(owner, (Object, Module)):
        return attribute_dict(vm, owner, node)
    found = defined_attribute(vm, owner, name, node)
    if found is None or (type(found) is Attribute and found.owner is owner):
        if models := vm.models.attributes_for(owner.types, name):
            call = vm.new_call(node, ops.ATTRIBUTE, [owner])
            call.name = name
            found = apply_models(vm, models, call) or found
    return found or placeholder(vm, owner, name, node)


def attribute_dict(vm: Interpreter, owner: Value, node: ast.AST) -> Data:
    return Data(vm.new_call(node, ops.VARS, [owner]), (ATTRIBUTE_DICT,))


def placeholder(vm: Interpreter, owner: Value, name: str, node: ast.AST) -> Attribute:
    """The stable unknown that stands for an attribute nothing in sight has set."""
    call = vm.new_call(node, ops.ATTRIBUTE, [owner])
    call.name = name
    result = Attribute(call, owner, name)
    if isinstance(owner, Entity):
        owner.vars[name] = result
        result.born = owner.born
        vm.placeholders.append(result)
    return result


def defined_attribute(vm: Interpreter, owner: Value, name: str, node: ast.AST) -> Value | None:
    """The attribute as the user's own code defines it."""
    found: Value | None = None
    if isinstance(owner, Entity):
        found = owner.vars.get(name)
        if type(owner) is Dict and owner.has_keys_as_attributes:
            found = owner.vars.get((name,)) or found or owner.vars.get(OTHER_ENTRIES)
        elif found is None and isinstance(owner, Object) and owner.cls:
            if name == "__class__":
                return owner.cls
            found = _bound(vm, find_member(vm, owner.cls.lineage, name), owner, owner.cls, node)
            if found is None and owner.types == _PLAIN and not owner.incomplete:
                return _delegated(vm, owner, owner.cls, name, node)
            if isinstance(found, Const) and (owner.incomplete or is_reassigned(owner.cls, name)):
                return None
    elif name == "__name__" and isinstance(owner, (Function, Class)):
        return Const(owner.names[0])
    elif isinstance(owner, Module):
        found = module_member(vm, owner, name)
    elif isinstance(owner, Class):
        found = _bound(vm, find_member(vm, owner.lineage, name), None, owner, node)
    elif isinstance(owner, Super):
        receiver = owner.receiver
        cls = receiver.cls if isinstance(receiver, Object) and receiver.cls else owner.cls
        lineage = cls.lineage if owner.cls in cls.lineage else owner.cls.lineage
        found = _bound(
            vm, find_member(vm, lineage[lineage.index(owner.cls) + 1 :], name), receiver, cls, node
        )
    return vm.current(found) if found and found.volatile else found


def _delegated(vm: Interpreter, owner: Object, cls: Class, name: str, node: ast.AST) -> Value | None:
    """What a wrapper's `__getattr__` hands on from the object that it wraps."""
    fallback = None if name.startswith("_") else find_member(vm, cls.lineage, "__getattr__")
    if type(fallback) is not Function or vm.frame.function is fallback or is_reassigned(cls, name):
        return None
    return vm.call(fallback, vm.new_call(node, ops.UNNAMED, [owner, Const(name)]))


def _bound(
    vm: Interpreter, member: Value | None, instance: Value | None, cls: Class, node: ast.AST
) -> Value | None:
    function = member
    while isinstance(function, Wrapper) and function.binds:
        function = function.inner
    if not member or not isinstance(function, Function) or function.kind == "static":
        return member
    if function.kind == "class":
        return Method(member, cls)
    if instance is None:
        return member
    if function.kind.endswith("property"):
        value = vm.call(member, vm.new_call(node, ops.UNNAMED, [instance]))
        if function.kind == "cached property" and isinstance(instance, Entity):
            instance.vars[function.name] = value
            if isinstance(value, Object):
                value.born = instance.born  # made once, however often it is read
        return value
    return Method(member, instance)


def set_attribute(vm: Interpreter, owner: Value, name: str, value: Value, node: ast.AST) -> None:
    if isinstance(owner, Object) and owner.cls and name not in owner.vars:
        member = find_member(vm, owner.cls.lineage, name)
        if type(member) is Function and member.setter:
            vm.call(member.setter, vm.new_call(node, ops.UNNAMED, [owner, value]))
            return
        if member and member in vm.ranked:
            # The class's value was the instance's until now, so this write replaces it.
            owner.vars[name] = member
    at = vm.emit(AttributeSet(vm.site(node), owner, name, value)).at
    if isinstance(owner, Entity) and (old := owner.vars.get(name)) and old in vm.ranked:
        vm.emit(Replaced(at, old, value))
    if isinstance(owner, Data) and (models := vm.models.methods_for(owner.types, "__setattr__")):
        if apply_models(vm, models, vm.new_call(node, ops.SETATTR, [owner, Const(name), value])):
            return
    if (
        isinstance(value, Const)
        and isinstance(owner, Object)
        and owner.cls
        and is_reassigned(owner.cls, name)
    ):
        function = vm.frame.function
        if function and function.name == "__init__":
            # None only holds the place of what another method makes.
            value = (
                placeholder(vm, owner, name, node) if value.value is None else names.unstable(vm, value, node)
            )
    names.hint(value, name)
    for each in owner.options() if type(owner) is Choice and owner.holds_objects else (owner,):
        if isinstance(each, (Entity, Scope)):
            if ITEMS in each.vars:
                _replace_named_item(vm, each, name, value)
            vm.store(each, (name,) if type(each) is Dict and each.has_keys_as_attributes else name, value)


def _replace_named_item(vm: Interpreter, owner: Entity | Scope, name: str, value: Value) -> None:
    """The fields of a named sequence, such as a Sequential built from a dict, are also its items."""
    old = owner.vars.get(name)
    if old and isinstance(owner, Object) and (sequence := sequence_of(owner)) and old in sequence.items:
        vm.set_items(owner, [value if each is old else each for each in sequence.items])
