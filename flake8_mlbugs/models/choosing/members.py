"""`getattr`, `__dict__`, `import_module` and `eval`, given a name that is computed."""

from __future__ import annotations

import ast
import os
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.guards import equals_guard
from flake8_mlbugs.core.flow.joins import join
from flake8_mlbugs.core.run.attributes import ATTRIBUTE_DICT
from flake8_mlbugs.core.run.imports import library, module_member, module_value
from flake8_mlbugs.core.run.registry import function, method
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class, Function, Module
from flake8_mlbugs.core.values.kinds import Alternative, Choice, Const, External, Value, constant
from flake8_mlbugs.index.offerings import offered_by
from flake8_mlbugs.models.choosing.names import Named, possible_names, template_of

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter


def _one_of(alternatives: list[Alternative], call: Call) -> Value | None:
    return join(alternatives, call) if alternatives else None


def _chosen_member(vm: Interpreter, owner: Value, key: Value, call: Call) -> Value | None:
    if isinstance(key, Const):
        return vm.attribute(owner, key.value, call.node) if isinstance(key.value, str) else None
    if isinstance(owner, Choice) and all(isinstance(each, Module) for each in owner.options()):
        arms = [(guards, partial(_chosen_member, vm, each, key, call)) for guards, each in owner.alternatives]
        return vm.branch(arms, call.node)
    if isinstance(owner, External):
        return _chosen_of_library(vm, owner, key, call)
    if not isinstance(owner, Module):
        return None
    names = possible_names(vm, key, call) or _any_offered(vm, owner, key)
    found = ((guards, module_member(vm, owner, name)) for guards, name in names)
    return _one_of([(guards, each) for guards, each in found if each and _is_code(each)], call)


def _chosen_of_library(vm: Interpreter, owner: External, key: Value, call: Call) -> Value | None:
    """Which loss it is decides what the network must give. Other classes of one family act alike."""
    if not vm.models.is_modelled(owner.name) or owner.name in vm.models.families:
        return None
    named = [(guards, name) for guards, name in possible_names(vm, key, call) if name.isidentifier()]
    return _one_of([(guards, vm.models.member(owner, name)) for guards, name in named], call)


def _any_offered(vm: Interpreter, module: Module, key: Value) -> list[Named]:
    names = offered_by(vm.project, module.source)
    return [((equals_guard(key, each),), each) for each in names] if len(names) <= limits.CANDIDATES else []


def _is_code(value: Value) -> bool:
    return all(isinstance(each, (Class, Function, Module, External)) for each in value.options())


@function("builtins.getattr", first=True)
def _getattr(vm: Interpreter, call: Call) -> Value | None:
    is_computed = len(call.args) > 1 and not isinstance(call.args[1], Const)
    return _chosen_member(vm, call.args[0], call.args[1], call) if is_computed else None


@method(ATTRIBUTE_DICT, "__getitem__ get", first=True)
def _from_module_dict(vm: Interpreter, call: Call) -> Value | None:
    made = call.args[0].origin
    if made and len(call.args) > 1 and isinstance(made.first, Module):
        return _chosen_member(vm, made.first, call.args[1], call)
    return None


@function("importlib.import_module", params="name package")
def _import_module(vm: Interpreter, call: Call) -> Value | None:
    modules = []
    for guards, name in possible_names(vm, call.first, call) or _any_module(vm, call):
        if module := _imported(vm, name, call):
            modules.append((guards, module))
    return _one_of(modules, call)


def _imported(vm: Interpreter, name: str, call: Call) -> Value | None:
    dotted = name.lstrip(".")
    if not name or not all(each.isidentifier() for each in dotted.split(".") if dotted):
        return None
    level, package = len(name) - len(dotted), constant(call["package"])
    if level == 1 and isinstance(package, str) and package not in ("__main__", "imported"):
        dotted, level = f"{package}.{dotted}".rstrip("."), 0
    if source := vm.project.find(call.module, dotted, level):
        return module_value(vm, source)
    return library(vm, dotted) if not level and vm.models.is_modelled(dotted) else None


def _any_module(vm: Interpreter, call: Call) -> list[Named]:
    """Each module of the package that `f"nets.{name}_net"` may name."""
    template = template_of(call.first)
    if template is None or "." not in template.before:
        return []
    outer, _, start = template.before.rpartition(".")
    package = _imported(vm, outer or ".", call)
    if not isinstance(package, Module):
        return []
    folder, end = package.source.folder, template.after.partition(".")[0]
    below = (each for each in vm.project.files_with(".py") if each.startswith(folder + os.sep))
    stems = {os.path.relpath(each, folder).removesuffix(".py").partition(os.sep)[0] for each in below}
    texts = [
        each.removeprefix(start).removesuffix(end)
        for each in sorted(stems)
        if each.startswith(start) and each.endswith(end) and not each.startswith("_")
    ]
    return [
        ((equals_guard(template.hole, each),), template.before + each + template.after)
        for each in (texts if len(texts) <= limits.CANDIDATES else ())
    ]


@function("builtins.eval")
def _eval(vm: Interpreter, call: Call) -> Value | None:
    """Only a dotted name is looked up. Any other text is out of sight."""
    members = []
    for guards, name in possible_names(vm, call.first, call) if len(call.inputs) == 1 else ():
        root, *rest = parts = name.split(".")
        if all(each.isidentifier() for each in parts):
            member = vm.eval(ast.copy_location(ast.Name(root, ast.Load()), call.node))
            for part in rest:
                member = vm.attribute(member, part, call.node)
            if _is_code(member):
                members.append((guards, member))
    return _one_of(members, call)
