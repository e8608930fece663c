"""A workspace with a cache behind it, which tells cheaply whether files are as an earlier run saw them."""

from __future__ import annotations

import os

from flake8_mlbugs.cache.product import product_key
from flake8_mlbugs.cache.store import Store
from flake8_mlbugs.cache.words import IndexedFiles
from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.reading import read_bytes
from flake8_mlbugs.source.project_files import ProjectFiles
from flake8_mlbugs.source.workspace import Stamp, Workspace, digest_of, settled_stamp


def workspace_for_run(folder: str | None, view: str = "") -> Workspace:
    """Runs that lay other text over the same files name their `view`, to keep their results apart."""
    if folder and (product := product_key(folder)):
        return CachedWorkspace(Store(folder), product, view)
    return Workspace(one_run=True)


class CachedWorkspace(Workspace):
    def __init__(self, store: Store, product: str, view: str = "") -> None:
        super().__init__(one_run=True)
        self.store = store
        self.product = product
        self.view = view
        self._digests: dict[tuple[str, Stamp], bytes] = {}
        self._installed: dict[tuple[str, str], tuple[str, ...]] = {}

    def installed(self, package: str, name: str) -> tuple[str, ...]:
        if (package, name) not in self._installed:
            self._installed[package, name] = super().installed(package, name)
        return self._installed[package, name]

    def confirm(self, path: str, digest: bytes, stamp: Stamp | None = None) -> tuple[bool, Stamp | None]:
        """Whether the file has this digest, as it had under `stamp`; and a stamp that now vouches for it."""
        if path in self._hidden:
            return False, None
        if (text := self._buffers.get(path)) is not None:
            return digest_of(text) == digest, None
        try:
            now = settled_stamp(os.stat(path))
            if now and now == stamp:
                return True, now
            found = (now and self._digests.get((path, now))) or digest_of(read_bytes(path))
        except (OSError, ValueError, UnreadableError):
            return False, None
        if now:
            self._digests[path, now] = found
        return (True, now) if found == digest else (False, None)

    def _list_project(self, root: str) -> ProjectFiles:
        return IndexedFiles(root, self.store, self.product)
