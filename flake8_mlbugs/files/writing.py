"""Replaces a file in one step, so that a crash leaves either the old content or the new."""

from __future__ import annotations

import errno
import os
import shutil
from contextlib import suppress


def write_atomically(path: str, data: bytes) -> None:
    """Keeps the mode and owner of an existing file, and writes through a symlink. Raises OSError."""
    target = os.path.realpath(path)
    exists = os.path.exists(target)
    if exists and not (os.path.isfile(target) and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "it is not a writable file", path)
    draft = os.path.join(os.path.dirname(target), f".mlbugs-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if exists:
                _copy_permissions(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _copy_permissions(source: str, target: str) -> None:
    if hasattr(os, "chown"):
        status = os.stat(source)
        with suppress(PermissionError):
            os.chown(target, status.st_uid, status.st_gid)
    shutil.copymode(source, target)
