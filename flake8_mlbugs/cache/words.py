"""The words of a project's files, kept so that a search reads only the files that have changed."""

from __future__ import annotations

import json
import os
from collections import defaultdict

from flake8_mlbugs.cache.store import Store
from flake8_mlbugs.source.project_files import ProjectFiles, searched_text, words_in
from flake8_mlbugs.source.workspace import settled_stamp


class IndexedFiles(ProjectFiles):
    """There is a record for each folder, so an edit rewrites little."""

    def __init__(self, root: str, store: Store, product: str) -> None:
        super().__init__(root)
        self._store = store
        self._product = product

    def _words_of(self, paths: list[str]) -> dict[str, bytes]:
        folders = defaultdict(list)
        for path in paths:
            folders[path.rpartition(os.sep)[0]].append(path)
        words: dict[str, bytes] = {}
        for folder, its_paths in folders.items():
            words.update(self._in_folder(f"words {self._product} {folder}", its_paths))
        return {path: words[path] for path in paths if path in words}

    def _in_folder(self, key: str, paths: list[str]) -> dict[str, bytes]:
        """The record is a line of paths with their stamps, then a line of words for each."""
        head, *lines = (self._store.get(key) or b"{}").split(b"\n")
        old_stamps = json.loads(head)
        old_words = dict(zip(old_stamps, lines, strict=True))
        stamps, words = {}, {}
        for path in paths:
            try:
                stamp = list(settled_stamp(os.stat(path)) or ())
                is_same = stamp == old_stamps.get(path)
                words[path] = old_words[path] if is_same else b" ".join(words_in(searched_text(path)))
            except OSError:
                continue
            if stamp:
                stamps[path] = stamp
        if stamps != old_stamps:
            self._store.put(key, b"\n".join([json.dumps(stamps).encode(), *(words[each] for each in stamps)]))
        return words
