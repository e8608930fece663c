"""Every config that a run of the project may be given."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from typing import Any

from flake8_mlbugs.index.configs.hydra import GLOBAL, Composition, package_header
from flake8_mlbugs.index.configs.omega import Keys, merged
from flake8_mlbugs.index.configs.reading import Table, UnreadableError, table_of
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule

MAX_VARIANTS = 1500
"""Of all the Hydra configs of one project together."""
_MAX_BASES = 32
_DEFAULTS_LIST = re.compile(
    r"^defaults[ \t]*:[ \t]*(?:#.*)?(?:\n[ \t]*(?:#.*)?)*(?:\n[ \t]*-|\[)", re.MULTILINE
)
_BASE_KEYS = ("_BASE_", "_base_", "BASE", "base_config")
"""How fvcore, mmengine and their likes name the files that a config starts from."""
_NAMES_A_BASE = re.compile(rf"^(?:{'|'.join(_BASE_KEYS)})[ \t]*:", re.MULTILINE)


class Config:
    """A file, or what Hydra composes from one with at most one override on the command line."""

    def __init__(self, file: SourceModule, load: Callable[[], Table], override: str = "") -> None:
        self.file = file
        self.override = override
        self.sources: list[SourceModule] | None = [file]
        """The files that it is made of; None if that takes parsing to tell."""
        self.lacks = ""
        """A config that its defaults list names, and no file holds."""
        self.looked_up: dict[Keys, list[Any] | str] = {}
        """For each key path that was asked for: its hits, or why they cannot be read."""
        self._load = load

    @cached_property
    def content(self) -> Table | str:
        """Its data, or why there is none."""
        try:
            return self._load()
        except UnreadableError as error:
            return str(error)

    @cached_property
    def tables(self) -> list[tuple[Keys, Table]]:
        """Every mapping in it, with the keys that lead there."""
        queue: list[tuple[Keys, object]] = [((), self.content)]
        for keys, holder in queue:
            if isinstance(holder, Table | list):
                parts = holder.items() if isinstance(holder, Table) else enumerate(holder)
                queue += [((*keys, key), each) for key, each in parts if isinstance(each, Table | list)]
        return [(keys, each) for keys, each in queue if isinstance(each, Table)]

    @cached_property
    def texts(self) -> frozenset[str]:
        """Every text that is the value of a key."""
        return frozenset(each for _, table in self.tables for each in table.values() if isinstance(each, str))

    def may_mention(self, word: str) -> bool:
        """Told from the text, so that most files need no parsing."""
        return self.sources is None or any(word in each.source for each in self.sources)


def catalog_of(project: Project) -> Catalog:
    files = map(project.files.read, sorted(project.files_with(".yaml", ".yml")))
    return _catalog(tuple(filter(None, files)))


@lru_cache(maxsize=2)
def _catalog(files: tuple[SourceModule, ...]) -> Catalog:
    # The workspace gives the same object for as long as a file's text is the same.
    return Catalog(files)


class Catalog:
    def __init__(self, files: Iterable[SourceModule]) -> None:
        self.files = {each.path: each for each in files}
        self._variants: dict[tuple[str, str], list[Config]] = {}
        self._plain: dict[SourceModule, Config] = {}
        self.endings: dict[tuple[Keys, str | None], Any] = {}
        """What `ending_in` has found."""

    @cached_property
    def configs(self) -> list[Config]:
        """A file that Hydra composes into others is no config by itself."""
        found: list[Config] = []
        parts: set[SourceModule] = set()
        primaries = [each for each in self.files.values() if _DEFAULTS_LIST.search(each.source)]
        roots: set[str] = set()
        for file in sorted(primaries, key=lambda each: each.path.count(os.sep)):
            if file not in parts or file.folder in roots:
                roots.add(file.folder)
                variants = self.variants(file.folder, os.path.basename(file.path))
                if len(found) + len(variants) > MAX_VARIANTS:
                    variants = [*variants[:1], _too_many(file)]
                found += variants
                parts.update(source for each in variants for source in each.sources or ())
        return found + [self.plain(each) for each in self.files.values() if each not in parts]

    def mentions(self, word: str) -> bool:
        """Told from the text alone."""
        return any(word in each.source for each in self.files.values())

    def plain(self, file: SourceModule) -> Config:
        if file not in self._plain:
            config = self._plain[file] = Config(file, lambda: self._with_bases(file, []))
            if _NAMES_A_BASE.search(file.source):
                config.sources = None
        return self._plain[file]

    def _with_bases(self, file: SourceModule, seen: list[SourceModule]) -> Table:
        seen.append(file)
        if len(seen) > _MAX_BASES:
            raise UnreadableError("has bases that are cyclic or too many")
        table, result = table_of(file), Table()
        named = next((table[key] for key in _BASE_KEYS if key in table), None)
        for name in named if isinstance(named, list) else [named]:
            if base := self.files.get(os.path.normpath(os.path.join(file.folder, str(name)))):
                result = merged(result, self._with_bases(base, seen))
        return merged(result, table)

    def variants(self, root: str, name: str) -> list[Config]:
        """What Hydra makes of `name`: as it is, with each other option, and with each experiment."""
        stem = os.path.normpath(os.path.join(root, name))
        file = next(filter(None, (self.files.get(stem + end) for end in ("", ".yaml", ".yml"))), None)
        if file is None:
            return []
        if (root, file.path) not in self._variants:
            self._variants[root, file.path] = list(self._compose_all(file, root, name))
        return self._variants[root, file.path]

    def _compose_all(self, file: SourceModule, root: str, name: str) -> Iterator[Config]:
        compose = partial(Composition, self.files, root, name)
        config, default = _composed(file, compose, "")
        yield config
        if default is None:
            return
        others: list[tuple[str, SourceModule, Callable[[], Composition]]] = []
        prefix = os.path.join(root, "")
        for path, other in self.files.items():
            if not path.startswith(prefix) or other.folder == root:
                continue
            option = os.path.splitext(path.removeprefix(prefix))[0].replace(os.sep, "/")
            group, _, last = option.rpartition("/")
            slots = [slot for slot in default.choices if slot.group == group]
            if not slots:  # `experiment=cifar/small`
                slots = [slot for slot in default.choices if group.startswith(f"{slot.group}/")][:1]
                if slots and other.memo(package_header, other) != GLOBAL:
                    continue
            for slot in slots:
                chosen = option.removeprefix(f"{slot.group}/")
                if other not in default.used or len(slots) > 1:
                    others.append((f"{slot}={chosen}", other, partial(compose, {slot: chosen})))
            if not slots and other not in default.used and other.memo(package_header, other) == GLOBAL:
                others.append((f"+{group}={last}", other, partial(compose, None, option)))
        for override, other, run in others[:MAX_VARIANTS]:
            config = _composed(file, run, override)[0]
            config.sources = [*(config.sources or ()), other]
            yield config
        if len(others) > MAX_VARIANTS:
            yield _too_many(file)


def _composed(
    file: SourceModule, compose: Callable[[], Composition], override: str
) -> tuple[Config, Composition | None]:
    try:
        composition = compose()
    except UnreadableError as error:
        return _unreadable(file, str(error), override), None
    config = Config(file, lambda: composition.table, override)
    config.sources, config.lacks = composition.used, next(iter(composition.missing), "")
    return config, composition


def _too_many(file: SourceModule) -> Config:
    config = _unreadable(file, "has too many variants")
    config.sources = None
    return config


def _unreadable(file: SourceModule, reason: str, override: str = "") -> Config:
    config = Config(file, Table, override)
    config.content = reason
    return config
