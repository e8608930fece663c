"""The user's files as they are now: unsaved buffers over the disk, behind caches that notice edits."""

from __future__ import annotations

import codecs
import os
import stat
import time
from collections import OrderedDict
from collections.abc import Iterable
from hashlib import blake2b
from importlib.util import decode_source, find_spec
from io import BytesIO, TextIOWrapper

from flake8_mlbugs.source.modules import MAX_SOURCE_CHARS, SourceModule
from flake8_mlbugs.source.project_files import ProjectFiles, holds_word, is_searched

_TREE_BYTES_PER_CHAR = 40
_MAX_CACHED_BYTES = 120_000_000
_MAX_CACHED_FOLDERS = 4096
# A second edit within the clock's resolution would leave the same stamp.
_SETTLED_NS = 2_000_000_000

Stamp = tuple[int, int, int, int]


def digest_of(content: bytes | str) -> bytes:
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return blake2b(data, digest_size=16).digest()


def text_of(path: str, data: bytes) -> str:
    """Python's rules of encoding hold for Python alone. In YAML, a stray byte mostly sits in a comment."""
    if not path.endswith((".yaml", ".yml")):
        return decode_source(data)
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return TextIOWrapper(BytesIO(data), "utf-16" if is_wide else "utf-8-sig", errors="replace").read()


def names_leading_to(paths: Iterable[str], folder: str) -> set[str]:
    """The names that `folder` would hold if files of these paths were on disk."""
    prefix = os.path.join(folder, "")
    return {path.removeprefix(prefix).partition(os.sep)[0] for path in paths if path.startswith(prefix)}


def settled_stamp(status: os.stat_result) -> Stamp | None:
    """What any change of the file would change. None if it is too soon to be sure of that."""
    if time.time_ns() - max(status.st_ctime_ns, status.st_mtime_ns) < _SETTLED_NS:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class _Entry:
    __slots__ = ("digest", "module", "stamp", "weight")

    def __init__(self, module: SourceModule) -> None:
        self.module = module
        self.stamp: Stamp | None = None
        """Set while the module is known to be the file on disk, whose bytes have `digest`."""
        self.digest = b""
        self.weight = 0


class Workspace:
    """It may live as long as an editor does, and serve any number of sessions."""

    def __init__(self, *, one_run: bool = False) -> None:
        """With `one_run`, each project is listed and searched once for all its checks, not once for each."""
        self._one_run = one_run
        self._projects: dict[str, ProjectFiles] = {}
        self._buffers: dict[str, str] = {}
        self._hidden: set[str] = set()
        self._listings: dict[str, tuple[Stamp, frozenset[str]]] = {}
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._weight = 0
        self._lent: set[str] = set()
        """Handed out since the last trim, and so perhaps parsed."""

    def open(self, path: str, text: str) -> None:
        """From now on `text` is the file at `path`, whether or not the disk has one."""
        self._buffers[os.path.abspath(path)] = text

    def close(self, path: str) -> None:
        """Drop a buffer, if there is one: the disk counts again."""
        self._buffers.pop(os.path.abspath(path), None)

    def hide(self, path: str) -> None:
        """From now on, imports and searches do not find the file that the disk has at `path`."""
        self._hidden.add(os.path.abspath(path))

    def buffer(self, path: str) -> str | None:
        return self._buffers.get(os.path.abspath(path))

    def read(self, path: str) -> tuple[SourceModule, bytes] | None:
        """The module at an absolute path and the digest of its file, or None if it cannot be read."""
        if path in self._hidden:
            return None
        if (text := self._buffers.get(path)) is not None:
            if len(text) > MAX_SOURCE_CHARS:
                return None
            source = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
            return self._lend(path, source).module, digest_of(text)
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_SOURCE_CHARS:
                return None
            stamp = settled_stamp(status)
            known = self._entries.get(path)
            if known and stamp and known.stamp == stamp:
                return self._lend(path, known.module.source).module, known.digest
            with open(path, "rb") as file:
                data = file.read()
            entry = self._lend(path, text_of(path, data))
        except (OSError, ValueError, SyntaxError, LookupError):
            return None
        entry.stamp, entry.digest = stamp, digest_of(data)
        return entry.module, entry.digest

    def module_for(self, path: str, source: str) -> SourceModule:
        """The module to check. A file that is both checked and imported is parsed once."""
        self._trim()
        return self._lend(path, source).module

    def names_in(self, folder: str) -> frozenset[str]:
        """The names in an absolute folder; none if it is not one."""
        names = self._names_on_disk(folder)
        if self._hidden:
            names = frozenset(name for name in names if os.path.join(folder, name) not in self._hidden)
        return names | names_leading_to(self._buffers, folder) if self._buffers else names

    def project_files(self, root: str) -> ProjectFiles:
        if not self._one_run or root not in self._projects:
            self._projects = {root: self._list_project(root)}  # a run takes its projects one by one
        return self._projects[root]

    def forget_project_files(self) -> None:
        """Ends a run: the next search looks at the disk again."""
        self._projects = {}

    def with_buffers(self, found: list[str], root: str, word: bytes) -> list[str]:
        """Corrects a search of the disk for what is open."""
        if not self._buffers and not self._hidden:
            return found
        opened = (
            path
            for path, text in self._buffers.items()
            if is_searched(path, root) and (not word or holds_word(text.encode(errors="replace"), word))
        )
        return sorted({*found}.difference(self._buffers, self._hidden).union(opened))

    def installed(self, package: str, name: str) -> tuple[str, ...]:
        """The files of this name at the top of an installed package. To find one runs none of its code."""
        try:
            spec = find_spec(package) if package.isidentifier() else None
        except (ImportError, ValueError):
            return ()
        folders = (spec.submodule_search_locations if spec else None) or ()
        return tuple(filter(os.path.exists, (os.path.abspath(os.path.join(each, name)) for each in folders)))

    def _list_project(self, root: str) -> ProjectFiles:
        return ProjectFiles(root)

    def _names_on_disk(self, folder: str) -> frozenset[str]:
        try:
            stamp = settled_stamp(os.stat(folder))
            known = self._listings.get(folder)
            if known and known[0] == stamp:
                return known[1]
            names = frozenset(os.listdir(folder))
        except (OSError, ValueError):
            return frozenset()
        if stamp:
            if len(self._listings) >= _MAX_CACHED_FOLDERS:
                self._listings.clear()
            self._listings[folder] = stamp, names
        return names

    def _lend(self, path: str, source: str) -> _Entry:
        entry = self._entries.get(path)
        if entry is None:
            entry = self._entries[path] = _Entry(SourceModule(path, source))
        elif entry.module.source != source:
            entry.module, entry.stamp = SourceModule(path, source), None
        self._entries.move_to_end(path)
        self._lent.add(path)
        return entry

    def _trim(self) -> None:
        while self._lent:
            entry = self._entries[self._lent.pop()]
            weight = len(entry.module.source) * (_TREE_BYTES_PER_CHAR if entry.module.is_parsed else 1)
            self._weight += weight - entry.weight
            entry.weight = weight
        while self._weight > _MAX_CACHED_BYTES:
            self._weight -= self._entries.popitem(last=False)[1].weight
