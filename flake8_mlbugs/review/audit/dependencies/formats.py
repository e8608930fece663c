"""Which files declare dependencies, and which reader each one takes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable

from flake8_mlbugs.review.audit.data_files import parse_data
from flake8_mlbugs.review.audit.dependencies import commands, lock_files, pip_files, toml_files
from flake8_mlbugs.review.audit.dependencies.entries import Entry, Role, Spec, with_role
from flake8_mlbugs.review.audit.dependencies.setuptools_files import setup_config, setup_script
from flake8_mlbugs.review.audit.known_libraries import DISTRIBUTIONS

Reader = Callable[[str, str], Iterable[Entry]]
"""Takes a path and its text. Raises ValueError."""

SUFFIXES = (".txt", ".in", ".pip", ".cfg", ".lock", ".sh", ".bash", ".def", ".md", ".rst", "file")
PREFIXES = ("Dockerfile", "Containerfile", "dockerfile")
PACKAGE_FILES = ("pyproject.toml", "setup.cfg", "setup.py")


def _pyproject(path: str, text: str) -> Iterable[Entry]:
    beside = any(os.path.isfile(os.path.join(os.path.dirname(path), each)) for each in PACKAGE_FILES[1:])
    return toml_files.pyproject(parse_data(path, text), has_setup_files=beside)


def _requirements(_path: str, text: str) -> Iterable[Entry]:
    return pip_files.requirements_file(text)


def _environment(path: str, text: str) -> Iterable[Entry]:
    return pip_files.environment_file(parse_data(path, text))


def _if_environment(path: str, text: str) -> Iterable[Entry]:
    return _environment(path, text) if re.search(r"(?m)^dependencies *:", text) else ()


def _if_requirements(_path: str, text: str) -> Iterable[Entry]:
    """A list of words parses too, so most lines must have a version."""
    lowered = text.lower().replace("_", "-")
    if text.count("\n") > 2000 or not any(name in lowered for name in DISTRIBUTIONS):  # spares a data set
        return ()
    found = list(pip_files.requirements_file(text))
    return (
        found if 2 * sum(isinstance(each, Spec) and bool(each.version) for each in found) > len(found) else ()
    )


_LIST = r"[^/]*\.(?:txt|in|pip|lock)"
_HINTS = "req|dep|env|freeze|frozen|pip|conda|package|spec|lock|version"
_FORMATS: dict[str, Reader] = {
    r"pyproject\.toml": _pyproject,
    r"setup\.cfg": lambda _, text: setup_config(text),
    r"setup\.py": lambda _, text: setup_script(text),
    r"pixi\.toml": lambda path, text: toml_files.pixi(parse_data(path, text)),
    r"hatch\.toml": lambda path, text: toml_files.pyproject({"tool": {"hatch": parse_data(path, text)}}),
    r"pipfile": lambda path, text: toml_files.pipfile(parse_data(path, text)),
    r"pipfile\.lock": lambda _, text: with_role(Role.LOCKS, toml_files.pipfile(parse_data(".json", text))),
    r"(?:uv|poetry|pdm[^/]*|[^/]+\.py)\.lock|pylock\.(?:[^./]+\.)?toml": lambda path, text: (
        lock_files.toml_lock(parse_data(path, text))
    ),
    r"pixi\.lock|[^/]*conda-lock\.ya?ml": lambda _, text: lock_files.yaml_lock(text),
    rf"[^/]*constraints{_LIST}|constraints/{_LIST}": lambda path, text: with_role(
        Role.CONSTRAINS, _requirements(path, text)
    ),
    rf"[^/]*requirements?{_LIST}|requirements/{_LIST}": _requirements,
    r"(?:environment[^/]*|conda[^/]*|cog)\.ya?ml": _environment,
    r"(?:[^/]*\.)?(?:docker|container)file(?:[._-][^/]*)?": lambda _, text: commands.dockerfile(text),
}
_MAY_HOLD_SOME: dict[str, Reader] = {
    r"[^/]+\.ya?ml": _if_environment,
    rf"[^/]*(?:{_HINTS})(?:[^/]*/)?{_LIST}": _if_requirements,
    r"[^/]+\.(?:sh|bash|def)|makefile|justfile": lambda _, text: commands.shell(text),
    r"(?:readme|install|setup|getting.started)[^/]*\.(?:md|rst|txt)": lambda _, text: commands.instructions(
        text
    ),
}


def reader_of(path: str) -> Reader | None:
    """For a file whose name says that it declares dependencies."""
    return _matching(_FORMATS, path)


def searcher_of(path: str) -> Reader | None:
    """For a file that may do so among other things."""
    return _matching(_MAY_HOLD_SOME, path)


def reader_of_included(path: str) -> Reader:
    """Whatever it is called. The line that includes a constraints file says what it is for."""
    if path.lower().endswith((".yml", ".yaml")):
        return _environment
    return (path.endswith((".toml", *PACKAGE_FILES)) and reader_of(path)) or _requirements


def _matching(readers: dict[str, Reader], path: str) -> Reader | None:
    tail = "/".join(path.lower().replace(os.sep, "/").split("/")[-2:])
    return next((read for name, read in readers.items() if re.search(rf"(?:^|/)(?:{name})$", tail)), None)
