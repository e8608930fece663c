"""Bytes by key, a file for each. Whatever goes wrong here, a value is merely not found."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress

from flake8_mlbugs.source.workspace import digest_of

MAX_BYTES = 256_000_000
_BLOCK = 4096
"""The least that a file takes on most disks."""
_SLACK = 8
"""The folder is trimmed each time that this part of its limit has been written."""
_DAY = 86_400
_LEDGER = "written"
_NOTICES = {".gitignore": b"*\n", "CACHEDIR.TAG": b"Signature: 8a477f597d28d172789f06886806bc55\n"}
_OURS = re.compile(r"[0-9a-f]{32}\.mlb(\.[0-9a-f]{12})?")


class Store:
    """Processes share one with no lock: a file is replaced whole, with a checksum."""

    def __init__(self, folder: str, max_bytes: int = MAX_BYTES) -> None:
        # A folder of our own, since the user may name one that holds other things.
        self._folder = os.path.join(folder, "mlbugs-entries")
        self._max_bytes = max_bytes
        self._is_made = False

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            with open(path, "rb") as file:
                checksum, value = file.readline(), file.read()
                is_old = time.time() - os.fstat(file.fileno()).st_mtime > _DAY
        except OSError:
            return None
        if is_old:
            with suppress(OSError):
                os.utime(path)
        return value if checksum == _checksum(key, value) else None

    def put(self, key: str, value: bytes) -> None:
        if len(value) > self._max_bytes // _SLACK:
            return
        path = self._path(key)
        draft = f"{path}.{os.urandom(6).hex()}"
        try:
            self._make()
            self._count(len(value))
            with open(draft, "xb") as file:
                file.write(_checksum(key, value) + value)
            os.replace(draft, path)
        except OSError:
            with suppress(OSError):
                os.unlink(draft)

    def clear(self) -> int:
        """Deletes only what a store writes, and gives the number of entries. Raises OSError."""
        try:
            paths = [each.path for each in self._entries()]
        except (FileNotFoundError, NotADirectoryError):
            return 0
        for path in (*paths, *(os.path.join(self._folder, name) for name in (_LEDGER, *_NOTICES))):
            with suppress(FileNotFoundError):
                os.unlink(path)
        with suppress(OSError):
            os.rmdir(self._folder)
        return len(paths)

    def _path(self, key: str) -> str:
        return os.path.join(self._folder, f"{digest_of(key).hex()}.mlb")

    def _make(self) -> None:
        if self._is_made:
            return
        os.makedirs(self._folder, mode=0o700, exist_ok=True)  # entries quote the user's code
        for name, content in _NOTICES.items():
            with suppress(FileExistsError), open(os.path.join(self._folder, name), "xb") as file:
                file.write(content)
        self._is_made = True

    def _count(self, size: int) -> None:
        """The ledger grows by a byte for each block, so that few runs have to list the folder."""
        path = os.path.join(self._folder, _LEDGER)
        with open(path, "ab") as ledger:
            ledger.write(b"." * _blocks(size))
            is_due = ledger.tell() * _BLOCK > self._max_bytes // _SLACK
        if is_due:
            os.unlink(path)
            self._trim(self._max_bytes - self._max_bytes // _SLACK - _blocks(size) * _BLOCK)

    def _trim(self, room: int) -> None:
        """Keeps what was used last."""
        files = []
        for entry in self._entries():
            with suppress(OSError):
                files.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
        for _, size, path in sorted(files, reverse=True):
            room -= _blocks(size) * _BLOCK
            if room < 0:
                with suppress(OSError):
                    os.unlink(path)

    def _entries(self) -> list[os.DirEntry[str]]:
        with os.scandir(self._folder) as listing:
            return [each for each in listing if _OURS.fullmatch(each.name)]


def _blocks(size: int) -> int:
    return size // _BLOCK + 1


def _checksum(key: str, value: bytes) -> bytes:
    return digest_of(digest_of(key) + value).hex().encode() + b"\n"
