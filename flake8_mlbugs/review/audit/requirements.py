"""The dependencies that a project declares, in pip's, setuptools', Poetry's and conda's files."""

from __future__ import annotations

import ast
import configparser
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from flake8_mlbugs.config.table import dig
from flake8_mlbugs.files.document import Span
from flake8_mlbugs.project.modules import parse
from flake8_mlbugs.review.audit.data_files import parse_data, span_of_word

_PIP_FILE = re.compile(r"(?:requirements|constraints)[^/]*\.(?:txt|in)$|requirements/[^/]+\.(?:txt|in)$")
_CONDA_FILE = re.compile(r"(?:env|conda|requirements)[^/]*\.ya?ml$|envs?/[^/]+\.ya?ml$")
_NAMED_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "pipfile", "uv.lock", "poetry.lock", "pdm.lock")
_CONDA_SPEC = re.compile(r"(?:[\w./-]+::)?([A-Za-z][\w.-]*)\s*(?:([<>=!~]*)\s*(\d[^=\s]*)(?:[=\s]\S+)?)?")
_URL = re.compile(r"\S*://\S*?(?:#egg=([\w.-]+)\S*|/([\w-]+?)(?:\.git)?(?:@\S+)?/?)")
_FIXED_URL = re.compile(r"@(?:[0-9a-f]{7,40}|v?\d[\w.]*)(?:#|$)|\.whl")


class Dependency(NamedTuple):
    """`version` is the constraint as written, or empty. `locked` ones come from a lock file."""

    package: str
    version: str
    pinned: bool
    span: Span
    locked: bool = False


class Declared(NamedTuple):
    """`complete` is false if the file also lists something in a form that was not understood."""

    dependencies: list[Dependency]
    complete: bool


_Spec = tuple[str, str, bool] | None


def may_declare(relative_path: str) -> bool:
    name = "/".join(relative_path.lower().split("/")[-2:])
    return os.path.basename(name) in _NAMED_FILES or bool(_PIP_FILE.search(name) or _CONDA_FILE.search(name))


def read_dependencies(path: str, text: str) -> Declared:
    """Raises ValueError."""
    name = os.path.basename(path).lower()
    if name == "setup.py":
        specs = list(_setup_script(text))
    elif name == "setup.cfg":
        specs = list(_setup_config(text))
    elif name.endswith((".txt", ".in")):
        specs = list(_pip_lines(text))
    elif name.endswith((".yml", ".yaml")):
        specs = list(_conda(parse_data(path, text)))
    else:
        specs = list(_toml(parse_data(path, text)))
    locked = name.endswith(".lock")
    found = [
        Dependency(
            canonicalize_name(spec[0]), *spec[1:], span_of_word(path, "" if locked else text, spec[0]), locked
        )
        for spec in specs
        if spec
    ]
    return Declared(found, None not in specs)


def _pip_lines(text: str) -> Iterator[_Spec]:
    for line in text.replace("\\\n", " ").split("\n"):
        line = re.sub(r"(?:^|\s)(?:#|--hash).*|^\s*(?:-e|--editable)\s", "", line).strip()
        if line.startswith(("-r", "--requirement")):
            if not _PIP_FILE.search(line):  # then the search for files has not found it
                yield None
        elif line and not line.startswith(("-", ".")):
            yield _pip(line)


def _pip(text: object) -> _Spec:
    if not isinstance(text, str):
        return None
    if url := _URL.fullmatch(text):
        return url[1] or url[2], "from a URL", bool(_FIXED_URL.search(text))
    try:
        wanted = Requirement(text)
    except InvalidRequirement:
        return _conda_spec(text)  # `conda list --export` is often saved as requirements.txt
    if wanted.url:  # never shown: it may hold a token
        return wanted.name, "from a URL", bool(_FIXED_URL.search(wanted.url))
    exact = any(each.operator in ("==", "===") and "*" not in each.version for each in wanted.specifier)
    return wanted.name, str(wanted.specifier), exact


def _conda_spec(text: str) -> _Spec:
    """conda's `=2.1` fixes the minor version, which counts as a pin; `=2` and `=2.*` do not."""
    if match := _CONDA_SPEC.fullmatch(text.strip()):
        name, operator, version = (each or "" for each in match.groups())
        return name, operator + version, operator in ("", "=", "==") and bool(re.match(r"\d+\.\d", version))
    if match := re.fullmatch(r"(?:[\w./-]+::)?([A-Za-z][\w.-]*)\s*([<>!~][\d\s<>=!.,|*]+)", text.strip()):
        return match[1], match[2], False
    return None


def _conda(data: object) -> Iterator[_Spec]:
    for each in _listed(dig(data, "dependencies")):
        if isinstance(each, str):
            yield _conda_spec(each)
        else:
            yield from _pip_lines(
                "\n".join(line for line in _listed(dig(each, "pip")) if isinstance(line, str))
            )


def _toml(data: object) -> Iterator[_Spec]:
    lists = [
        dig(data, "project", "dependencies"),
        *_table(dig(data, "project", "optional-dependencies")).values(),
    ]
    lists += _table(dig(data, "dependency-groups")).values()
    yield from (_pip(each) for group in lists for each in _listed(group) if isinstance(each, str))
    poetry = dig(data, "tool", "poetry")
    tables = [dig(each, "dependencies") for each in (poetry, *_table(dig(poetry, "group")).values())]
    tables += [dig(data, "packages"), dig(data, "tool", "pixi", "dependencies")]
    for name, wanted in (entry for table in tables for entry in _table(table).items()):
        version = wanted if isinstance(wanted, str) else str(dig(wanted, "version") or "")
        yield name, version.removeprefix("*"), bool(re.fullmatch(r"(?:==)?\s*\d[\w.+]*", version))
    for each in _listed(dig(data, "package")):  # a lock file
        if dig(each, "name") and dig(each, "version"):
            yield str(dig(each, "name")), f"=={dig(each, 'version')}", True


def _setup_config(text: str) -> Iterator[_Spec]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        raise ValueError("not a valid INI file") from None
    values = [parser.get("options", "install_requires", fallback="")]
    values += (
        parser["options.extras_require"].values() if parser.has_section("options.extras_require") else ()
    )
    for value in values:
        if not value.startswith("file:"):
            yield from _pip_lines(value if "\n" in value else value.replace(";", "\n"))


def _setup_script(text: str) -> Iterator[_Spec]:
    try:
        tree = parse(text, "setup.py")
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError("not valid Python") from None
    variables = {
        ast.unparse(each.targets[0]): each.value for each in tree.body if isinstance(each, ast.Assign)
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "extras_require"):
            given = (
                variables.get(node.value.id, node.value) if isinstance(node.value, ast.Name) else node.value
            )
            for group in given.values if isinstance(given, ast.Dict) else [given]:
                items = group.elts if isinstance(group, ast.List | ast.Tuple) else [group]
                yield from (_pip(each.value) if isinstance(each, ast.Constant) else None for each in items)


def _table(data: object) -> dict[str, object]:
    return data if isinstance(data, dict) else {}


def _listed(data: object) -> list[object]:
    return data if isinstance(data, list) else []
