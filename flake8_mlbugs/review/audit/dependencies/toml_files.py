"""`pyproject.toml` with each tool's tables, `pixi.toml`, `Pipfile`, and a script's inline metadata."""

from __future__ import annotations

import re
from collections.abc import Iterator

from flake8_mlbugs.config.table import dig
from flake8_mlbugs.review.audit.data_files import parse_data, strings_of, table_of
from flake8_mlbugs.review.audit.dependencies.entries import (
    FROM_URL,
    Doubt,
    Entry,
    Include,
    Role,
    Spec,
    conda_version,
    is_fixed,
    is_revision,
    located,
    with_role,
)
from flake8_mlbugs.review.audit.dependencies.pip_files import requirement_list

_LISTS = (
    "project dependencies",
    "project optional-dependencies *",
    "dependency-groups *",
    "tool uv dev-dependencies",
    "tool rye dev-dependencies",
    "tool pdm dev-dependencies *",
    "tool hatch envs * dependencies",
    "tool hatch envs * extra-dependencies",
    "tool flit metadata requires",
    "tool flit metadata requires-extra *",
)
_CONSTRAINT_LISTS = ("tool uv constraint-dependencies", "tool uv override-dependencies")
_TABLES = ("tool poetry dependencies", "tool poetry dev-dependencies", "tool poetry group * dependencies")
_CONSTRAINT_TABLES = ("tool uv sources", "tool pdm resolution overrides")
_FILES = (
    "tool setuptools dynamic dependencies file",
    "tool setuptools dynamic optional-dependencies * file",
    "tool hatch metadata hooks requirements_txt files",
    "tool hatch metadata hooks requirements_txt filename",
    "tool hatch metadata hooks requirements_txt optional-dependencies *",
)
_PIXI_SECTIONS = ("", "target *", "feature *", "feature * target *", "package")
_SCRIPT_BLOCK = re.compile(r"(?m)^# /// script\n((?:#(?: .*)?\n)+?)# ///$")


def pyproject(data: object, *, has_setup_files: bool = False) -> Iterator[Entry]:
    for each in _at(data, *_LISTS):
        yield from requirement_list(each)
    for each in _at(data, *_CONSTRAINT_LISTS):
        yield from with_role(Role.CONSTRAINS, requirement_list(each))
    yield from _by_name(*_at(data, *_TABLES))
    yield from with_role(Role.CONSTRAINS, _by_name(*_at(data, *_CONSTRAINT_TABLES)))
    yield from pixi(dig(data, "tool", "pixi"))
    files = [path for each in _at(data, *_FILES) for path in strings_of(each)]
    yield from map(Include, files)
    if "dependencies" in strings_of(dig(data, "project", "dynamic")):
        if not (files or has_setup_files or dig(data, "tool", "poetry", "dependencies")):
            yield Doubt("the build back end computes the dependencies")


def pixi(data: object) -> Iterator[Entry]:
    for section in _at(data, *_PIXI_SECTIONS):
        yield from _by_name(dig(section, "pypi-dependencies"))
        for table in _at(section, "dependencies", "run-dependencies", "host-dependencies"):
            for name, wanted in table_of(table).items():
                version = wanted if isinstance(wanted, str) else dig(wanted, "version")
                yield conda_version(name, version) if isinstance(version, str) else _source(name, wanted)


def pipfile(data: object) -> Iterator[Entry]:
    """Also `Pipfile.lock`. Any table that is not Pipenv's own is a category of packages."""
    own = ("source", "requires", "scripts", "pipenv", "_meta")
    return _by_name(*(table for name, table in table_of(data).items() if name not in own))


def inline_metadata(source: str) -> Iterator[Entry]:
    """The `# /// script` block of PEP 723."""
    if block := _SCRIPT_BLOCK.search(source):
        try:
            data = parse_data("script.toml", re.sub(r"(?m)^# ?", "", block[1]))
        except ValueError:
            yield Doubt("its inline metadata is not valid TOML")
        else:
            yield from pyproject({"project": data, "tool": dig(data, "tool")})


def _at(data: object, *paths: str) -> Iterator[object]:
    """The values at paths of keys, where `*` is every key."""
    for path in paths:
        level = [data]
        for key in path.split():
            level = [value for each in level for name, value in table_of(each).items() if key in ("*", name)]
        yield from level


def _by_name(*tables: object) -> Iterator[Entry]:
    """`name = "version"`, `name = {...}`, or a list of such tables, one for each platform."""
    for name, wanted in (entry for table in tables for entry in table_of(table).items()):
        for each in wanted if isinstance(wanted, list) else [wanted]:
            extras = frozenset(strings_of(dig(each, "extras")))
            yield _source(name, each)._replace(extras=extras, conditional=isinstance(wanted, list))
            if isinstance(path := dig(each, "path"), str):
                yield located(path)


def _source(name: str, wanted: object) -> Spec:
    table = table_of(wanted)
    if url := next((str(table[key]) for key in ("git", "url", "file", "path") if key in table), None):
        fixed = "tag" in table or is_revision(table.get("rev") or table.get("ref")) or is_fixed(url)
        return Spec(name, FROM_URL, fixed or (None if "path" in table else fixed))
    version = wanted if isinstance(wanted, str) else str(table.get("version", ""))
    if "://" in version:
        return Spec(name, FROM_URL, is_fixed(version))
    return Spec(name, version.removeprefix("*"), bool(re.fullmatch(r"={0,3}\s*\d[\w.+!-]*", version.strip())))
