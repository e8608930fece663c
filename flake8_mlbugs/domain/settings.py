"""Traces a setting back to the config that it was read from."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple

from flake8_mlbugs.core.flow.guards import Guard, OneOf
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Choice,
    Const,
    Data,
    Object,
    Value,
    constant,
    exact_items,
)
from flake8_mlbugs.index.configs.catalog import Catalog, Config, catalog_of
from flake8_mlbugs.index.configs.lookup import EACH, Hit, Lookup, at_keys, ending_in
from flake8_mlbugs.index.configs.omega import Keys
from flake8_mlbugs.index.configs.options import defaults_in
from flake8_mlbugs.index.configs.reading import Blank
from flake8_mlbugs.source.imports import Project

_MAX_STEPS = 24
_READS = frozenset({"get", "pop", "setdefault", "__getitem__"})
_TEXT_METHODS = frozenset({"lower", "upper", "strip", "capitalize", "title", "replace"})
_SPLITS = frozenset({"split", "rsplit", "partition", "rpartition"})
_SAME_SETTINGS = frozenset(
    {
        *("copy", "deepcopy", "clone", "dict", "OrderedDict", "vars", "str", "to_dict", "as_dict", "values"),
        *("to_container", "to_object", "create", "DictConfig", "EasyDict", "AttrDict", "Munch", "munchify"),
    }
)
"""The last names of calls that give the settings that they were given."""
_LOADERS = frozenset({"load", "safe_load", "full_load", "unsafe_load", "open", "read", "read_text", "Path"})


class Section(Argument):
    """A config, or the part of it at `keys`. The configs that it may be are not looked for until needed."""

    def __init__(self, configs: Callable[[Catalog], list[Config]], keys: Keys = ()) -> None:
        super().__init__()
        self.configs = configs
        self.keys = keys


class InUse(OneOf):
    """The test that the run's config is one of some."""

    configs: Sequence[Config] = ()
    """In the order of the catalogue."""
    hits: Sequence[Hit] = ()
    """What was read from them, for the trail."""


class Setting(NamedTuple):
    root: Value
    keys: Keys
    edits: tuple[Callable[[Any], object], ...]
    """What the program has done to the text since, such as `.lower()`."""
    holder: str | None = None
    """What the program calls the root."""

    def look_up(self, project: Project) -> Lookup:
        root = self.root
        if isinstance(root, Section):
            found = at_keys(root.configs(catalog_of(project)), (*root.keys, *self.keys))
        elif not self.keys and not self.holder:
            return Lookup()
        elif loaded := _loaded_by(root, project):
            found = at_keys(loaded, self.keys)
        else:
            keys, holder = (self.keys, self.holder) if self.keys else ((self.holder,), None)
            found = ending_in(catalog_of(project), keys, holder)
        for edit in self.edits:
            hits, found.hits = found.hits, []
            for hit in hits:
                try:
                    edited = edit(hit.value)
                except (AttributeError, TypeError, ValueError, LookupError):
                    continue
                found.hits.append(hit._replace(value=list(edited) if isinstance(edited, tuple) else edited))
        return found


def setting_of(value: Value) -> Setting | None:
    """None for what is known to be something else, such as a tensor."""
    keys: list[object] = []
    edits: list[Callable[[Any], object]] = []
    for _ in range(_MAX_STEPS):
        made = value.origin
        if isinstance(value, Attribute):
            if isinstance(value.owner, Object) and value.owner.cls and value.owner.symbolic:
                return Setting(value, tuple(keys), tuple(edits), value.name)  # `self.cfg`
            keys.insert(0, value.name)
            value = value.owner
        elif isinstance(value, Choice):
            # `cfg.get("params", {})`, or one copy for each branch.
            unknowns = [each for each in value.options() if isinstance(each, Data)]
            if len(unknowns) != 1:
                break
            value = unknowns[0]
        elif made and made.args and not (isinstance(value, Object) and value.cls):
            if (source := _step(made, keys, edits)) is None:
                break
            value = source
        else:
            break
    else:
        return None  # the keys so far are only the end of a path
    if not isinstance(value, Data | Object) or value.shape or (not keys and value.origin):
        return None
    return Setting(value, tuple(keys), tuple(edits), value.names[0] if value.names else None)


def _step(made: Call, keys: list[object], edits: list[Callable[[Any], object]]) -> Value | None:
    """What the call read from. Its key or edit is put in front of those met so far."""
    source, *rest = made.args
    name = made.name.rpartition(".")[2]
    if rest and (made.op in (ops.GETITEM, ops.UNPACK) or (made.is_method and name in _READS)):
        key = constant(rest[0], EACH)
        inner = source.origin
        if inner and inner.is_method and inner.name in _SPLITS:
            edits.insert(0, itemgetter(key))
        elif made.op == ops.UNPACK and inner and inner.op == ops.ELEMENT and key == 1:
            pairs = inner.first.origin
            if not (pairs and pairs.name == "items"):
                return None
            keys.insert(0, EACH)
            return pairs.first
        else:
            keys.insert(0, key)
    elif made.op == ops.ELEMENT:
        keys.insert(0, EACH)
    elif made.is_method and (name in _TEXT_METHODS or name in _SPLITS):
        if keys or not all(isinstance(each, Const) for each in made.inputs[1:]):
            return None
        named = {key: constant(each) for key, each in made.keywords.items()}
        edits.insert(0, methodcaller(name, *map(constant, rest), **named))
    elif name not in _SAME_SETTINGS and made.op != ops.VARS:
        return None
    return source


def _loaded_by(root: Value, project: Project) -> list[Config]:
    """The file that `yaml.safe_load(open("job.yaml"))` and its likes read, where the path is written out."""
    while (made := root.origin) and made.args:
        if made.name.rpartition(".")[2] not in _LOADERS and made.name != "__enter__":
            return []
        root = made.args[0]
    path = constant(root)
    if not isinstance(path, str) or not path.endswith((".yaml", ".yml")):
        return []
    catalog, ending = catalog_of(project), os.sep + os.path.normpath(path)
    return [catalog.plain(file) for name, file in catalog.files.items() if name.endswith(ending)]


def verdicts_on(guard: Guard, project: Project) -> Iterator[tuple[Config, bool]]:
    """Whether each config that has the tested setting passes the test."""
    value, listed = guard.value, None
    if value.origin and value.op in (ops.IN, ops.NOT_IN):
        items = exact_items(value.origin.args[1])
        value = value.origin.args[0]
        if items is None or not all(isinstance(each, Const) for each in items):
            return
        listed = list(map(constant, items))
    setting = setting_of(value)
    # In `if self.net is None: self.net = build(cfg.net)` the section says how it is built, not whether.
    owner = value.owner if isinstance(value, Attribute) else None
    is_state = guard.test is None and isinstance(owner, Object) and owner.cls is not None
    for hit in setting.look_up(project).hits if setting else ():
        if not isinstance(hit.value, Blank) and not (is_state and isinstance(hit.value, dict)):
            tested = hit.value if listed is None else (hit.value in listed) == (guard.value.op == ops.IN)
            yield hit.config, guard.admits(tested)


def default_of(value: Value) -> object:
    """The literal default of the option that a setting is, in the module that reads it; else None."""
    if not isinstance(value, Attribute) or value.origin is None:
        return None
    module = value.origin.module
    defaults = module.memo(defaults_in, module).get(value.name, [])
    return defaults[0] if len(defaults) == 1 else None
