"""Binds values to assignment targets."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.flow.notes import Augmented, Unpacked
from flake8_mlbugs.core.run.library_calls import apply_models
from flake8_mlbugs.core.run.names import assign_name
from flake8_mlbugs.core.run.operators import BINARY, combine
from flake8_mlbugs.core.run.subscripts import set_item
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.kinds import (
    Choice,
    Const,
    Data,
    Entity,
    List,
    Some,
    Tuple,
    Value,
    exact_items,
    sequence_of,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def assign(vm: Interpreter, target: ast.expr, value: Value) -> None:
    if isinstance(target, ast.Name):
        assign_name(vm, target.id, value, target)
    elif isinstance(target, ast.Attribute):
        vm.set_attribute(vm.eval(target.value), target.attr, value, target)
    elif isinstance(target, ast.Subscript):
        set_item(vm, vm.eval(target.value), vm.eval(target.slice), value, target)
    elif isinstance(target, (ast.Tuple, ast.List)):
        parts = _unpack(vm, value, target)
        vm.emit(Unpacked(vm.site(target), value, parts))
        for each, part in zip(target.elts, parts, strict=True):
            assign(vm, each.value if isinstance(each, ast.Starred) else each, vm.current(part))
        return
    if vm.assignments is not None:
        vm.assignments.append((vm.site(target), value))


def _unpack(vm: Interpreter, value: Value, target: ast.Tuple | ast.List) -> list[Value]:
    count = len(target.elts)
    star = next((n for n, each in enumerate(target.elts) if isinstance(each, ast.Starred)), None)
    if isinstance(value, Choice) and value.holds_objects:
        fitting = [(guards, each) for guards, each in value.alternatives if _may_fit(each, count, star)]
        if fitting:
            rows = [[(guards, part) for part in _unpack(vm, each, target)] for guards, each in fitting]
            return [join(column, vm.site(target)) for column in zip(*rows, strict=True)]
    sequence = sequence_of(value)
    if star is None and (models := vm.models.methods_for(value.types, "__unpack__")):
        modelled = apply_models(vm, models, vm.new_call(target, ops.UNPACK, [value, Const(count)]))
        sequence = sequence_of(modelled) or sequence
    items = sequence.items if sequence else ()
    if star is None:
        if sequence and sequence.exact and len(items) == count:
            return list(items)
        if sequence and len(every := list(sequence.flattened())) == count and not _repeats(items):
            # The unpacking would raise if one of those that a condition adds were missing.
            return every
        if len(items) == 1 and isinstance(run := items[0], Some) and len(run.items) == 1:
            return [Data(vm.new_call(target, ops.UNPACK, [run.items[0], Const(n)])) for n in range(count)]
        ends = _at_the_ends(items, count)
        return [
            ends.get(n) or vm.derive(vm.new_call(target, ops.UNPACK, [value, Const(n)]), ())
            for n in range(count)
        ]
    rest_end = len(items) - (count - star - 1)
    if sequence and rest_end >= star and Tuple((*items[:star], *items[rest_end:])).exact:
        return [*items[:star], List(None, items[star:rest_end]), *items[rest_end:]]
    return [
        Data(vm.new_call(target, ops.UNPACK, [value, Const(n if n < star else None)])) for n in range(count)
    ]


def _at_the_ends(items: tuple[Value, ...], count: int) -> dict[int, Value]:
    """By their places among `count` targets, the items that come before and after a run: `(*state, key)`."""
    runs = [n for n, each in enumerate(items) if isinstance(each, Some)]
    if not runs:
        return {}
    head, tail = items[: runs[0]], items[runs[-1] + 1 :]
    if len(head) + len(tail) > count:
        return {}
    return {**dict(enumerate(head)), **dict(enumerate(tail, count - len(tail)))}


def _repeats(items: tuple[Value, ...]) -> bool:
    return any(isinstance(each, Some) and (each.repeated or _repeats(each.items)) for each in items)


def _may_fit(value: Value, count: int, star: int | None) -> bool:
    items = exact_items(value)
    return not isinstance(value, Const) and (items is None or star is not None or len(items) == count)


def run_assign(vm: Interpreter, node: ast.Assign) -> None:
    value = vm.evaluators[type(node.value)](vm, node.value)
    for target in node.targets:
        if type(target) is ast.Name and vm.assignments is None:
            assign_name(vm, target.id, value, target)
        else:
            assign(vm, target, value)


def run_annotated(vm: Interpreter, node: ast.AnnAssign) -> None:
    if node.value:
        assign(vm, node.target, vm.eval(node.value))


def run_augmented(vm: Interpreter, node: ast.AugAssign) -> None:
    target = node.target
    owner = index = None
    if isinstance(target, ast.Name):
        old = vm.eval(target)
    else:
        owner = vm.eval(target.value)
        if isinstance(target, ast.Attribute):
            old = vm.attribute(owner, target.attr, target)
        else:
            old = vm.item(owner, index := vm.eval(target.slice), target)
    call = vm.new_call(node, BINARY[type(node.op)], [old, vm.eval(node.value)])
    if (
        call.op == ops.ADD
        and sequence_of(old)
        and not isinstance(old, (Tuple, Data))
        and isinstance(old, Entity)
    ):
        vm.extend(old, call.args[1], call)
        return
    new = combine(vm, call)
    vm.emit(Augmented(call, new))
    if owner and index:
        set_item(vm, owner, index, new, target)
    elif owner and isinstance(target, ast.Attribute):
        vm.set_attribute(owner, target.attr, new, target)
    else:
        assign(vm, target, new)
