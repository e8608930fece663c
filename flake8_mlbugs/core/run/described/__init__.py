"""Lets a row stand in for the function or class that it names, inside the project or outside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.run import library_calls
from flake8_mlbugs.core.run.described.dotted_names import names_of, names_of_method
from flake8_mlbugs.core.run.imports import library
from flake8_mlbugs.core.run.registry import Description
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function, Method, Module, Super
from flake8_mlbugs.core.values.kinds import Attribute, Choice, Entity, External, Object, Value, is_assigned
from flake8_mlbugs.core.values.ops import Op

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MANAGING = ("__enter__", "__exit__")


def _find(vm: Interpreter, names: Iterable[str]) -> Description | None:
    """The row of one of these names; failing that, the nearest row that covers what is below it."""
    rows, names = vm.models.descriptions, list(names)
    found = next(filter(None, map(rows.get, names)), None)
    for name in names:
        above = name
        while found is None and (above := above.rpartition(".")[0]):
            found = rows.get(f"{above}.*")
            if (row := rows.get(above)) and row.like:
                found = found or row._replace(like=row.like + name.removeprefix(above))
            elif row and not (row.handler or row.caller):
                vm.matched_rows.add(row.name)  # the library tables hold what it says
    if found:
        vm.matched_rows.add(found.name)
    return found


def call(vm: Interpreter, callee: Value, made: Call) -> Value | None:
    """None if no row stands in for the call."""
    if type(callee) is Attribute:
        return call_method(vm, callee.owner, callee.name, made)
    if not isinstance(callee, External | Function | Class):
        return None
    names = names_of(vm, callee)
    row = _find(vm, names)
    if row is None:
        return None
    if isinstance(callee, Function) and callee.owner and callee.kind != "static":
        if row.like and row.name not in names:
            return None  # a method of a class that is like another, called from the class's own code
        made = made.with_args(made.args)
        made.is_method = bool(made.args)
    made.name = callee.name if made.is_method and isinstance(callee, Function) else names[0]
    return _apply(vm, row, callee, made)


def call_method(vm: Interpreter, receiver: Value, name: str, made: Call) -> Value | None:
    """For a method that the project does not define. One that it does is called as a function."""
    if type(receiver) is External:
        return None if name == "__call__" else call(vm, vm.models.member(receiver, name), made)
    if isinstance(receiver, Module | Choice) or _is_defined(receiver, name):
        return None
    row = _find(vm, names_of_method(vm, receiver, name))
    if row and row.like and not f"{row.name}.".endswith(f".{name}.") and not isinstance(receiver, Class):
        return None  # the instance has the other class's methods already
    if row is None and name in _MANAGING and is_idle(vm, receiver):
        return vm.derive(library_calls.as_method_call(receiver, name, made), ())
    if row is None or row.name.endswith("*"):
        return None
    owner = receiver.receiver if type(receiver) is Super else receiver
    return _apply(vm, row, owner, library_calls.as_method_call(owner, name, made))


def call_unknown_method(vm: Interpreter, receiver: Value, name: str, made: Call) -> Value:
    """A row for all that is below a name comes last: a tensor from such a package still has `backward`."""
    if vm.models.descriptions and (row := _find(vm, names_of_method(vm, receiver, name))) and row.is_idle:
        return library_calls.keep(vm, receiver, library_calls.as_method_call(receiver, name, made))
    return library_calls.call_unmodelled_method(vm, receiver, name, made)


def _is_defined(receiver: Value, name: str) -> bool:
    if isinstance(receiver, Entity) and is_assigned(receiver, name):
        return True
    if type(receiver) is Super:
        lineage = receiver.cls.lineage[1:]
    else:
        cls = receiver.cls if isinstance(receiver, Object) else receiver
        lineage = cls.lineage if isinstance(cls, Class) else []
    return any(name in each.pending for each in lineage)


def _apply(vm: Interpreter, row: Description, callee: Value, made: Call) -> Value | None:
    if not row.like:
        made.op = Op(f".{made.name}" if made.is_method else made.name)
        return row.handler(vm, made, callee) if row.handler else None
    result = library_calls.call_external(
        vm, library(vm, row.like), made.with_args(made.args[made.is_method :])
    )
    if type(result) is Object and result.origin and result.origin.node is made.node and not result.cls:
        # With a type of its own, a method that only this class has is out of sight, and may have a row.
        result.types += (row.name,)
    return result


def as_a_base(vm: Interpreter, base: Value) -> Value:
    row = _find(vm, names_of(vm, base)) if isinstance(base, External | Class) else None
    return library(vm, row.like) if row and row.like else base


def is_idle(vm: Interpreter, value: Value) -> bool:
    """Whether a decorator, context manager or iterator is said to do nothing."""
    row = _find(vm, names_of(vm, value)) if vm.models.descriptions else None
    return row is not None and row.is_idle


def caller_of(
    vm: Interpreter, function: Function
) -> Callable[[Interpreter, Call, Callable[[], object]], None] | None:
    """How a function is said to be called. A method is called as the one that it overrides is."""
    names = list(names_of(vm, function))
    if cls := function.owner:
        bases = [name for each in cls.lineage[1:] for name in names_of(vm, each)]
        names += [f"{base}.{function.name}" for base in (*bases, *cls.instance_types)]
    for row in filter(None, map(vm.models.descriptions.get, names)):
        if row.caller:
            vm.matched_rows.add(row.name)
            return row.caller
    return None


def names_of_unseen(vm: Interpreter, unseen: Unseen) -> list[str]:
    """The names that a row for this loss of sight could have."""
    callee, made = unseen.callee, unseen.at
    if unseen.reason is Reason.CALLER:
        return names_of(vm, callee) if isinstance(callee, Function) else []
    if unseen.reason in (Reason.ORDER, Reason.STEPS, Reason.ALTERNATIVES):
        return []
    if unseen.reason is Reason.CALL and made.is_method and not isinstance(callee, Function | Method):
        return names_of_method(vm, made.first, made.name)
    if unseen.reason is Reason.CALL and made.op == ops.CALL and not isinstance(callee, Function | Method):
        return []
    return names_of(vm, callee)
