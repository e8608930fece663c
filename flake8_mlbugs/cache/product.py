"""Tells this build of the checker from any other, so that no result outlives the code that gave it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec

from flake8_mlbugs.cache.codec import key_of
from flake8_mlbugs.cache.store import Store
from flake8_mlbugs.source.workspace import digest_of, settled_stamp

PACKAGE = os.path.dirname(os.path.dirname(__file__))
_VERSION_FILES = {"astroid": "__pkginfo__.py", "yaml": "__init__.py"}
"""The libraries that the analysis uses. `importlib.metadata` takes longer to import than all this to run."""


@cache
def product_key(folder: str) -> str | None:
    """From the text of the code, so that a fresh install finds a restored cache. None if unreadable."""
    store, files = Store(folder), dict(sorted([*_own_files(PACKAGE, ""), *_version_files()]))
    try:
        stamps = [settled_stamp(os.stat(path)) for path in files.values()]
        stamped = key_of("product", sys.version, sys.platform, files, stamps)
        if known := store.get(stamped):
            return known.decode()
        key = key_of(sys.version, sys.platform, {name: _digest(path) for name, path in files.items()})
    except OSError:
        return None
    if all(stamps):
        store.put(stamped, key.encode())
    return key


def _own_files(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
    for name in os.listdir(folder):
        if name.endswith((".py", ".so", ".pyd")):
            yield prefix + name, folder + os.sep + name
        elif name.isidentifier() and name != "__pycache__":
            yield from _own_files(folder + os.sep + name, f"{prefix}{name}/")


def _version_files() -> Iterator[tuple[str, str]]:
    for library, name in _VERSION_FILES.items():
        if (spec := find_spec(library)) and spec.origin:
            path = os.path.join(os.path.dirname(spec.origin), name)
            yield library, path if os.path.exists(path) else spec.origin


def _digest(path: str) -> str:
    with open(path, "rb") as file:
        return digest_of(file.read()).hex()
