"""Records as JSON and back. Decoding builds plain containers and the listed classes, and nothing else."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from enum import Enum
from typing import Any

from flake8_mlbugs.source.workspace import digest_of

_SCALARS = frozenset({str, int, bool, type(None)})
_CONTAINERS: dict[str, Callable[..., object]] = {
    "tuple": lambda *items: items,
    "frozenset": lambda *items: frozenset(items),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "bytes": bytes.fromhex,
}


class Codec:
    """For named tuples, dataclasses and enums. Each becomes `{"its name": [its fields]}`."""

    def __init__(self, *classes: type) -> None:
        self._classes = frozenset(classes)
        self._makers = _CONTAINERS | {each.__name__: each for each in classes}
        self._decoder = json.JSONDecoder(object_pairs_hook=self._made)

    def encode(self, value: object) -> bytes:
        """One line of ASCII."""
        return json.dumps(self._plain(value), separators=(",", ":"), check_circular=False).encode()

    def decode(self, data: bytes) -> Any:
        return self._decoder.decode(data.decode())

    def _made(self, pairs: list[tuple[str, list[Any]]]) -> object:
        [(name, fields)] = pairs
        return self._makers[name](*fields)

    def _plain(self, value: Any) -> object:
        kind = type(value)
        if kind is list:
            return self._each(value)
        if kind is tuple or kind is frozenset:
            fields = self._each(value)
        elif kind is dict:
            fields = [self._each(value), self._each(value.values())]
        elif kind is bytes:
            fields = [value.hex()]
        elif isinstance(value, str | float):
            return value
        elif kind not in self._classes:
            raise TypeError(f"the cache cannot hold a {kind.__name__}")
        elif isinstance(value, Enum):
            fields = [value.value]
        else:
            fields = self._each(value if isinstance(value, tuple) else vars(value).values())
        return {kind.__name__: fields}

    def _each(self, values: Any) -> list[object]:
        return [each if type(each) in _SCALARS else self._plain(each) for each in values]


def key_of(*parts: object) -> str:
    """The same in every process for the same settings, paths and texts."""
    return digest_of(json.dumps(parts, default=_spelled)).hex()


def _spelled(value: object) -> str:
    return value.pattern if isinstance(value, re.Pattern) else repr(value)  # a pattern's repr is cut short
