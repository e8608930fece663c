"""The files that have changed, and whether a check could have noticed."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from flake8_mlbugs.config.patterns import repository_root, steps_up
from flake8_mlbugs.errors import UsageError
from flake8_mlbugs.files.discovery import SUFFIXES
from flake8_mlbugs.files.git import GitError, Revision
from flake8_mlbugs.source.project_files import holds_word
from flake8_mlbugs.source.snapshot import Reads

CONFIG_SUFFIXES = (".yaml", ".yml")
READ_SUFFIXES = (*SUFFIXES, *CONFIG_SUFFIXES, "pyproject.toml")
"""The files whose text can matter to a finding."""


class Edit(NamedTuple):
    """One changed file."""

    path: str
    before: bytes | None
    """What it held; None if that is not known. Empty for a new file."""
    in_place: bool
    """It is known to have been there before and after."""


def revision_at(paths: Iterable[str], ref: str, option: str) -> tuple[Revision, dict[str, bytes | None]]:
    """A revision of the repository that holds `paths`, and what has changed since. Raises UsageError."""
    roots = {repository_root(os.path.abspath(path)) for path in paths} or {repository_root(os.getcwd())}
    root = None if None in roots else min(filter(None, roots), key=len)
    if root is None:
        raise UsageError(f"{option} needs a git repository, and there is none around the paths")
    if not all(root in steps_up(each) for each in roots if each):
        raise UsageError(f"{option} takes the paths of one git repository")
    try:
        revision = Revision(root, ref)
        return revision, revision.changes(READ_SUFFIXES)
    except GitError as error:
        raise UsageError(f"{option}: {error}") from None


class Change:
    """Edits among a project's `files`.

    Two checks of a file ask the same questions until one has another answer. So the record of today's check
    tells whether it would have gone the same way before the change.
    """

    def __init__(self, edits: Iterable[Edit], files: Iterable[str]) -> None:
        self.edits = tuple(edits)
        self._paths = {each.path for each in self.edits}
        moved = {each.path for each in self.edits if not each.in_place}
        lasting = {step for path in files if path not in moved for step in steps_up(path)}
        self._entries = {
            os.path.split(step) for path in moved for step in steps_up(path) if step not in lasting
        }
        """The files and folders that may have come or gone."""

    def is_seen_in(self, reads: Reads) -> bool:
        return (
            not self._paths.isdisjoint(reads.files)
            or not self._entries.isdisjoint(reads.names)
            or any(self._may_have_filled(*question) for question in reads.prefixes)
            or any(self._alters(*question, found) for question, found in reads.searches.items())
        )

    def _may_have_filled(self, folder: str, prefix: str) -> bool:
        if not prefix:
            return os.path.split(folder) in self._entries
        return any(each == folder and name.startswith(prefix) for each, name in self._entries)

    def _alters(self, root: str, suffixes: tuple[str, ...], word: str, found: tuple[str, ...]) -> bool:
        for path, before, in_place in self.edits:
            if path.endswith(suffixes) and path.startswith(os.path.join(root, "")):
                if not word and not in_place:
                    return True
                if word and (before is None or holds_word(before, word.encode()) != (path in found)):
                    return True
        return False
