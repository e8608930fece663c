"""The code of other files that drives a class of the checked one: bases, subclasses and runners."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.events import Junction
from flake8_mlbugs.core.run import outlook
from flake8_mlbugs.core.run.classes import find_member
from flake8_mlbugs.core.run.functions import stands_in
from flake8_mlbugs.core.run.imports import module_member, module_value
from flake8_mlbugs.core.values.definitions import Class, Function
from flake8_mlbugs.core.values.kinds import ANY, Const, Object, Value, is_placeholder
from flake8_mlbugs.core.values.sites import Context, Invocation, Site
from flake8_mlbugs.index.digests import Digest, digest_of
from flake8_mlbugs.index.runners import Runner, runners_of
from flake8_mlbugs.index.subclasses import classes_based_on

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

_TARGET_WORDS = ("label", "target", "loss")


def _methods_of(lineage: Sequence[Class]) -> dict[str, tuple[Class, Digest]]:
    """Each as the first of the classes defines it."""
    return {
        node.name: (cls, digest_of(cls.at.module, node))
        for cls in reversed(lineage)
        for node in cls.node.body
        if isinstance(node, ast.FunctionDef)
    }


def inherited_drivers(vm: Interpreter, cls: Class, waiting: Sequence[Function]) -> list[Function]:
    """The outermost methods of bases in other files that train or evaluate through the waiting methods."""
    if all(each.module is vm.main for each in cls.lineage):
        return []
    methods = _methods_of(cls.lineage)
    callees = {
        name: digest.attributes.intersection(methods) - {name}
        for name, (_, digest) in methods.items()
        if name != "__init__"
    }
    drivers = []
    for name in callees:
        if methods[name][0].module is vm.main or _is_inner(name, callees):
            continue
        reached = [each for each in waiting if each.name in _closure(name, callees)]
        driver = find_member(vm, cls.lineage, name) if reached else None
        if isinstance(driver, Function) and any(outlook.drives(vm, each) for each in (*reached, driver)):
            drivers.append(driver)
    return drivers


def _closure(name: str, callees: dict[str, set[str]]) -> set[str]:
    found = [name]
    for each in found:
        found += callees.get(each, set()).difference(found)
    return set(found)


def _is_inner(name: str, callees: dict[str, set[str]]) -> bool:
    """`train` and `validate` may each mention the other, since the network has a `train` too."""
    reached = _closure(name, callees)
    return any(name in called and caller not in reached for caller, called in callees.items())


def subclasses_of(vm: Interpreter, cls: Class) -> Iterator[Class]:
    for source, node in classes_based_on(vm.project, cls.node.name):
        found = module_member(vm, module_value(vm, source), node.name)
        if isinstance(found, Class) and cls in found.lineage[1:]:
            yield found


def completing_subclasses(vm: Interpreter, instance: Object) -> Iterator[Class]:
    """The subclasses in other files that supply what the runs on `instance` found missing."""
    assert instance.cls
    missing = {name for name, held in instance.vars.items() if is_placeholder(held, instance)}
    missing |= {
        each.name for each in instance.cls.vars.values() if type(each) is Function and stands_in(each)
    }

    def completes(cls: Class) -> bool:
        own = _methods_of([cls])
        supplied = set(own).union(*(digest.writes for _, digest in own.values()))
        return cls.module is not vm.main and not missing.isdisjoint(supplied)

    return filter(completes, subclasses_of(vm, instance.cls) if missing else ())


def runner_of(vm: Interpreter, instance: Object, method: Function) -> Runner | None:
    """The loop that uses an object most as this one can be used."""
    assert instance.cls
    own = {name for each in instance.cls.lineage for name in each.pending}
    own.update(*(digest.writes for _, digest in _methods_of(instance.cls.lineage).values()))
    has_library_base = instance.types != ("builtins.object",)
    # Any dict has an `update`, and any network a `train`: then a second name must agree.
    needed = 2 if _is_common(vm, method.name) else 1
    fitting = [
        each
        for each in runners_of(vm.project, method.name)
        if _takes(method, each.call)
        and (has_library_base or each.uses <= own)
        and len({name for name in each.uses & own if name == method.name or not _is_common(vm, name)})
        >= needed
    ]
    return max(fitting, key=lambda each: len(each.uses & own), default=None)


def as_function(vm: Interpreter, runner: Runner, instance: Object) -> tuple[Function, dict[str, Value]]:
    """The runner's loop, and the argument that puts `instance` in the place of the object that it drives."""
    module = module_value(vm, runner.module)
    owner = module_member(vm, module, runner.owner.name) if runner.owner else None
    at = Site(runner.function, Context(runner.module, vm.import_time, (), {}), Junction())
    function = Function(at, runner.function, owner if isinstance(owner, Class) else module)
    if len(runner.receiver) == 1:
        return function, {runner.receiver[0]: instance}
    holder = Object(None, function.owner.instance_types if function.owner else ())
    holder.cls, holder.symbolic, holder.incomplete = function.owner, True, True
    holder.vars[runner.receiver[1]] = instance
    return function, {"self": holder}


def _is_common(vm: Interpreter, name: str) -> bool:
    return hasattr(dict, name) or name in vm.models.driving_calls or vm.models.has_method(ANY, name)


def _takes(method: Function, call: ast.Call) -> bool:
    spec = method.node.args
    if any(isinstance(each, ast.Starred) for each in call.args) or not all(
        each.arg for each in call.keywords
    ):
        return True
    positional = [each.arg for each in method.positional_parameters[1:]]
    keywords: Collection[str | None] = {each.arg for each in call.keywords}
    required = positional[len(call.args) : len(positional) - len(spec.defaults)]
    known = {*positional[len(call.args) :], *(each.arg for each in spec.kwonlyargs)}
    return (
        (bool(spec.vararg) or len(call.args) <= len(positional))
        and all(each in keywords for each in required)
        and (bool(spec.kwarg) or known.issuperset(keywords))
    )


def never_given_targets(vm: Interpreter) -> Iterator[tuple[Function, Value]]:
    """Each `forward` whose optional targets no call gave, with its network: a trainer is out of sight."""
    for function in list(vm.definitions.values()):
        if (
            isinstance(function, Function)
            and function.name == "forward"
            and (names := _target_parameters(function))
        ):
            runs = [
                each.arguments
                for each in vm.regions
                if type(each) is Invocation and each.function is function
            ]
            if runs and any(all(_is_off(run.get(name)) for run in runs) for name in names):
                network = runs[0].get("self")
                if isinstance(network, Object) and not vm.models.networks.isdisjoint(network.types):
                    yield function, network


def _target_parameters(function: Function) -> list[str]:
    pairs = zip(function.positional_parameters, function.default_nodes, strict=False)
    optional = (parameter.arg for parameter, default in pairs if default)
    return [name for name in optional if name == "y" or any(word in name for word in _TARGET_WORDS)]


def _is_off(value: Value | None) -> bool:
    return isinstance(value, Const) and not value.value
