"""Builds the objects that a config describes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.unseen import Reason
from flake8_mlbugs.core.run.imports import library, module_value
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Argument,
    Attribute,
    Const,
    Data,
    Dict,
    Entity,
    List,
    Value,
    constant,
)
from flake8_mlbugs.domain.settings import Section, setting_of
from flake8_mlbugs.index.configs.omega import Keys
from flake8_mlbugs.index.configs.reading import Blank, Table
from flake8_mlbugs.models.configs.alternatives import hits_for, in_use
from flake8_mlbugs.models.configs.recipes import HYDRA, Convention, Recipe, has_target, recipes_of
from flake8_mlbugs.source.modules import SourceModule

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

BUILT_FROM = "built from"
"""Ambient: the place in a config of the target that is being built, and its dotted name."""
_HYDRA_KEYS = frozenset({"_target_", "_partial_", "_recursive_", "_convert_", "_args_"})


def locate(vm: Interpreter, dotted: object, at: Call) -> Value | None:
    """The project's or a library's class or function of this dotted name."""
    parts = dotted.split(".") if isinstance(dotted, str) else []
    if len(parts) < 2 or not all(map(str.isidentifier, parts)):
        return None
    # No module imports itself, but a config may well name the checked one.
    outsider = SourceModule(os.path.join(vm.project.checked.folder, "<config>"), "")
    for count in range(len(parts) - 1, 0, -1):
        if source := vm.project.find(outsider, ".".join(parts[:count])):
            found: Value = module_value(vm, source)
            break
    else:
        if parts[0] != "__main__":
            return library(vm, ".".join(parts))
        found, count = vm.main, 1
    for name in parts[count:]:
        found = vm.attribute(found, name, at.node)
    return None if type(found) is Attribute else found


def instantiate(
    vm: Interpreter, call: Call, section: Value, convention: Convention, given: Call
) -> Value | None:
    """What the configs describe at `section`, each under its guard. `given` has the caller's arguments."""
    setting = setting_of(section)
    hits = hits_for(vm, setting, call) if setting else []
    hits = [each for each in hits if each.value is None or has_target(each.value, convention)]
    if all(each.value is None for each in hits):
        return None
    recipes = recipes_of(hits)
    if len(recipes) > limits.ALTERNATIVES:
        return vm.escape(section, call, Reason.ALTERNATIVES)

    def build(recipe: Recipe) -> Value:
        return Builder(vm, call, convention, recipe).whole(section, given)

    arms = [((in_use(hit.config for hit in each.hits),), partial(build, each)) for each in recipes]
    return vm.branch(arms, call.node)


class Builder:
    """Builds one recipe. Its constants are facts, since what it makes stands under its configs' guard."""

    def __init__(self, vm: Interpreter, at: Call, convention: Convention, recipe: Recipe) -> None:
        self._vm = vm
        self._at = at
        self._convention = convention
        self._recipe = recipe

    def whole(self, section: Value | None, given: Call, target: Value | None = None) -> Value:
        data = self._recipe.data
        if isinstance(data, Table) and self._convention.target in (*data, *_assigned(section)):
            return self._object(data, (), section, given, target)
        if isinstance(data, Table) and given.keywords and self._convention is HYDRA:
            return self._table(data, (), section, given.keywords)
        return NONE if data is None else self._value(data, (), section, True)

    def _object(
        self, data: Table, keys: Keys, section: Value | None, given: Call | None, target: Value | None = None
    ) -> Value:
        vm, convention = self._vm, self._convention
        assigned = {**_assigned(section), **(given.keywords if given else {})}

        def option(name: str, default: object) -> object:
            return constant(assigned[name], Blank.UNKNOWN) if name in assigned else data.get(name, default)

        is_recursive = convention.is_recursive and option("_recursive_", True) is True
        written = data.get(convention.arguments, Table()) if convention.arguments else data
        below = (*keys, convention.arguments) if convention.arguments else keys
        keywords = {
            key: self._value(each, (*below, key), _part(section, key), is_recursive)
            for key, each in (written.items() if isinstance(written, Table) else ())
            if isinstance(key, str) and key not in _HYDRA_KEYS and key not in assigned
        }
        args = list(given.args) if given else []
        if convention is HYDRA:
            keywords.update((key, each) for key, each in assigned.items() if key not in _HYDRA_KEYS)
            if not args and isinstance(listed := data.get("_args_"), list):
                args = [
                    self._value(each, (*keys, "_args_", index), None, is_recursive)
                    for index, each in enumerate(listed)
                ]
        dotted, is_partial = option(convention.target, None), option("_partial_", False)
        with vm.ambient(**{BUILT_FROM: (data.places.get(convention.target), dotted)}):
            call = vm.new_call(self._at.node, ops.UNNAMED, args, keywords)
            call.open_keywords = written is Blank.UNKNOWN or bool(given and given.open_keywords)
            call.rest = given.rest if given else ()
            target = target or locate(vm, dotted, call)
            if target is None or isinstance(is_partial, Blank):
                call.op = ops.CALL
                return vm.escape(Data(), call)
            if is_partial:
                return vm.call(vm.models.external("functools.partial"), call.with_args([target, *args]))
            return vm.call(target, call)

    def _value(self, data: object, keys: Keys, section: Value | None, builds: bool) -> Value:
        vm, node = self._vm, self._at.node
        if isinstance(data, list):
            items = [self._value(each, (*keys, index), None, builds) for index, each in enumerate(data)]
            return List(vm.new_call(node, ops.LIST, []), tuple(items))
        if not isinstance(data, Table):
            return Argument() if isinstance(data, Blank) else Const(data)
        if not builds or not has_target(data, self._convention):
            return self._section(keys)
        if self._convention.target in data:
            return self._object(data, keys, section, None)
        return self._table(data, keys, section, {})

    def _table(self, data: Table, keys: Keys, section: Value | None, given: Mapping[str, Value]) -> Dict:
        """One with no target of its own. What the caller has `given` takes the place of its entries."""
        result = Dict(self._vm.new_call(self._at.node, ops.DICT, []))
        result.has_keys_as_attributes = self._convention is HYDRA
        for key, each in data.items():
            if key not in given:
                result.vars[key,] = self._value(each, (*keys, key), _part(section, key), True)
        result.vars.update({(key,): each for key, each in given.items() if key not in _HYDRA_KEYS})
        return result

    def _section(self, keys: Keys) -> Value:
        """Settings that are handed on stay settings."""
        hits = self._recipe.hits
        if any(each.keys != hits[0].keys for each in hits):
            return Argument()
        return Section(lambda _: [each.config for each in hits], (*hits[0].keys, *keys))


def _part(section: Value | None, key: object) -> Value | None:
    return (section.vars.get(key) or section.vars.get((key,))) if isinstance(section, Entity) else None


def _assigned(section: Value | None) -> Mapping[str, Value]:
    """What the program has written over the config's values, as in `cfg.agent.obs_shape = spec.shape`."""
    found = {}
    for key, held in section.vars.items() if isinstance(section, Entity) else ():
        name = key[0] if isinstance(key, tuple) else key
        was_only_read = (
            held.origin and held.op in (ops.ATTRIBUTE, ops.GETITEM) and held.origin.first is section
        )
        if isinstance(name, str) and name.isidentifier() and not was_only_read:
            found[name] = held
    return found
