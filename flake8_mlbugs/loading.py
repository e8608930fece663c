"""Imports the tool's own modules: those that register themselves, and those behind a door."""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections.abc import Container, Iterator
from types import ModuleType

_INDENTED_IMPORT = re.compile(r"\n    from (\S+) import (\([^)]*|.*)")


def subpackages(package: str) -> list[str]:
    (folder,) = importlib.import_module(package).__path__
    return sorted(name for name in os.listdir(folder) if name.isidentifier() and name != "__pycache__")


def modules_of(package: str, subpackage: str) -> list[str]:
    """The names of a subpackage's modules. It is not imported."""
    (folder,) = importlib.import_module(package).__path__
    names = (each[:-3] for each in os.listdir(os.path.join(folder, subpackage)) if each.endswith(".py"))
    return [name for name in names if name.isidentifier() and not name.startswith("__")]


def modules_below(package: str) -> Iterator[str]:
    """Their full names, in order. None is imported."""
    (folder,) = importlib.import_module(package).__path__
    return _modules_in(folder, package)


def _modules_in(folder: str, package: str) -> Iterator[str]:
    for entry in sorted(os.listdir(folder)):
        name = entry.removesuffix(".py")
        if name.isidentifier() and not name.startswith("__"):
            if name == entry:
                yield from _modules_in(os.path.join(folder, name), f"{package}.{name}")
            else:
                yield f"{package}.{name}"


def import_all(package: str, *, but: Container[str] = ()) -> None:
    for module in modules_below(package):
        if module not in but:
            importlib.import_module(module)


def imports_deferred(package: str) -> bool:
    """Each name that a package imports under `if not imports_deferred(__name__):` loads at its first use."""
    door = sys.modules[package]
    try:
        with open(os.path.join(*door.__path__, "__init__.py"), "rb") as file:
            statements = _INDENTED_IMPORT.findall(file.read().decode())
    except OSError:
        return False
    vars(door)["_homes"] = {
        name: home for home, names in statements for name in names.strip("(").replace(",", " ").split()
    }
    door.__class__ = _Door
    return True


class _Door(ModuleType):
    _homes: dict[str, str]

    def __getattr__(self, name: str) -> object:
        home = self._homes.get(name)
        if home is None:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        if home == self.__name__:
            value = importlib.import_module(f"{home}.{name}")
        else:
            value = getattr(importlib.import_module(home), name)
        vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: object) -> None:
        # An import binds a module in its package, where it would hide a function of the same name.
        if not (isinstance(value, ModuleType) and (name in self._homes or name in vars(self))):
            super().__setattr__(name, value)
