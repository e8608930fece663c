"""What a function may come to do, told from digests before it is run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, cast

from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import ANY
from flake8_mlbugs.index.call_graph import Code, Reachable

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter
    from flake8_mlbugs.core.run.registry import Models

_Question = TypeVar("_Question", bound=Callable[..., bool])


def _remembered(question: _Question) -> _Question:
    def ask(vm: Interpreter, definition: Function | Class, *about: object) -> bool:
        key = question, definition.node, about
        if key not in vm.outlooks:
            vm.outlooks[key] = question(vm, definition, *about)
        return vm.outlooks[key]

    return cast("_Question", ask)


def _reachable(vm: Interpreter, definition: Function | Class) -> Reachable:
    source = definition.at.module
    if isinstance(definition, Class):
        return Reachable(vm.call_graph, [(source, each) for each in (definition.node, *definition.node.body)])
    code: list[Code] = [(source, definition.node)]
    if definition.owner:
        code.append((source, definition.owner.node))
    return Reachable(vm.call_graph, code)


@_remembered
def drives(vm: Interpreter, definition: Function | Class) -> bool:
    """Whether it may train, fit or evaluate a model, or is a hook in which a library does."""
    return (isinstance(definition, Function) and definition.name in vm.models.driving_hooks) or any(
        not vm.models.driving_calls.isdisjoint(each.calls) for each in _reachable(vm, definition)
    )


@_remembered
def updates(vm: Interpreter, definition: Function | Class) -> bool:
    """Whether it may compute or apply gradients."""
    return any(not vm.models.updating_calls.isdisjoint(each.calls) for each in _reachable(vm, definition))


@_remembered
def may_call(vm: Interpreter, definition: Function | Class, last_name: str) -> bool:
    return any(last_name in each.calls for each in _reachable(vm, definition))


@_remembered
def mentions(vm: Interpreter, function: Function, attributes: frozenset[str]) -> bool:
    """Whether it may come to use one of these attributes or methods."""
    return any(not attributes.isdisjoint(each.attributes) for each in _reachable(vm, function))


@_remembered
def meets_a_library(vm: Interpreter, definition: Function | Class) -> bool:
    """Whether it may make an event when it is run on unknown arguments."""
    reachable = _reachable(vm, definition)
    return (
        any(
            reachable.leaves_the_project
            or not vm.models.derived(_methods_of_unknowns).isdisjoint(each.attributes)
            or not each.names.isdisjoint(vm.models.customary_names)
            or not vm.models.noted_calls.isdisjoint(each.calls)
            for each in reachable
        )
        or reachable.leaves_the_project
        or not vm.models.noted_calls.isdisjoint(reachable.imported)
    )


@_remembered
def is_inert(vm: Interpreter, definition: Function | Class) -> bool:
    """Whether, given any arguments, it changes nothing and makes no event."""
    reachable = _reachable(vm, definition)
    return not (
        any(
            each.stores
            or each.calls_a_local
            or reachable.leaves_the_project
            or not vm.models.derived(_modelled_callees).isdisjoint(each.calls)
            for each in reachable
        )
        or reachable.leaves_the_project
    )


def _methods_of_unknowns(models: Models) -> frozenset[str]:
    modelled = {name for table in (models.methods, models.attributes) for on, name in table if on == ANY}
    modelled.update(topic[1:] for topic in models.awaited if topic.startswith("."))
    return frozenset(modelled.difference(dir(str), dir(list), dir(dict))) | models.driving_calls


def _modelled_callees(models: Models) -> frozenset[str]:
    names = {name.rpartition(".")[2] for name in models.functions}
    return frozenset(names.union((name for _, name in models.methods), models.awaited_callees))
