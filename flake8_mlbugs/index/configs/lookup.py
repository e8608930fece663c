"""Finds what configs hold at a key path."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from flake8_mlbugs.index.configs.catalog import Catalog, Config
from flake8_mlbugs.index.configs.omega import Keys, Node, Resolver
from flake8_mlbugs.index.configs.reading import ABSENT, Place, Table, UnreadableError

EACH = object()
"""In a key path, a key that is not known: it stands for every one."""


class Hit(NamedTuple):
    config: Config
    keys: Keys
    value: object
    """With its interpolations resolved."""
    place: Place


class Lookup:
    """The hits of one search, and the configs that could not be read and might have held more."""

    def __init__(self) -> None:
        self.hits: list[Hit] = []
        self.unread: list[tuple[Config, str]] = []

    def add(self, config: Config, keys: Keys) -> None:
        if keys not in config.looked_up:
            config.looked_up[keys] = _hits_in(config, keys)
        found = config.looked_up[keys]
        if isinstance(found, str):
            self.unread.append((config, found))
        else:
            self.hits += found


def _hits_in(config: Config, keys: Keys) -> list[Hit] | str:
    content = config.content
    if isinstance(content, str):
        return content
    resolver = Resolver(content)
    try:
        nodes: list[tuple[Keys, Node]] = [((), resolver.root)]
        for key in keys:
            nodes = [
                ((*path, each.keys[-1] if key is EACH else key), each)
                for path, node in nodes
                for each in (resolver.children(node) if key is EACH else [resolver.child(node, key)])
                if each.value is not ABSENT
            ]
        return [
            Hit(config, path, resolver.whole(node), node.place or Place(config.file, 1))
            for path, node in nodes
        ]
    except UnreadableError as error:
        return str(error)


def at_keys(configs: Iterable[Config], keys: Keys) -> Lookup:
    found = Lookup()
    for config in configs:
        found.add(config, keys)
    if not found.hits:
        found.unread += [(each, f"needs {each.lacks}, which no file holds") for each in configs if each.lacks]
    return found


def ending_in(catalog: Catalog, keys: Keys, holder: str | None = None) -> Lookup:
    """For keys that start at an unknown section, which the program calls `holder`.

    The best match wins: below a key named `holder`; else from the top; else wherever a config has just one.
    """
    if (keys, holder) not in catalog.endings:
        catalog.endings[keys, holder] = _ending_in(catalog.configs, keys, holder)
    known, found = catalog.endings[keys, holder], Lookup()
    found.hits += known.hits
    found.unread += known.unread
    return found


def _ending_in(configs: Iterable[Config], keys: Keys, holder: str | None) -> Lookup:
    # Hydra takes some keys from the names of folders, so not all of them need be in the text.
    last = next((each for each in reversed(keys) if isinstance(each, str)), None)
    if last is None or not isinstance(keys[0], str):
        return Lookup()
    named, top, anywhere = Lookup(), Lookup(), Lookup()
    for config in configs:
        if not config.may_mention(last) and not (config.override and last in config.override):
            if not any(last in each.folder for each in config.sources or ()):
                continue
        if isinstance(config.content, str):
            if config.override or all(config.may_mention(each) for each in keys if isinstance(each, str)):
                top.unread.append((config, config.content))
            continue
        top.add(config, keys)
        known = len(anywhere.hits)
        starts = 0
        for start, table in config.tables:
            if start and keys[0] in table:
                before = len(anywhere.hits)
                anywhere.add(config, (*start, *keys))
                starts += len(anywhere.hits) > before
                if start[-1] == holder:
                    named.hits += anywhere.hits[before:]
        if starts > 1:
            del anywhere.hits[known:]
    best = named if named.hits else top if top.hits else anywhere
    best.unread = list(dict.fromkeys(top.unread + anywhere.unread))
    return best


def fingerprint(value: object) -> object:
    """Hashable, and equal for equal data. `1` and `True` differ."""
    if isinstance(value, Table):
        return frozenset((key, fingerprint(each)) for key, each in value.items())
    return tuple(map(fingerprint, value)) if isinstance(value, list) else (type(value), value)
