"""What a reader finds in a dependency file, and the syntax of one requirement."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import NamedTuple
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement

FROM_URL = "from a URL"
"""Stands for the URL, which may hold a token."""
_NAME = r"[A-Za-z_][\w.-]*"
_ARCHIVE = re.compile(
    rf"({_NAME}?)-(\d+(?:\.\w+)+(?:\+[\w.]+)?)(?:-[^/]+)?\.(?:whl|conda|tar\.gz|tar\.bz2|zip)"
)
_REVISION = r"(?:[0-9a-f]{7,40}|v?\d+(?:\.\w+)+)"
_FIXED_URL = re.compile(
    rf"(?:@|/(?:archive|tarball|zipball)/(?:refs/tags/)?){_REVISION}(?:\.zip|\.tar\.gz)?$"
)
_CONDA_SPEC = re.compile(rf"(?:\S+::)?({_NAME})\s*(?:\[(.*)\]|([\d<>=!~*].*))?")
_CONDA_BOUND = re.compile(r"\s*(?:[<>]=?|[=!~]?=)?\s*[\d*][\w.*+!]*\s*")


class Role(Enum):
    DECLARES = "it is installed"
    CONSTRAINS = "it has this version if something else installs it"
    LOCKS = "a resolver chose it"


class Spec(NamedTuple):
    """`version` is as written, or empty. `pinned` is None if the version could not be told."""

    name: str
    version: str = ""
    pinned: bool | None = False
    role: Role = Role.DECLARES
    extras: frozenset[str] = frozenset()
    conditional: bool = False
    """It holds on some platforms only."""


class Include(NamedTuple):
    """Another file of requirements, or the folder of a local package."""

    path: str
    role: Role = Role.DECLARES


class Doubt(NamedTuple):
    """Something that may install or pin any library."""

    reason: str


Entry = Spec | Include | Doubt


def with_role(role: Role, entries: Iterable[Entry]) -> Iterator[Entry]:
    return (each if isinstance(each, Doubt) else each._replace(role=role) for each in entries)


def pip_entry(text: str) -> Entry:
    """A requirement of PEP 508, or a URL or path in its place."""
    try:
        wanted = Requirement(text)
    except InvalidRequirement:
        if re.match(r"[\w+]+://|git[+@]|file:|[./~]|[\w.-]+/[^:]*$", text):
            return located(text.split()[0].rstrip(";"))
        return conda_entry(text)  # what `conda list` prints is often saved as requirements.txt
    if archive := _ARCHIVE.fullmatch(text):
        return Spec(archive[1], f"=={archive[2]}", True)
    version = str(wanted.specifier)
    bounds = {(each.operator, each.version) for each in wanted.specifier}
    pinned: bool | None = any(
        (operator in ("==", "===") and "*" not in number) or (operator == ">=" and ("<=", number) in bounds)
        for operator, number in bounds
    )
    if wanted.url:
        version, pinned = FROM_URL, is_fixed(wanted.url)
    return Spec(
        wanted.name, version, pinned, extras=frozenset(wanted.extras), conditional=bool(wanted.marker)
    )


def located(url: str) -> Entry:
    """A wheel, an archive, a repository or a folder."""
    path = _path_of(url)
    if archive := _ARCHIVE.fullmatch(path.rpartition("/")[2]):
        return Spec(archive[1], f"=={archive[2]}", True)
    if "://" not in url.removeprefix("file://") and not url.startswith(("git+", "git@")):
        return Include(re.sub(r"^file:(?://)?(?:/?\$\{PROJECT_ROOT\}/?)?|\[.*\]$", "", path) or ".")
    repository = re.sub(r"/(?:archive|tarball|zipball)/.*|@[^:]*$", "", path.split("/", 3)[-1])
    egg = re.search(rf"[#&]egg=({_NAME})", url)
    return Spec(
        egg[1] if egg else repository.rpartition("/")[2].removesuffix(".git"), FROM_URL, is_fixed(url)
    )


def is_fixed(url: str) -> bool | None:
    """Whether it names one release or commit. None for a local folder, which may hold any."""
    path = _path_of(url)
    if _ARCHIVE.fullmatch(path.rpartition("/")[2]) or _FIXED_URL.search(path):
        return True
    return None if url.startswith(("file:", ".", "/")) or "$" in path.rpartition("/")[2] else False


def is_revision(text: object) -> bool:
    return bool(re.fullmatch(_REVISION, str(text)))


def conda_entry(text: str) -> Entry:
    """A match specification: `channel::name=version=build`, `name version build` or `name[version=...]`."""
    text = text.strip()
    if match := _CONDA_SPEC.fullmatch(text):
        in_brackets = re.search(r"version\s*=\s*['\"]?([^'\"]+)", match[2] or "")
        return conda_version(match[1], in_brackets[1] if in_brackets else match[3] or "")
    if "://" in text.partition(" ")[0]:
        return located(text)
    name = re.match(_NAME, text)
    return Spec(name[0], pinned=None) if name else Doubt("a requirement is not understood")


def conda_version(name: str, version: str) -> Spec:
    """conda's `=2.1` and `2.1.*` fix the minor version, which counts as a pin; `=2` and `=2.*` do not."""
    version = re.sub(r"(?<=[\w*])(?:=|\s+(?=[\w*])).*", "", version.strip())  # the build
    if version and not all(map(_CONDA_BOUND.fullmatch, re.split(r"[,|]", version))):
        return Spec(name, pinned=None)
    return Spec(name, version.removeprefix("*"), bool(re.fullmatch(r"=*\s*\d+\.\d[\w.*+]*", version)))


def _path_of(url: str) -> str:
    return unquote(re.split(r"[#?]", url)[0]).rstrip("/")
