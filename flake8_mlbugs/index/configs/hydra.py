"""Composes a config from its defaults list, as Hydra 1.1 and later do."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple

from flake8_mlbugs.index.configs.omega import MISSING, merged
from flake8_mlbugs.index.configs.reading import MAX_DEPTH, Table, UnreadableError, table_of
from flake8_mlbugs.source.modules import SourceModule

GLOBAL = "_global_"
_SELF = "_self_"
_HEADER = re.compile(r"\s*#\s*@package[ \t:]+(\S+)")
_CHOICE = re.compile(r"\$\{([^${}]*)\}")
_MAX_FILES = 200

Package = tuple[str, ...]


class Slot(NamedTuple):
    """A place in the defaults tree where one option of a group is chosen."""

    group: str
    package: Package

    def __str__(self) -> str:
        is_default = ".".join(self.package) == self.group.replace("/", ".")
        return self.group if is_default else f"{self.group}@{'.'.join(self.package) or GLOBAL}"


class _Default(NamedTuple):
    group: str
    """From the root of the tree."""
    written_group: str
    package: str | None
    option: object
    keywords: tuple[str, ...] = ()
    is_group: bool = True


def package_header(file: SourceModule) -> str | None:
    """What `# @package` says, among the comments that open the file."""
    for line in file.lines:
        if match := _HEADER.match(line):
            return match[1]
        if line.strip()[:1] not in ("", "#"):
            break
    return None


class Composition:
    """One run's config: `name` in the folder `root`, with `chosen` options and an `appended` group option.

    Raises UnreadableError.
    """

    def __init__(
        self,
        files: Mapping[str, SourceModule],
        root: str,
        name: str,
        chosen: Mapping[Slot, object] | None = None,
        appended: str | None = None,
    ) -> None:
        self._files = files
        self._root = root
        self._appended = appended
        self._earlier: dict[str, object] = {}
        parts = self._expand_all(name, chosen or {})
        if self._waits:
            # An option such as `${dataset}_${model}` is known once all the others are.
            self._earlier = {str(slot): option for slot, option in self.choices.items()}
            parts = self._expand_all(name, chosen or {})
        self.table = Table()
        for package, table in parts:
            self.table = merged(self.table, _packaged(package, table))

    def _expand_all(self, name: str, chosen: Mapping[Slot, object]) -> list[tuple[Package, Table]]:
        self.choices: dict[Slot, object] = {}
        self.used: list[SourceModule] = []
        self.missing: list[str] = []
        """Configs that no file holds. The program may register them, or find them in another package."""
        self._overrides = dict(chosen)
        self._waits = False
        return self._expand(
            _Default(posixpath.dirname(name), "", None, name), posixpath.basename(name), (), ()
        )

    def _expand(
        self, default: _Default, option: str, parent: Package, above: tuple[SourceModule, ...]
    ) -> list[tuple[Package, Table]]:
        name = posixpath.join(default.group, option)
        stem = os.path.normpath(os.path.join(self._root, name))
        file = self._files.get(stem) or self._files.get(f"{stem}.yaml") or self._files.get(f"{stem}.yml")
        if file is None:
            if "optional" not in default.keywords:
                self.missing.append(name)
            return []
        if file in above or len(above) > MAX_DEPTH or len(self.used) > _MAX_FILES:
            raise UnreadableError("has a defaults list that is cyclic or too long")
        self.used.append(file)
        try:
            table = table_of(file)
        except UnreadableError as error:
            raise UnreadableError(f"needs {name}, which {error}" if above else str(error)) from None
        header = file.memo(package_header, file)
        if default.package is None and header and "_group_" not in header:
            package = _package((), header, option)
        elif not above:
            package = _package((), default.group, option)
        else:
            package = _package(parent, _written_package(default), option)
        listed = table.get("defaults")
        entries = [_parsed(each, default.group) for each in listed] if isinstance(listed, list) else []
        if None not in entries:
            entries.append(None)
        if self._appended and not above:
            group, _, added = self._appended.rpartition("/")
            entries.append(_Default(group, f"{GLOBAL}/{group}", None, added))
        return self._children(entries, _body(table), package, (*above, file))

    def _children(
        self, entries: list[_Default | None], body: Table, package: Package, above: tuple[SourceModule, ...]
    ) -> list[tuple[Package, Table]]:
        # From last to first, so that an experiment's overrides are known before the groups that they change.
        for entry in reversed(entries):
            if entry and "override" in entry.keywords:
                self._overrides.setdefault(_slot(entry, package), entry.option)
        parts: list[tuple[Package, Table]] = []
        for entry in reversed(entries):
            if entry is None:
                parts.insert(0, (package, body))
            elif "override" not in entry.keywords and entry.group.partition("/")[0] != "hydra":
                for option in reversed(self._options(entry, package)):
                    parts[:0] = self._expand(entry, option, package, above)
        return parts

    def _options(self, entry: _Default, package: Package) -> list[str]:
        option = entry.option
        if entry.is_group:
            slot = _slot(entry, package)
            option = self.choices[slot] = self._overrides.get(slot, option)
        if isinstance(option, str) and "${" in option:
            self._waits = True
            option = _CHOICE.sub(lambda match: str(self._earlier.get(match[1], match[0])), option)
        options = option if isinstance(option, list) else [option]
        return [str(each) for each in options if isinstance(each, str | int | float) and each != MISSING]


def _parsed(entry: object, parent_group: str) -> _Default | None:
    """None stands for `_self_`."""
    if entry == _SELF:
        return None
    if isinstance(entry, str):
        path, at, package = entry.partition("@")
        written, option = posixpath.split(path)
        return _Default(_group(parent_group, written), written, package if at else None, option, (), False)
    if not isinstance(entry, Table) or not entry or not str(key := next(iter(entry))).strip():
        raise UnreadableError("has a defaults list that Hydra would refuse")
    *keywords, name = str(key).split()
    written, at, package = name.partition("@")
    return _Default(_group(parent_group, written), written, package if at else None, entry[key], (*keywords,))


def _group(parent: str, written: str) -> str:
    return posixpath.join(parent, written).strip("/")


def _written_package(entry: _Default) -> str:
    return entry.written_group if entry.package is None else entry.package


def _slot(entry: _Default, parent: Package) -> Slot:
    return Slot(entry.group, _package(parent, _written_package(entry), "_name_"))


def _package(parent: Package, written: str, option: str) -> Package:
    parts = list(parent)
    for part in re.split(r"[./]", written.replace("_name_", option)):
        if part == GLOBAL:
            parts.clear()
        elif part not in ("", "_here_"):
            parts.append(part)
    if len(parts) > MAX_DEPTH:
        raise UnreadableError("is nested too deeply")
    return tuple(parts)


def _body(table: Table) -> Table:
    body = Table()
    for key, value in table.items():
        if key != "defaults" or not isinstance(value, list):
            body.put(key, value, table.places.get(key))
    return body


def _packaged(package: Package, table: Table) -> Table:
    for key in reversed(package):
        inner, table = table, Table()
        table.put(key, inner, next(iter(inner.places.values()), None))
    return table
