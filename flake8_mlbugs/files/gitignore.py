"""What git ignores in a folder: the untracked files that its ignore files name."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from flake8_mlbugs.config.patterns import repository_root, steps_up
from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.gitignore_patterns import IgnorePattern, as_git_sees, parse_ignore_file
from flake8_mlbugs.files.reading import read_bytes


class _IgnoreFile(NamedTuple):
    base: str
    """The folder that its patterns start from, with a closing separator."""
    patterns: list[IgnorePattern]


class _Repository:
    def __init__(self, root: str) -> None:
        self.root = root

    @property
    def exclude_file(self) -> str:
        """In a submodule or a worktree, `.git` is a file that points elsewhere."""
        folder = os.path.join(self.root, ".git")
        folder = os.path.join(self.root, _pointer(folder) or ".git")
        folder = os.path.join(folder, _pointer(os.path.join(folder, "commondir")))
        return os.path.join(folder, "info", "exclude")

    @cached_property
    def tracked(self) -> set[str]:
        """The files in the index, and the folders that lead to them. Empty if git cannot say."""
        from flake8_mlbugs.files.git import GitError, git

        paths: set[str] = set()
        with suppress(GitError):
            listing = git(self.root, "ls-files", "-z")
            for name in os.fsdecode(listing).split("\0")[:-1]:
                for step in steps_up(os.path.normpath(os.path.join(self.root, name)), self.root):
                    if step in paths:
                        break
                    paths.add(step)
        return paths


class GitIgnores(NamedTuple):
    """The ignore files in force in one folder, outermost first."""

    files: tuple[_IgnoreFile, ...] = ()
    repository: _Repository | None = None
    in_ignored_folder: bool = False
    """The search enters such a folder only for the tracked files in it."""

    @classmethod
    def above(cls, folder: str) -> GitIgnores:
        """Those of the folders above `folder`, less any that would hide it: the user asked for it."""
        root = repository_root(folder)
        steps = [*steps_up(folder, root), root] if root else list(steps_up(folder))
        ignores = cls()
        for parent, child in zip(steps[:0:-1], steps[-2::-1], strict=True):
            ignores = ignores.entering(parent)
            while hiding := ignores._ignoring_file(child, is_folder=True):
                ignores = ignores._replace(files=tuple(one for one in ignores.files if one is not hiding))
        return ignores

    def entering(self, folder: str) -> GitIgnores:
        """These, and the ones in `folder`. A repository does not inherit from the folders around it."""
        ignores = self
        if os.path.exists(os.path.join(folder, ".git")):
            repository = _Repository(folder)
            ignores = GitIgnores(repository=repository)._with(repository.exclude_file, folder)
        elif self.in_ignored_folder or self._ignoring_file(folder, is_folder=True):
            return self._replace(in_ignored_folder=True)
        path = os.path.join(folder, ".gitignore")
        return ignores if os.path.islink(path) else ignores._with(path, folder)  # git follows no link here

    def hide(self, path: str, *, is_folder: bool) -> bool:
        """Whether git passes over this entry of the folder."""
        if not (self.in_ignored_folder or self._ignoring_file(path, is_folder=is_folder)):
            return False
        return self.repository is None or path not in self.repository.tracked

    def _with(self, path: str, folder: str) -> GitIgnores:
        if not (patterns := parse_ignore_file(_content(path))):
            return self
        return self._replace(files=(*self.files, _IgnoreFile(os.path.join(folder, ""), patterns)))

    def _ignoring_file(self, path: str, *, is_folder: bool) -> _IgnoreFile | None:
        """The last pattern that names `path` decides, and an inner file comes after an outer one."""
        for file in reversed(self.files):
            names = as_git_sees(path[len(file.base) :]).split(os.sep)
            for pattern in reversed(file.patterns):
                if pattern.matches(names, is_folder=is_folder):
                    return None if pattern.negated else file
        return None


def _pointer(path: str) -> str:
    return os.fsdecode(_content(path).removeprefix(b"gitdir: ").strip())


def _content(path: str) -> bytes:
    try:
        return read_bytes(path)
    except UnreadableError:
        return b""
