"""Reads one YAML file into plain data, within limits."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

from flake8_mlbugs.source.modules import SourceModule

MAX_CHARS = 300_000
MAX_NODES = 30_000
"""Counted with every alias written out."""
MAX_DEPTH = 40
_MAX_NUMBER_CHARS = 64
# YAML 1.1 takes `1e-4` for text. OmegaConf and jsonargparse read it as the number that it is meant to be.
_EXPONENT = re.compile(r"[-+]?[0-9][0-9_]*(?:\.[0-9_]*)?[eE][-+]?[0-9]+")
_CORE_TAG = "tag:yaml.org,2002:"


class Blank(Enum):
    UNKNOWN = "what a tag or a resolver would compute"
    ABSENT = "no such key"


UNKNOWN, ABSENT = Blank.UNKNOWN, Blank.ABSENT


class Place(NamedTuple):
    file: SourceModule
    line: int


class Table(dict[object, object]):
    """A mapping that knows where each key was written. Tables are shared, so none changes once built."""

    def __init__(self) -> None:
        self.places: dict[object, Place] = {}

    def put(self, key: object, value: object, place: Place | None) -> None:
        self[key] = value
        if place:
            self.places[key] = place


class UnreadableError(Exception):
    """Its text completes "the config ...", as in "is not valid YAML"."""


def table_of(file: SourceModule) -> Table:
    """The file's first document; empty if that is no mapping. Raises UnreadableError."""
    found = file.memo(_read, file)
    if isinstance(found, str):
        raise UnreadableError(found)
    return found


def _read(file: SourceModule) -> Table | str:
    if len(file.source) > MAX_CHARS:
        return "is too large"
    import yaml

    # Only events are taken from PyYAML: its composer recurses without bound, and its constructors run tags.
    events = yaml.parse(file.source, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    try:
        first = next((each for each in events if isinstance(each, yaml.NodeEvent)), None)
        found = _Builder(file, events).node(first, 0) if first else None
    except (yaml.YAMLError, ValueError):
        return "is not valid YAML"
    except UnreadableError as error:
        return str(error)
    return found if isinstance(found, Table) else Table()


class _Builder:
    def __init__(self, file: SourceModule, events: Iterator[Any]) -> None:
        import yaml

        self._file = file
        self._events = events
        self._scalars = yaml.SafeLoader("")
        self._scalar_node = yaml.ScalarNode
        self._anchors: dict[str, tuple[object, int, int]] = {}
        """Each value, with its size and its height."""
        self._nodes = self._deepest = 0

    def node(self, event: Any, depth: int) -> object:
        kind = type(event).__name__
        if kind == "AliasEvent":
            if event.anchor not in self._anchors:
                raise UnreadableError("has an alias that is cyclic or undefined")
            value, size, height = self._anchors[event.anchor]
            self._count(size, depth + height)
            return value
        before, deepest, self._deepest = self._nodes, self._deepest, depth
        self._count(1, depth)
        if kind == "ScalarEvent":
            value = self._scalar(event)
        else:
            is_list = kind == "SequenceStartEvent"
            value = [self.node(each, depth + 1) for each in self._parts()] if is_list else self._table(depth)
            if event.tag not in (None, "!", f"{_CORE_TAG}seq", f"{_CORE_TAG}map"):
                value = UNKNOWN
        if event.anchor:
            self._anchors[event.anchor] = value, self._nodes - before, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _count(self, size: int, depth: int) -> None:
        self._nodes += size
        self._deepest = max(self._deepest, depth)
        if self._nodes > MAX_NODES or depth > MAX_DEPTH:
            raise UnreadableError("is too large" if depth <= MAX_DEPTH else "is nested too deeply")

    def _parts(self) -> Iterator[Any]:
        while not type(event := next(self._events)).__name__.endswith("EndEvent"):
            yield event

    def _table(self, depth: int) -> Table:
        table = Table()
        for event in self._parts():
            key, value = self.node(event, depth + 1), self.node(next(self._events), depth + 1)
            if key == "<<":
                bases = value if isinstance(value, list) else [value]
                for base in (each for each in bases if isinstance(each, Table)):
                    for name in base:
                        if name not in table:
                            table.put(name, base[name], base.places.get(name))
            elif not isinstance(key, list | Table):
                table.put(key, value, Place(self._file, event.start_mark.line + 1))
        return table

    def _scalar(self, event: Any) -> object:
        text, tag = event.value, event.tag
        if tag in (None, "!"):
            if not event.implicit[0] or len(text) > _MAX_NUMBER_CHARS:
                return text
            is_float = _EXPONENT.fullmatch(text)
            tag = f"{_CORE_TAG}float" if is_float else self._resolve(text)
        kind = tag.removeprefix(_CORE_TAG)
        if kind in ("int", "float", "bool", "null") and len(text) <= _MAX_NUMBER_CHARS:
            try:
                return getattr(self._scalars, f"construct_yaml_{kind}")(self._scalar_node(tag, text))
            except (ValueError, LookupError):
                return UNKNOWN
        return text if kind == "str" or event.tag is None else UNKNOWN

    def _resolve(self, text: str) -> str:
        resolve: Any = self._scalars.resolve
        return str(resolve(self._scalar_node, text, (True, False)))
