"""Gathers a project's dependency files, follows what they include, and tells what holds for each file."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from flake8_mlbugs.files.document import Span
from flake8_mlbugs.review.audit.data_files import MAX_DATA_BYTES, read_text, span_of_word
from flake8_mlbugs.review.audit.dependencies import formats
from flake8_mlbugs.review.audit.dependencies.entries import Doubt, Entry, Include, Role, Spec
from flake8_mlbugs.review.audit.known_libraries import DISTRIBUTIONS

_MAX_LOCK_BYTES = 20_000_000
_SELF_CONTAINED = frozenset({"doc", "docs", "test", "tests", "example", "examples", "third_party", "vendor"})

Placed = tuple[Entry, Span]


class Dependency(NamedTuple):
    """`scope` is the folder, script or notebook that it holds for."""

    package: str
    spec: Spec
    span: Span
    scope: Path


class Unclear(NamedTuple):
    reason: str
    span: Span
    scope: Path


def placed(entries: Iterable[Entry], path: str, text: str) -> Iterator[Placed]:
    """Only a library that the review names is looked up in the text: a lock file lists hundreds."""
    start = Span(path, None, 1, 1, 1, 1)
    for each in entries:
        is_known = isinstance(each, Spec) and (canonicalize_name(each.name) in DISTRIBUTIONS or each.extras)
        yield each, span_of_word(path, text, each[0]) if is_known else start


class Declarations:
    """`unread` has the reason for each dependency file that could not be read."""

    def __init__(self, root: str, importers: Collection[str]) -> None:
        self.dependencies: list[Dependency] = []
        self.unclear: list[Unclear] = []
        self.unread: dict[str, str] = {}
        self.has_files = False
        self._root = Path(root)
        self._top = next((each for each in _upwards(self._root) if (each / ".git").exists()), self._root)
        self._code_folders = {folder for path in importers for folder in Path(path).parents}
        self._includes: list[tuple[Include, Span, Path]] = []
        self._paths: list[Path] = []

    def read(self, paths: Iterable[str]) -> None:
        """These files, those above the reviewed folder in its repository, and all that they include."""
        self._paths = [*self._files_above(), *map(Path, paths)]
        for path in self._paths:
            if reader := formats.reader_of(str(path)):
                self._read(path, reader, self._scope_of(path))
            elif searcher := formats.searcher_of(str(path)):
                with suppress(ValueError):
                    text = read_text(str(path))
                    self.add(list(placed(searcher(str(path), text), str(path), text)), self._scope_of(path))
        followed = set()
        for include, span, scope in self._includes:
            targets = self._targets(include.path, Path(span.path))
            if not targets:
                self.unclear.append(Unclear("it includes something that is not in the project", span, scope))
            for target in targets:
                if (key := (target.resolve(), include.role, scope)) not in followed:
                    followed.add(key)
                    self._read(target, formats.reader_of_included(str(target)), scope, include.role)

    def add(self, entries: Iterable[Placed], scope: Path, role: Role = Role.DECLARES) -> None:
        for entry, span in entries:
            if isinstance(entry, Doubt):
                self.unclear.append(Unclear(entry.reason, span, scope))
                continue
            entry = entry._replace(role=role) if role is Role.CONSTRAINS else entry
            if isinstance(entry, Include):
                self._includes.append((entry, span, scope))
            else:
                self.dependencies.append(Dependency(canonicalize_name(entry.name), entry, span, scope))

    def _read(self, path: Path, reader: formats.Reader, scope: Path, role: Role = Role.DECLARES) -> None:
        name = str(path)
        try:
            text = read_text(name, _MAX_LOCK_BYTES if "lock" in path.name else MAX_DATA_BYTES)
            entries = list(placed(reader(name, text), name, text))
        except ValueError as error:
            self.unread[name] = str(error)
            entries = list(placed([Doubt("it could not be read")], name, ""))
        self.has_files |= bool(entries) or path.suffix not in (".toml", ".cfg")  # these serve other tools too
        self.add(entries, scope, role)

    def _files_above(self) -> Iterator[Path]:
        for folder in self._root.parents:
            if folder.is_relative_to(self._top):
                yield from sorted((*folder.glob("[!.]*"), *folder.glob("requirements/*")))

    def _scope_of(self, path: Path) -> Path:
        """Its folder; for one with no ML code, such as `docker/`, the nearest above that has some."""
        for folder in path.parents:
            if folder in self._code_folders or folder.name in _SELF_CONTAINED or folder == self._top:
                break
        return folder

    def _targets(self, written: str, source: Path) -> list[Path]:
        """A command may run in a folder above its file, or in an image that the file was copied to."""
        if "://" in written or "\0" in written:
            return []
        written = written.replace("\\", "/")
        folders = [each for each in source.parents if each.is_relative_to(self._top)]
        nearby = [Path(os.path.normpath(folder / written)) for folder in folders]
        copied = [each for each in self._paths if each.name == os.path.basename(written)]
        for each in nearby + copied * (len(copied) == 1):
            files = [each / name for name in formats.PACKAGE_FILES] if os.path.isdir(each) else [each]
            if found := list(filter(self._is_in_project, files)):
                return found
        return []

    def _is_in_project(self, path: Path) -> bool:
        return os.path.isfile(path) and path.resolve().is_relative_to(self._top.resolve())


def _upwards(path: Path) -> tuple[Path, ...]:
    return (path, *path.parents)
