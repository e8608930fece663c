"""Reads files and folders through caches that notice edits: an editor's process outlives a run."""

from __future__ import annotations

import os
import stat
import time
from collections import OrderedDict
from importlib.util import decode_source

from flake8_mlbugs.source.modules import MAX_SOURCE_CHARS, SourceModule

_TREE_BYTES_PER_CHAR = 40
_MAX_CACHED_BYTES = 120_000_000
_MAX_CACHED_FOLDERS = 4096
# A second edit within the clock's resolution would leave the same stamp.
_SETTLED_NS = 2_000_000_000

_Stamp = tuple[int, int, int]


def _settled_stamp(status: os.stat_result) -> _Stamp | None:
    if time.time_ns() - status.st_ctime_ns < _SETTLED_NS:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


class _Entry:
    __slots__ = ("module", "stamp", "weight")

    def __init__(self, module: SourceModule, stamp: _Stamp | None) -> None:
        self.module = module
        self.stamp = stamp
        self.weight = 0


class _ModuleCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._weight = 0
        self._lent: set[str] = set()
        """Handed out since the last trim, and so perhaps parsed."""

    def read(self, path: str) -> SourceModule | None:
        """The module at `path`, or None if it cannot be read."""
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_SOURCE_CHARS:
                return None
            stamp = _settled_stamp(status)
            known = self._entries.get(path)
            if known and stamp and known.stamp == stamp:
                return self._lend(path, known.module.source, stamp)
            with open(path, "rb") as file:
                source = decode_source(file.read())
        except (OSError, ValueError, SyntaxError, LookupError):
            return None
        return self._lend(path, source, stamp)

    def module_for(self, path: str, source: str) -> SourceModule:
        """The module to check. A file that is both checked and imported is parsed once."""
        self._trim()
        return self._lend(path, source, None)

    def _lend(self, path: str, source: str, stamp: _Stamp | None) -> SourceModule:
        entry = self._entries.get(path)
        if entry is None:
            entry = self._entries[path] = _Entry(SourceModule(path, source), stamp)
        elif entry.module.source != source:
            entry.module, entry.stamp = SourceModule(path, source), stamp
        else:
            entry.stamp = stamp or entry.stamp
        self._entries.move_to_end(path)
        self._lent.add(path)
        return entry.module

    def _trim(self) -> None:
        while self._lent:
            entry = self._entries[self._lent.pop()]
            weight = len(entry.module.source) * (_TREE_BYTES_PER_CHAR if entry.module.is_parsed else 1)
            self._weight += weight - entry.weight
            entry.weight = weight
        while self._weight > _MAX_CACHED_BYTES:
            self._weight -= self._entries.popitem(last=False)[1].weight


_modules = _ModuleCache()
read_module = _modules.read
module_for = _modules.module_for
_listings: dict[str, tuple[_Stamp, frozenset[str]]] = {}


def list_folder(path: str) -> frozenset[str]:
    """The names in a folder; none if it is not one."""
    try:
        stamp = _settled_stamp(os.stat(path))
        known = _listings.get(path)
        if known and known[0] == stamp:
            return known[1]
        names = frozenset(os.listdir(path))
    except (OSError, ValueError):
        return frozenset()
    if stamp:
        if len(_listings) >= _MAX_CACHED_FOLDERS:
            _listings.clear()
        _listings[path] = stamp, names
    return names
