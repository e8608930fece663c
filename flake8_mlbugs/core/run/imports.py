"""Import statements, and the members of the project's other modules."""

from __future__ import annotations

import ast
import os
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.run.lazy import own_member
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.definitions import Class, Function, Module
from flake8_mlbugs.core.values.kinds import Choice, Const, Data, External, Value, exact_items
from flake8_mlbugs.source.bindings import STAR, binding_statements, statements_in
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.unparsed import may_offer

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def module_value(vm: Interpreter, source: SourceModule) -> Module:
    module = vm.modules.get(source)
    if module is None:
        module = vm.modules[source] = Module(source)
        module.born = vm.main.born
        if source.tree:
            module.pending = source.memo(binding_statements, source.tree)
    return module


class Imported(Value):
    """A name imported from the project; the other file is read only if the name is used."""

    volatile = True

    def __init__(self, source: SourceModule, name: str | None) -> None:
        self.source = source
        self.name = name
        self.target: Value | None = None

    def resolve(self, vm: Interpreter) -> Value:
        if self.target is None:
            self.target = unknown = Data()
            module = module_value(vm, self.source)
            if self.name is None:
                self.target = module
            else:
                unknown.names, unknown.born = (self.name,), module.born
                self.target = module_member(vm, module, self.name, self) or unknown
        return self.target


def module_member(vm: Interpreter, module: Module, name: str, asker: Imported | None = None) -> Value | None:
    value = own_member(vm, module, name)
    # `from . import x` in a package's own __init__ means the submodule.
    if isinstance(value, Imported) and value.source is module.source and value.name == name:
        value = None
    after_line = module.pending[name][-1].lineno if value and name in module.pending else 0
    submodule = None if value else vm.project.submodule(module.source, name)
    if value is None or any(each.lineno > after_line > 0 for each in module.pending.get(STAR, ())):
        # Only its own namesake hides a submodule: `from .resnet import *`, with a function `resnet`.
        value = from_star_imports(vm, module, name, after_line, namesake=bool(submodule)) or value
    if value is None and submodule:
        return module_value(vm, submodule)
    if value is None and module.source.is_package and STAR not in module.pending:
        # A folder that lacks the name was not what the import meant, if a library of its name has it.
        dotted = f"{os.path.basename(module.source.folder)}.{name}"
        if vm.models.has_callee(dotted):
            return library(vm, dotted)
    if value is None or value is asker:
        return None
    value = vm.current(value) if value.volatile else value
    if isinstance(value, Choice) and any(isinstance(each, (Function, Class)) for each in value.options()):
        return _settled_by_astroid(vm, module, name) or value
    return value


def _settled_by_astroid(vm: Interpreter, module: Module, name: str) -> Value | None:
    """A re-export that depends on a condition which the plain reading could not decide."""
    statements = module.pending.get(name, ())
    if not any(isinstance(node, ast.ImportFrom) for top in statements for node in statements_in([top])):
        return None
    from flake8_mlbugs.source.reexports import find_definition

    found = find_definition(vm.project.files, module.source.path, name, vm.project.roots(module.source))
    source = vm.project.read(found[0]) if found else None
    if found and source and source is not module.source:
        return module_member(vm, module_value(vm, source), found[1])
    return None


def from_star_imports(
    vm: Interpreter, module: Module, name: str, after_line: int = 0, *, namesake: bool = False
) -> Value | None:
    own_member(vm, module, STAR)
    if not module.star_imports or name.startswith("__"):
        return None
    # One search asks each module once: star imports form cycles, and many ways to one module.
    is_outermost = name not in vm.star_searches
    asked, question = vm.star_searches.setdefault(name, {}), (module, after_line, namesake)
    if question not in asked:
        asked[question] = None
        asked[question] = _search_stars(vm, module, name, after_line, namesake=namesake)
    if is_outermost:
        del vm.star_searches[name]
    return asked[question]


def _search_stars(
    vm: Interpreter, module: Module, name: str, after_line: int, *, namesake: bool
) -> Value | None:
    for node in reversed(module.star_imports):
        if namesake and (node.module or "").rpartition(".")[2] != name:
            continue
        if node.lineno <= after_line:
            break
        if not vm.budget.may_open(node):
            lookup = vm.new_call(vm.frame.statement or node, ops.UNNAMED, [])
            vm.lose_sight(lookup, module, Reason.STAR_IMPORTS)
            break
        if value := _from_star_import(vm, module, node, name):
            return value
    return None


def _from_star_import(vm: Interpreter, module: Module, node: ast.ImportFrom, name: str) -> Value | None:
    source = vm.project.find(module.source, node.module or "", node.level)
    if source is None:
        outside = _outside(vm, node)
        return vm.models.member(outside, name) if vm.models.is_modelled(f"{outside.name}.{name}") else None
    if not source.is_package and not may_offer(source, name):
        return None
    other = module_value(vm, source)
    may_bind = name in other.pending or STAR in other.pending or source.is_package
    value = module_member(vm, other, name) if may_bind else None
    return value if value and _star_exports(vm, other, name) else None


def _star_exports(vm: Interpreter, module: Module, name: str) -> bool:
    if "__all__" not in module.pending:
        return not name.startswith("_")
    listed = exact_items(own_member(vm, module, "__all__"))
    if listed is not None and all(isinstance(each, Const) for each in listed):
        return any(isinstance(each, Const) and each.value == name for each in listed)
    from flake8_mlbugs.source.reexports import star_names

    names = star_names(vm.project.files, module.source.path, vm.project.roots(module.source))
    return name in names if names is not None else not name.startswith("_")


def library(vm: Interpreter, dotted: str) -> External:
    """A module outside the project."""
    module = vm.models.external(dotted)
    if module.root not in vm.libraries:
        vm.libraries.add(module.root)
        for read in vm.models.package_readers:
            read(vm, module.root)
    return module


def run_import(vm: Interpreter, node: ast.Import) -> None:
    for alias in node.names:
        dotted = alias.name if alias.asname else alias.name.partition(".")[0]
        source = vm.project.find(vm.scope.module.source, dotted)
        value = Imported(source, None) if source else library(vm, dotted)
        vm.store(vm.scope, alias.asname or dotted, value)


def _outside(vm: Interpreter, node: ast.ImportFrom) -> External:
    return library(vm, "_" * node.level + (node.module or ""))


def run_import_from(vm: Interpreter, node: ast.ImportFrom) -> None:
    module = vm.scope.module
    if node.names[0].name == STAR:
        module.star_imports.append(node)
        if module is vm.main:
            _override_by_star(vm, node.lineno)
        return
    source = vm.project.find(module.source, node.module or "", node.level)
    outside = None if source else _outside(vm, node)
    for alias in node.names:
        if source:
            vm.store(vm.scope, alias.asname or alias.name, Imported(source, alias.name))
        elif outside:
            vm.store(vm.scope, alias.asname or alias.name, vm.models.member(outside, alias.name))


def _override_by_star(vm: Interpreter, line: int) -> None:
    for name, old in list(vm.main.vars.items()):
        if isinstance(name, str) and (
            isinstance(old, (Function, Class)) or (isinstance(old, Imported) and old.name)
        ):
            if new := from_star_imports(vm, vm.main, name, line - 1):
                vm.store(vm.main, name, new)
