"""Named tuples, copies of records with fields replaced, and attributes or globals seen as a dict."""

from __future__ import annotations

import ast
import copy
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.attributes import ATTRIBUTE_DICT, attribute_dict
from flake8_mlbugs.core.run.classes import RECORD
from flake8_mlbugs.core.run.names import unstable
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Module
from flake8_mlbugs.core.values.kinds import (
    NONE,
    OTHER_ENTRIES,
    Const,
    Data,
    Dict,
    Object,
    Value,
    constant,
    entries_of,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.core.values.sites import tick
from flake8_mlbugs.domain import ops
from flake8_mlbugs.models.python.containers import fill

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


@function("collections.namedtuple", params="typename field_names")
def _named_tuple(vm: Interpreter, call: Call) -> Value | None:
    """The class that `typing.NamedTuple` would make of the same fields."""
    name, fields = call.const("typename"), _field_names(call["field_names"])
    if not isinstance(name, str) or not fields:
        return None
    body: list[ast.stmt] = [
        ast.AnnAssign(ast.Name(each, ast.Store()), ast.Constant(None), None, 1) for each in fields
    ]
    node = ast.copy_location(
        ast.ClassDef(name=name, bases=[], keywords=[], body=body, decorator_list=[]), call.node
    )
    cls = Class(call, node, vm.scope, [])
    cls.instance_types = vm.models.types_of(RECORD)
    return cls


def _field_names(given: Value | None) -> list[str] | None:
    if isinstance(text := constant(given), str):
        return text.replace(",", " ").split()
    items = exact_items(given) or ()
    names = [name for each in items if isinstance(name := constant(each), str)]
    return names if len(names) == len(items) else None


def copy_of(value: Object, at: Call) -> Object:
    clone = copy.copy(value)
    clone.origin, clone.born, clone.vars = at, tick(), dict(value.vars)
    return clone


def replaced(record: Value, call: Call) -> Value:
    if not isinstance(record, Object) or call.open_keywords:
        return Data(call)
    result = copy_of(record, call)
    # A constant stands for the whole run, but a replaced field is known to vary.
    result.vars.update(
        (name, Data() if isinstance(new, Const) else new) for name, new in call.keywords.items()
    )
    return result


@method(RECORD, "_replace")
@function("dataclasses.replace")
def _replace_fields(vm: Interpreter, call: Call) -> Value | None:
    record = call.first
    if not isinstance(record, Object) or call.open_keywords:
        return None
    result = replaced(record, call)
    if isinstance(result, Object) and (items := sequence_of(record)):
        # A named tuple holds its fields twice: by name and by position.
        changed = {record.vars.get(name): result.vars[name] for name in call.keywords}
        vm.set_items(result, [changed.get(each, each) for each in items.items])
    return result


@function("builtins.vars")
def _vars(vm: Interpreter, call: Call) -> Value | None:
    return attribute_dict(vm, call.first, call.node) if isinstance(call.first, (Object, Module)) else None


@function("dataclasses.asdict")
@method(RECORD, "_asdict")
def _as_dict(vm: Interpreter, call: Call) -> Value | None:
    if not isinstance(record := call.first, Object) or record.incomplete:
        return None
    result = Dict(call)
    for name, held in record.vars.items():
        if isinstance(name, str) and name.isidentifier():
            result.vars[name,] = held
    result.vars[OTHER_ENTRIES] = Data()  # fields that were left at their defaults
    return result


@function("builtins.globals")
def _globals(vm: Interpreter, call: Call) -> Value:
    return attribute_dict(vm, vm.scope.module, call.node)


def _owner(call: Call) -> Object | None:
    """None for a copy of the dict, or one of several."""
    made = call.args[0].origin
    return made.first if made and made.op == ops.VARS and isinstance(made.first, Object) else None


@method(ATTRIBUTE_DICT, "update")
def _update_attributes(vm: Interpreter, call: Call) -> Value | None:
    owner, given = _owner(call), Dict(call)
    if owner is None:
        return None
    fill(vm, given, call.args[1] if len(call.args) > 1 else None, call)
    if OTHER_ENTRIES in given.vars:
        for name, held in list(owner.vars.items()):
            if isinstance(name, str) and isinstance(held, Const):
                vm.store(owner, name, unstable(vm, held, call.node))
    for name, value in entries_of(given).items():
        if isinstance(name, str):
            vm.set_attribute(owner, name, value, call.node)
    return NONE


@method(ATTRIBUTE_DICT, "__getitem__")
def _read_attribute(vm: Interpreter, call: Call) -> Value | None:
    owner, name = _owner(call), constant(call.args[1])
    return vm.attribute(owner, name, call.node) if owner and isinstance(name, str) else None


@method(ATTRIBUTE_DICT, "__setitem__")
def _write_attribute(vm: Interpreter, call: Call) -> Value | None:
    owner, name = _owner(call), constant(call.args[1])
    if owner is None or not isinstance(name, str):
        return None
    vm.set_attribute(owner, name, call.args[2], call.node)
    return NONE
