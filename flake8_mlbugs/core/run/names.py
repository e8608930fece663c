"""Reads and writes variables."""

from __future__ import annotations

import ast
import builtins
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.notes import OuterSet, Replaced
from flake8_mlbugs.core.run.imports import from_star_imports, library
from flake8_mlbugs.core.run.lazy import own_member
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.definitions import Module, Scope
from flake8_mlbugs.core.values.kinds import Const, Data, Entity, Value
from flake8_mlbugs.index.digests import outer_names
from flake8_mlbugs.source.bindings import STAR
from flake8_mlbugs.source.modules import SourceModule

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_BUILTINS = frozenset(vars(builtins)) | {"exit", "quit", "display"}
_MAX_NAMES = 6


def hint(value: Value, name: str) -> None:
    """Remember what the user called a value."""
    if isinstance(value, Entity) and name not in value.names and len(value.names) < _MAX_NAMES:
        value.names += (name,)


def load(vm: Interpreter, node: ast.Name) -> Value:
    value = vm.scope.vars.get(node.id) or _lookup(vm, node.id)
    return vm.current(value) if value.volatile else value


def _lookup(vm: Interpreter, name: str) -> Value:
    scope: Scope | None = vm.scope
    while scope:
        if name in scope.pending and (value := own_member(vm, scope, name)):
            return value
        if name in scope.vars:
            return scope.vars[name]
        scope = scope.parent
    module = vm.scope.module
    may_have_stars = module.star_imports or STAR in module.pending
    value = (from_star_imports(vm, module, name) if may_have_stars else None) or _unbound(vm, module, name)
    module.vars[name] = value
    return value


def _unbound(vm: Interpreter, module: Module, name: str) -> Value:
    if name == "__name__":
        return Const("__main__" if module is vm.main else "imported")
    if name in _BUILTINS:
        return vm.models.external(f"builtins.{name}")
    if name in vm.models.customary_names:
        return library(vm, vm.models.customary_names[name])
    unknown = Data()
    unknown.names, unknown.born = (name,), module.born
    return unknown


def _rebound_elsewhere(module: SourceModule) -> frozenset[str]:
    # The text only spares most modules the walk.
    if module.tree is None or ("global" not in module.source and "nonlocal" not in module.source):
        return frozenset()
    return frozenset(outer_names(module.tree))


def assign_name(vm: Interpreter, name: str, value: Value, node: ast.AST) -> None:
    scope = vm.scope
    if isinstance(value, Const):
        source = scope.module.source
        if name in source.memo(_rebound_elsewhere, source):
            value = unstable(vm, value, node)
    hint(value, name)
    if name in scope.outer_names:
        scope = scope.outer_names[name]
        vm.emit(OuterSet(vm.site(node), name, scope, value))
    if scope.born < vm.fork_born:
        vm.journal.append((scope, name, old := scope.vars.get(name)))
        if old and old in vm.ranked:
            vm.emit(Replaced(vm.site(node), old, value))
    scope.vars[name] = value


def unstable(vm: Interpreter, value: Value, node: ast.AST) -> Data:
    """A constant that other code, or a later iteration, may have changed by the time it is read."""
    return Data(vm.new_call(node, ops.UNSTABLE, [value]))


def declare_outer(vm: Interpreter, node: ast.Global | ast.Nonlocal) -> None:
    scope = vm.scope
    for name in node.names:
        owner = scope.module if isinstance(node, ast.Global) else scope.parent
        while owner and owner.parent and name not in owner.vars:
            owner = owner.parent
        if owner and owner is not scope:
            scope.outer_names = {**scope.outer_names, name: owner}
