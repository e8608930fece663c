"""Merging and interpolation, as OmegaConf does them."""

from __future__ import annotations

import re
from typing import NamedTuple

from flake8_mlbugs.index.configs.reading import (
    ABSENT,
    MAX_DEPTH,
    MAX_NODES,
    UNKNOWN,
    Place,
    Table,
    UnreadableError,
)

Keys = tuple[object, ...]
MISSING = "???"
_INNERMOST = re.compile(r"\$\{([^${}]*)\}")
_KEY = re.compile(r"[^.\[\]]+")
_MAX_TEXT = 4096


def merged(base: Table, over: Table) -> Table:
    """Mappings merge key by key. Anything else replaces what was there, except `???`."""
    if not base:
        return over
    result = Table()
    result.update(base)
    result.places.update(base.places)
    for key, value in over.items():
        old = base.get(key, ABSENT)
        if isinstance(old, Table) and isinstance(value, Table):
            value = merged(old, value)
        if old is ABSENT or value != MISSING:
            result.put(key, value, over.places.get(key))
    return result


class Node(NamedTuple):
    value: object
    keys: Keys
    """Where it really is, which relative interpolations start from."""
    place: Place | None


class Resolver:
    """Follows interpolations in one config. Its methods raise UnreadableError on a cycle, or past a limit."""

    def __init__(self, root: Table) -> None:
        self.root = Node(root, (), None)
        self._steps = 0

    def child(self, node: Node, key: object, depth: int = 0) -> Node:
        """Its value is no interpolation, though its parts may be."""
        self._steps += 1
        if self._steps > MAX_NODES or depth > MAX_DEPTH:
            raise UnreadableError("has interpolations that are cyclic or too many")
        holder, place = node.value, node.place
        value: object = UNKNOWN if holder is UNKNOWN else ABSENT
        if isinstance(holder, Table):
            value, place = holder.get(key, ABSENT), holder.places.get(key)
        elif isinstance(holder, list):
            key = int(key) if isinstance(key, str) and key.isdecimal() and len(key) < 9 else key
            value = holder[key] if isinstance(key, int) and -len(holder) <= key < len(holder) else ABSENT
        found = Node(UNKNOWN if value == MISSING else value, (*node.keys, key), place)
        return self._interpolated(value, found, depth) if isinstance(value, str) and "${" in value else found

    def children(self, node: Node) -> list[Node]:
        holder = node.value
        keys = holder if isinstance(holder, Table) else range(len(holder)) if isinstance(holder, list) else ()
        return [self.child(node, key) for key in keys]

    def whole(self, node: Node, depth: int = 0) -> object:
        """The value, with no interpolation left in it."""
        holder = node.value
        if isinstance(holder, list):
            return [self.whole(self.child(node, index, depth), depth + 1) for index in range(len(holder))]
        if not isinstance(holder, Table):
            return holder
        table = Table()
        for key in holder:
            table.put(key, self.whole(self.child(node, key, depth), depth + 1), holder.places.get(key))
        return table

    def _interpolated(self, text: str, node: Node, depth: int) -> Node:
        unknown = node._replace(value=UNKNOWN)
        while match := _INNERMOST.search(text):
            reference = match[1].strip()
            if ":" in reference or "\\" in text or len(text) > _MAX_TEXT:
                return unknown
            dots = len(reference) - len(reference.lstrip("."))
            if dots > len(node.keys):
                return unknown
            target = self.root
            for key in (*(node.keys[:-dots] if dots else ()), *_KEY.findall(reference)):
                target = self.child(target, key, depth + 1)
            if target.value is ABSENT:
                return unknown
            if match[0] == text:
                return target
            if not isinstance(target.value, str | int | float | None):
                return unknown
            self._steps += 1
            text = f"{text[: match.start()]}{target.value}{text[match.end() :]}"
        return unknown if "${" in text else node._replace(value=text)
