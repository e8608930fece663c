"""Instances of a checked class as the shipped configs build them, since no Python file need name it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.guards import Guard
from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.run.entries import give_up
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Class
from flake8_mlbugs.core.values.kinds import Data, Value
from flake8_mlbugs.index.configs.catalog import catalog_of
from flake8_mlbugs.index.configs.lookup import Hit, Lookup
from flake8_mlbugs.index.configs.reading import Table
from flake8_mlbugs.models.configs.alternatives import in_use, possible_hits
from flake8_mlbugs.models.configs.building import Builder, locate
from flake8_mlbugs.models.configs.recipes import (
    CONVENTIONS,
    LIGHTNING,
    Convention,
    Recipe,
    has_target,
    recipes_of,
)
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import imports, last_name, spells

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

MAX_INSTANCES = 16


def makers_of(vm: Interpreter, cls: Class) -> list[Callable[[], Value]]:
    """One for each way in which the configs give the class objects to work with."""
    at = vm.new_call(cls.node, ops.CALL, [])
    found = [
        (convention, recipe)
        for convention, hits in [*_naming(vm, cls, at), (LIGHTNING, _given_to_cli(vm, cls, at))]
        for recipe in recipes_of(each for each in hits if _holds_objects(each.value, convention))
    ]
    rest = [partial(give_up, vm, cls, Data(), Reason.ALTERNATIVES)] if len(found) > MAX_INSTANCES else []
    return [*(partial(_build, vm, cls, *each) for each in found[:MAX_INSTANCES]), *rest]


def configs_choosing(vm: Interpreter, cls: Class) -> Iterator[Guard]:
    """A class that configs choose, by its registered name or as a target, meets only their other parts."""
    name = cls.node.name
    if cls.node.decorator_list and catalog_of(vm.project).mentions(name):
        mentioning = (each for each in catalog_of(vm.project).configs if each.may_mention(name))
        if naming := [each for each in mentioning if name in each.texts]:
            yield in_use(naming)
            return
    if any(spells(each.at.module, ".instantiate(", "instantiate") for each in cls.lineage):
        at = vm.new_call(cls.node, ops.CALL, [])
        if naming := [hit.config for _, hits in _naming(vm, cls, at) for hit in hits]:
            yield in_use(naming)


def _build(vm: Interpreter, cls: Class, convention: Convention, recipe: Recipe) -> Value:
    vm.assume((in_use(each.config for each in recipe.hits),))
    given = vm.new_call(cls.node, ops.UNNAMED, [])
    if isinstance(recipe.data, Table) and recipe.data.get("_partial_"):
        # The program gives the other arguments.
        return vm.call(Builder(vm, given, convention, recipe).whole(None, given, cls), _open(vm, cls))
    return Builder(vm, given, convention, recipe).whole(None, given, cls)


def _open(vm: Interpreter, cls: Class) -> Call:
    call = vm.new_call(cls.node, ops.UNNAMED, [])
    call.open_keywords = True
    return call


def _holds_objects(data: object, convention: Convention) -> bool:
    return isinstance(data, Table) and has_target(list(data.values()), convention)


def _naming(vm: Interpreter, cls: Class, at: Call) -> Iterator[tuple[Convention, list[Hit]]]:
    name, project = cls.node.name, vm.project
    if not catalog_of(project).mentions(name):
        return
    configs = [each for each in catalog_of(project).configs if each.may_mention(name)]
    means_it: dict[str, bool] = {name: True}  # LightningCLI takes a bare name for a class that is imported
    for convention in CONVENTIONS:
        found = Lookup()
        for config in (each for each in configs if each.may_mention(convention.target)):
            if isinstance(config.content, str):
                found.add(config, ())
            for keys, table in config.tables:
                dotted = table.get(convention.target)
                if isinstance(dotted, str) and dotted.rpartition(".")[2] == name:
                    if dotted not in means_it:
                        means_it[dotted] = locate(vm, dotted, at) is cls
                    if means_it[dotted]:
                        found.add(config, keys)
        yield convention, possible_hits(vm, found, at)


def _given_to_cli(vm: Interpreter, cls: Class, at: Call) -> list[Hit]:
    """After `LightningCLI(Task)`, a config's `model` holds the arguments of Task, and does not name it."""
    project = vm.project
    if not any(each.endswith("LightningModule") for each in cls.instance_types):
        return []
    if not catalog_of(project).mentions(LIGHTNING.target):
        return []
    modules = [project.checked, *project.modules_holding(cls.node.name)]
    if not any(cls.node.name in each.memo(_cli_models, each) for each in modules):
        return []
    found = Lookup()
    for config in catalog_of(project).configs:
        if config.may_mention(LIGHTNING.target):
            found.add(config, ("model",))
    parameters = {each.arg for each in ast.walk(cls.node) if isinstance(each, ast.arg)}
    hits = []
    for hit in possible_hits(vm, found, at):
        if isinstance(hit.value, Table) and parameters.issuperset(hit.value):
            section = Table()
            section.put(LIGHTNING.target, cls.node.name, hit.place)
            section.put(LIGHTNING.arguments, hit.value, hit.place)
            hits.append(hit._replace(value=section))
    return hits


def _cli_models(module: SourceModule) -> set[str]:
    """The names of the classes that the module hands to LightningCLI, or to a subclass named like it."""
    has_cli = imports(module, "LightningCLI") or spells(module, "LightningCLI")
    calls = ast.walk(module.tree) if has_cli and module.tree else ()
    return {
        last_name(given)
        for call in calls
        if isinstance(call, ast.Call) and last_name(call.func).endswith("CLI")
        for given in (*call.args[:1], *(each.value for each in call.keywords if each.arg == "model_class"))
    }
