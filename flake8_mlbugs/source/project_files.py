"""Lists the files under a project's root, and finds those that hold a word, without parsing any."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from flake8_mlbugs.source.modules import MAX_SOURCE_CHARS

SUFFIXES = (".py", ".yaml", ".yml")
MAX_ENTRIES = 100_000
"""Folders are listed nearest first until this many names were seen. A data set may hold millions."""
_MAX_FOLDER_ENTRIES = 5_000
"""A folder with more, and no source among the first of them, holds data."""
_SCANS_BEFORE_INDEXING = 40
_NOT_THE_PROJECT = frozenset(
    {"__pycache__", "__MACOSX", "node_modules", "site-packages", "dist-packages", "__pypackages__"}
)
_COPIES = frozenset({"build", "dist", "lightning_logs", "mlruns", "multirun", "outputs", "wandb"})
"""Tools leave copies of code and configs in these. A package may have such a name too."""
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
_ONLY_WORDS = bytes(each if bytes([each]).isalnum() or each == ord("_") else 32 for each in range(256))


def is_searched(path: str, root: str) -> bool:
    """Whether a file at this path, which need not exist, would be listed."""
    *folders, name = os.path.relpath(path, root).split(os.sep)
    return name.endswith(SUFFIXES) and not any(
        each.startswith(".") or each in _NOT_THE_PROJECT for each in (*folders, name)
    )


def holds_word(content: bytes, word: bytes) -> bool:
    # A pattern that starts with the word itself is many times as fast.
    return (
        word in content and re.search(rb"%b(?<!\w%b)(?!\w)" % ((re.escape(word),) * 2), content) is not None
    )


def words_in(content: bytes) -> set[bytes]:
    return set(content.translate(_ONLY_WORDS).split())


def searched_text(path: str) -> bytes:
    """Raises OSError."""
    with open(path, "rb") as file:
        return file.read() if os.path.getsize(path) <= MAX_SOURCE_CHARS else b""


def _holds(path: str, word: bytes) -> bool:
    try:
        return holds_word(searched_text(path), word)
    except OSError:
        return False


class ProjectFiles:
    """The files on disk, as they were when first asked for."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._scanned: dict[bytes, list[str]] = {}

    @cached_property
    def paths(self) -> list[str]:
        return sorted(self._walk())

    def holding(self, word: bytes) -> list[str]:
        """The Python files with this word in them. One check asks for a few words, a whole run for many."""
        parts = words_in(word)
        if parts != {word}:  # it has a dot, say, or a letter outside ASCII
            candidates = self.holding(max(parts, key=len)) if parts else self._sources
            return [path for path in candidates if _holds(path, word)]
        if word not in self._scanned and len(self._scanned) >= _SCANS_BEFORE_INDEXING:
            return self._by_word.get(word, [])
        if word not in self._scanned:
            self._scanned[word] = [path for path, text in self._texts.items() if holds_word(text, word)]
        return self._scanned[word]

    @cached_property
    def _sources(self) -> list[str]:
        return [path for path in self.paths if path.endswith(".py")]

    @cached_property
    def _texts(self) -> dict[str, bytes]:
        return self._words_of(self._sources)

    def _words_of(self, paths: list[str]) -> dict[str, bytes]:
        """For each file that can be read, a text with the same words as it has."""
        texts = {}
        for path in paths:
            with suppress(OSError):
                texts[path] = searched_text(path)
        return texts

    @cached_property
    def _by_word(self) -> dict[bytes, list[str]]:
        index = defaultdict(list)
        for path, text in self._texts.items():
            for word in words_in(text):
                index[word].append(path)
        del self._texts
        return index

    def _walk(self) -> Iterator[str]:
        """Links to folders are not followed, so a loop of them cannot trap the search."""
        folders, seen = [self._root], 0
        for folder in folders:
            entries = _entries_of(folder)
            names = {each.name for each in entries}
            if folder != self._root and not _is_part_of_the_project(folder, names):
                continue
            for entry in entries:
                if entry.name.startswith(".") or entry.name in _NOT_THE_PROJECT:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.name.endswith(SUFFIXES) and os.path.isfile(entry):
                    yield entry.path
            if (seen := seen + len(entries)) > MAX_ENTRIES:
                return


def _entries_of(folder: str) -> list[os.DirEntry[str]]:
    entries: list[os.DirEntry[str]] = []
    try:
        with os.scandir(folder) as listing:
            for entry in listing:
                entries.append(entry)
                if len(entries) == _MAX_FOLDER_ENTRIES and not any(
                    e.name.endswith(SUFFIXES) for e in entries
                ):
                    return []
    except (OSError, ValueError):
        return []
    return sorted(entries, key=lambda each: each.name)


def _is_part_of_the_project(folder: str, names: set[str]) -> bool:
    is_copy = os.path.basename(folder) in _COPIES and "__init__.py" not in names
    return not is_copy and names.isdisjoint(_ENVIRONMENT_MARKS)
