"""The dotted names under which a user would import a value, the most natural one first."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.imports import module_member, module_value
from flake8_mlbugs.core.values.definitions import Class, Function, Method, Module, Super
from flake8_mlbugs.core.values.kinds import ANY, Attribute, External, Object, Value, Wrapper
from flake8_mlbugs.source.modules import SourceModule

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_MAX_LINKS = 6


def names_of(vm: Interpreter, value: Value, links: int = _MAX_LINKS) -> list[str]:
    """An object goes by its classes, and the result of a library's function by that function."""
    if isinstance(value, External):
        return [value.name]
    if isinstance(value, Function | Class):
        return _names_of_definition(vm, value)
    if isinstance(value, Module):
        return _names_of_module(vm, value.source)
    if not links:
        return []
    if isinstance(value, Method | Super):
        return names_of(vm, value.function if isinstance(value, Method) else value.receiver, links - 1)
    if isinstance(value, Attribute):
        return [f"{name}.{value.name}" for name in names_of(vm, value.owner, links - 1)]
    types = [name for name in value.types if name != ANY and name[0] != "<" and name != "builtins.object"]
    types.sort(key=vm.models.is_transparent)
    if isinstance(value, Object) and value.cls:
        return [name for cls in value.cls.lineage for name in _names_of_definition(vm, cls)] + types
    made = value.origin
    if types or made is None:
        return types
    if made.is_method:
        return _names_of_method(vm, made.first, made.name, links - 1)
    # What `getattr` or `import_module` gives may be anything, so one row cannot describe it.
    is_named = "." in made.name and not made.name.startswith(("builtins.", "importlib."))
    return [made.name] if is_named and made.op == made.name else []


def names_of_method(vm: Interpreter, receiver: Value, method: str) -> list[str]:
    return _names_of_method(vm, receiver, method, _MAX_LINKS)


def _names_of_method(vm: Interpreter, receiver: Value, method: str, links: int) -> list[str]:
    owners = names_of(vm, receiver, links)
    if method == "__call__" and isinstance(receiver, Attribute | External):
        return owners
    return [f"{name}.{method}" for name in owners]


def _names_of_module(vm: Interpreter, source: SourceModule) -> list[str]:
    stem = source.folder if source.is_package else os.path.splitext(source.path)[0]
    prefixes = (os.path.join(root, "") for root in vm.project.roots(source))
    paths = (stem.removeprefix(prefix).split(os.sep) for prefix in prefixes if stem.startswith(prefix))
    return [".".join(parts) for parts in paths if all(map(str.isidentifier, parts))]


def _names_of_definition(vm: Interpreter, definition: Function | Class) -> list[str]:
    owner = definition.closure if isinstance(definition, Function) else definition.parent
    name = definition.names[0]
    if not name.isidentifier() or not isinstance(owner, Class | Module):
        return []
    if definition not in vm.dotted_names:
        # Set first, since the search for re-exports may run code that asks again.
        vm.dotted_names[definition] = own = [f"{each}.{name}" for each in names_of(vm, owner)]
        if isinstance(owner, Module):
            vm.dotted_names[definition] = [*own, *_reexported(vm, definition, owner.source, own)]
    return vm.dotted_names[definition]


def _reexported(
    vm: Interpreter, definition: Function | Class, home: SourceModule, own: list[str]
) -> Iterator[str]:
    """Its names in the packages above its module. Only those that some row speaks of are looked into."""
    for dotted in own:
        *packages, _, name = dotted.split(".")
        for count in range(len(packages), 0, -1):
            package = ".".join(packages[:count])
            if any(f"{row}.".startswith(f"{package}.{name}.") for row in vm.models.descriptions):
                source = vm.project.find(home, package)
                member = module_member(vm, module_value(vm, source), name) if source else None
                while isinstance(member, Wrapper):
                    member = member.inner
                if member is definition:
                    yield f"{package}.{name}"
