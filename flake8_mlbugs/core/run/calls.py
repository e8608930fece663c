"""Evaluates calls, and sends each to the code or model that it means."""

from __future__ import annotations

import ast
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.flow.notes import Dispatched
from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.run import attributes, classes, described, functions, generators, library_calls
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function, Method, Super
from flake8_mlbugs.core.values.kinds import (
    MAPPING,
    NONE,
    OTHER_ENTRIES,
    Attribute,
    Choice,
    Data,
    Dict,
    Entity,
    External,
    Object,
    Some,
    TooMany,
    Value,
    Wrapper,
    entries_of,
)
from flake8_mlbugs.core.values.sites import TRIED

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def evaluate_call(vm: Interpreter, node: ast.Call) -> Value:
    func = node.func
    if type(func) is ast.Attribute:
        if func.attr in vm.models.inert_methods:
            return NONE
        receiver = vm.evaluators[type(func.value)](vm, func.value)
        return call_method(vm, receiver, func.attr, _arguments(vm, node))
    callee = vm.evaluators[type(func)](vm, func)
    return call(vm, callee, _arguments(vm, node))


def _arguments(vm: Interpreter, node: ast.Call) -> Call:
    args: list[Value] = []
    is_spread = False
    for each in node.args:
        if type(each) is ast.Starred:
            args += vm.items(vm.eval(each.value), vm.site(each))
            is_spread = True
        else:
            args.append(vm.evaluators[type(each)](vm, each))
    if node.keywords:
        keywords, is_open = _keywords(vm, node)
        result = Call(node, vm.context, vm.tail, ops.UNNAMED, args, keywords)
        if is_open:
            result.open_keywords = True
    else:
        result = Call(node, vm.context, vm.tail, ops.UNNAMED, args)
    if is_spread and Some in (kinds := list(map(type, args))):
        known = kinds.index(Some)
        result.args, result.rest = args[:known], tuple(args[known:])
    return result


def _keywords(vm: Interpreter, node: ast.Call) -> tuple[dict[str, Value], bool]:
    """The keyword arguments, and whether there may be more."""
    keywords: dict[str, Value] = {}
    is_open = False
    for keyword in node.keywords:
        value = vm.evaluators[type(keyword.value)](vm, keyword.value)
        if keyword.arg:
            keywords[keyword.arg] = value
        elif isinstance(value, Dict):
            keywords.update(_named_entries(vm, value))
            is_open |= OTHER_ENTRIES in value.vars
        else:
            is_open = True
            keywords["**"] = value
            if type(value) is Choice:
                keywords.update(_entries_of_any(vm, value, keyword))
            elif MAPPING in value.types:
                keywords.update(_named_entries(vm, value))
    return keywords, is_open


def _named_entries(vm: Interpreter, mapping: Value) -> dict[str, Value]:
    """As they are now: one may have been changed in place since it was stored."""
    return {key: vm.current(held) for key, held in entries_of(mapping).items() if isinstance(key, str)}


def _entries_of_any(vm: Interpreter, mappings: Choice, node: ast.AST) -> dict[str, Value]:
    """The entries of a dict that each branch builds in its own way. Where one lacks a key, it is unknown."""
    held = [(guards, entries_of(each)) for guards, each in mappings.alternatives]
    keys = dict.fromkeys(key for _, entries in held for key in entries if isinstance(key, str))
    return {
        key: join([(guards, entries.get(key) or Data()) for guards, entries in held], vm.site(node))
        for key in keys
    }


def call(vm: Interpreter, callee: Value, made: Call) -> Value:
    """Call any value. `made` holds the arguments, and must not have been used for another call."""
    if vm.models.descriptions and (result := described.call(vm, callee, made)):
        return result
    if type(callee) is External:
        return library_calls.call_external(vm, callee, made)
    if type(callee) is Function:
        if callee.kind == "contextmanager":
            return functions.Suspended(callee, made)
        if generators.waits(vm, callee):
            return generators.Waiting(callee, made)
        return functions.run(vm, callee, made)
    if type(callee) is Method:
        return call(vm, callee.function, made.with_args([callee.receiver, *made.args]))
    if type(callee) is Class:
        return classes.instantiate(vm, callee, made)
    if type(callee) is Wrapper:
        return callee.invoke(vm, made)
    if type(callee) is Attribute:
        return _call_undefined(vm, callee.owner, callee.name, made, callee)
    if callee.origin and callee.origin.op == ops.OR:
        # `(new_name or old_name)()`
        return call(vm, vm.either(callee.origin.args, made), made)
    return call_method(vm, callee, "__call__", made)


