"""Imports the modules of one of the tool's own packages: rules and library models register themselves."""

from __future__ import annotations

import importlib
import os


def subpackages(package: str) -> list[str]:
    (folder,) = importlib.import_module(package).__path__
    return sorted(name for name in os.listdir(folder) if name.isidentifier() and name != "__pycache__")


def modules_of(package: str, subpackage: str) -> list[str]:
    """The names of a subpackage's modules. It is not imported."""
    (folder,) = importlib.import_module(package).__path__
    names = (each[:-3] for each in os.listdir(os.path.join(folder, subpackage)) if each.endswith(".py"))
    return [name for name in names if name.isidentifier() and not name.startswith("__")]


def import_all(package: str) -> None:
    """Every module below a package, by name. `pkgutil` would add a twentieth to the time."""
    (folder,) = importlib.import_module(package).__path__
    for entry in sorted(os.listdir(folder)):
        name = entry.removesuffix(".py")
        if name.isidentifier() and not name.startswith("__"):
            if name == entry:
                import_all(f"{package}.{name}")
            else:
                importlib.import_module(f"{package}.{name}")
