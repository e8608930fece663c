"""What a function may come to do, told from digests before it is run."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar, cast

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import ANY
from flake8_mlbugs.index.call_graph import Reachable

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter
    from flake8_mlbugs.core.run.registry import Models

_Question = TypeVar("_Question", bound=Callable[..., bool | None])


def _remembered(question: _Question) -> _Question:
    def ask(vm: Interpreter, definition: Function | Class, *about: object) -> bool | None:
        key = question, definition.node, about
        if key not in vm.outlooks:
            vm.outlooks[key] = question(vm, definition, *about)
        return vm.outlooks[key]

    return cast("_Question", ask)


def _reachable(vm: Interpreter, definition: Function | Class) -> Reachable:
    source = definition.at.module
    if isinstance(definition, Class):
        nodes: list[ast.AST] = [definition.node, *definition.node.body]
    else:
        nodes = [definition.node, definition.owner.node] if definition.owner else [definition.node]
    return Reachable(vm.call_graph, [(source, each) for each in nodes], len(nodes) + limits.OUTLOOK)


@_remembered
def _calls_one_of(vm: Interpreter, definition: Function | Class, names: frozenset[str]) -> bool | None:
    """None if the nearest code does not, and there is more."""
    reachable = _reachable(vm, definition)
    if any(not names.isdisjoint(each.calls) for each in reachable):
        return True
    return None if reachable.is_unfinished else False


def _driving(vm: Interpreter, definition: Function | Class) -> bool | None:
    if isinstance(definition, Function) and definition.name in vm.models.driving_hooks:
        return True
    return _calls_one_of(vm, definition, vm.models.derived(_driving_calls))


def drives(vm: Interpreter, definition: Function | Class) -> bool:
    """Whether it or the code near it trains, fits or evaluates, or it is a hook in which a library does."""
    return _driving(vm, definition) is True


def may_drive(vm: Interpreter, definition: Function | Class) -> bool:
    return _driving(vm, definition) is not False


def updates(vm: Interpreter, definition: Function | Class) -> bool:
    """Whether it or the code near it computes or applies gradients."""
    return _calls_one_of(vm, definition, vm.models.derived(_updating_calls)) is True


def calls(vm: Interpreter, definition: Function | Class, last_name: str) -> bool:
    return _calls_one_of(vm, definition, frozenset({last_name})) is True


@_remembered
def mentions(vm: Interpreter, function: Function, attributes: frozenset[str]) -> bool:
    """Whether it may come to use one of these attributes or methods."""
    reachable = _reachable(vm, function)
    return any(not attributes.isdisjoint(each.attributes) for each in reachable) or reachable.is_unfinished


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
        or reachable.is_unfinished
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
        or reachable.is_unfinished
    )


def _driving_calls(models: Models) -> frozenset[str]:
    return frozenset(models.driving_calls)


def _updating_calls(models: Models) -> frozenset[str]:
    return frozenset(models.updating_calls)


def _methods_of_unknowns(models: Models) -> frozenset[str]:
    modelled = {name for table in (models.methods, models.attributes) for on, name in table if on == ANY}
    modelled.update(topic[1:] for topic in models.awaited if topic.startswith("."))
    return frozenset(modelled.difference(dir(str), dir(list), dir(dict))) | models.driving_calls


def _modelled_callees(models: Models) -> frozenset[str]:
    names = {name.rpartition(".")[2] for name in models.functions}
    return frozenset(names.union((name for _, name in models.methods), models.awaited_callees))