def call_method(vm: Interpreter, receiver: Value, name: str, made: Call) -> Value:
    """Call `receiver.name`. `made` holds the other arguments."""
    if vm.models.descriptions and (result := described.call_method(vm, receiver, name, made)):
        return result
    if type(receiver) is External and name != "__call__":
        return library_calls.call_external(
            vm, receiver.members.get(name) or vm.models.member(receiver, name), made
        )
    if type(receiver) is Choice and (receiver.holds_objects or name == "__call__"):
        use = library_calls.as_method_call(receiver, name, made)
        return library_calls.through_options(vm, receiver, use, partial(_call_each, vm, receiver, name, made))
    if type(receiver) is TooMany:
        vm.lose_sight(library_calls.as_method_call(receiver, name, made), receiver, Reason.ALTERNATIVES)
    found = attributes.defined_attribute(vm, receiver, name, made.node)
    if found is None or (type(found) is Attribute and found.owner is receiver and found.name == name):
        if type(receiver) is Super:
            inherited = library_calls.call_library_method(vm, receiver.receiver, name, made)
            return inherited or described.call_unknown_method(vm, receiver.receiver, name, made)
        return _call_undefined(vm, receiver, name, made, found)
    if name in vm.models.watched_methods and type(receiver) is Object and type(found) is Method:
        if result := library_calls.call_library_method(vm, receiver, f"<{name}>", made):
            return result
    return call(vm, found, made)


def _call_each(vm: Interpreter, choice: Choice, name: str, made: Call) -> Value:
    def attempt(option: Value) -> Value:
        fresh = made.with_args([vm.current(each) for each in made.args])
        fresh.context, fresh.previous = vm.context, vm.tail
        return call(vm, option, fresh) if name == "__call__" else call_method(vm, option, name, fresh)

    present = choice.without_constants()
    if len(present) == 1:
        return attempt(present[0][1])
    if name == "__call__" and len(made.args) > 1:
        present = [each for each in present if not _takes_fewer(vm, each[1], len(made.args))] or present
    vm.emit(Dispatched(made, choice))
    alike = Counter(guards for guards, _ in present)
    # Classes and plain functions that one name picks from seldom take the same arguments.
    is_mixed = {Class, Function} <= {type(each) for _, each in present}

    def try_out(option: Value) -> Value:
        with vm.ambient(**{TRIED: option}):
            return attempt(option)

    arms = [
        (guards, partial(try_out if is_mixed or alike[guards] > 1 else attempt, each))
        for guards, each in present
    ]
    return vm.branch(arms, made.node)


def _takes_fewer(vm: Interpreter, network: Value, count: int) -> bool:
    """A candidate whose `forward` would refuse this many arguments is not the one that the call is for."""
    if type(network) is not Object or not network.cls or "forward" in network.vars:
        return False
    if any("__call__" in each.pending for each in network.cls.lineage):
        return False
    forward = classes.find_member(vm, network.cls.lineage, "forward")
    if type(forward) is not Function or forward.decorators or forward.node.args.vararg:
        return False
    return len(forward.positional_parameters) <= count


def _call_undefined(
    vm: Interpreter, receiver: Value, name: str, made: Call, attribute: Value | None
) -> Value:
    vm.budget.steps += 1
    if result := library_calls.call_library_method(vm, receiver, name, made):
        return result
    is_project_object = isinstance(receiver, Object) and receiver.cls is not None
    if name != "__call__" and (is_project_object or (isinstance(receiver, Entity) and receiver.is_duck)):
        # `self.net(x)` may call an object that is held in an attribute.
        held = attribute or attributes.placeholder(vm, receiver, name, made.node)
        if result := library_calls.call_library_method(vm, held, "__call__", made):
            return result
        if is_project_object and not described.is_idle(vm, held):
            return vm.escape(held, library_calls.as_method_call(receiver, name, made))
    return described.call_unknown_method(vm, receiver, name, made)
