"""Asks git, in a way that writes nothing and lets a repository's settings start no program."""

from __future__ import annotations

import hashlib
import io
import os
import shutil
import subprocess
from collections.abc import Iterable
from functools import cached_property

from flake8_mlbugs.files.document import UnreadableError
from flake8_mlbugs.files.reading import read_bytes

_LINK, _SUBMODULE = "120000", "160000"
_SHA1_DIGITS = 40


class GitError(Exception):
    """Its text is for the user."""


def git(root: str, *arguments: str, given: bytes = b"") -> bytes:
    """What git prints for the repository at `root`. Raises GitError."""
    # Windows looks in the working directory first, where a checked project could have its own "git".
    if not (program := shutil.which("git")) or not os.path.isabs(program):
        raise GitError("git is not installed, or is not on the PATH")
    # A hook's variables would point git at another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["GIT_CEILING_DIRECTORIES"] = os.path.dirname(root)
    # The repository's own settings must start no program: neither a file monitor nor a fetch.
    environment["GIT_ALLOW_PROTOCOL"] = ""
    command = [program, "-c", "core.fsmonitor=", "-C", root, *arguments]
    try:
        run = subprocess.run(command, env=environment, input=given, capture_output=True, check=False)
    except (OSError, ValueError) as error:
        raise GitError(f"git cannot be run: {error}") from None
    if run.returncode:
        raise GitError("git says: " + " ".join(run.stderr.decode(errors="replace").split()))
    return run.stdout


class Revision:
    """The files of one commit, against those of the work tree. Paths are absolute. Raises GitError."""

    def __init__(self, root: str, ref: str) -> None:
        self.root = root
        self._blobs: dict[str, str] = {}
        self._unread: set[str] = set()
        """Links and submodules, which count as unchanged."""
        for entry in _split(git(root, "ls-tree", "-r", "-z", self._commit(ref))):
            mode, _, name = entry.partition("\t")[0].split()
            path = self._absolute(entry.partition("\t")[2])
            if mode in (_LINK, _SUBMODULE):
                self._unread.add(path)
            else:
                self._blobs[path] = name

    def _commit(self, ref: str) -> str:
        is_shallow = git(self.root, "rev-parse", "--is-shallow-repository").strip() == b"true"
        try:
            return (
                git(self.root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
                .decode()
                .strip()
            )
        except GitError:
            hint = (
                "; this clone is shallow, so fetch more of it with `git fetch --unshallow`,"
                " or `fetch-depth: 0` in GitHub Actions"
            )
            raise GitError(f"git knows no commit {ref!r}{hint * is_shallow}") from None

    def _absolute(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.root, name))

    def had(self, path: str) -> bool:
        return path in self._blobs or any(
            path == each or path.startswith(os.path.join(each, "")) for each in self._unread
        )

    @cached_property
    def untracked(self) -> set[str]:
        """Less those that git ignores."""
        listing = git(self.root, "ls-files", "-z", "--others", "--exclude-standard")
        return set(map(self._absolute, _split(listing)))

    def changes(self, suffixes: tuple[str, ...]) -> dict[str, bytes | None]:
        """What each file that is now edited or gone held; None for one that is new."""
        present = {*map(self._absolute, _split(git(self.root, "ls-files", "-z"))), *self.untracked}
        changed: dict[str, bytes | None] = {
            path: None for path in present if path.endswith(suffixes) and not self.had(path)
        }
        # `git diff` would refresh the index, and run the repository's filters.
        suspects = [
            path for path, blob in self._blobs.items() if path.endswith(suffixes) and _differs(path, blob)
        ]
        for path, old in zip(suspects, self._contents(suspects), strict=True):
            now = content_or_none(path)
            if now is None or now.replace(b"\r\n", b"\n") != old.replace(b"\r\n", b"\n"):
                changed[path] = old
        return changed

    def _contents(self, paths: list[str]) -> Iterable[bytes]:
        wanted = "".join(f"{self._blobs[path]}\n" for path in paths).encode()
        stream = io.BytesIO(git(self.root, "cat-file", "--batch", given=wanted) if paths else b"")
        for path in paths:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise GitError(f"this clone lacks the earlier text of {path}; clone it without --filter")
            yield stream.read(int(size) + 1)[:-1]


def content_or_none(path: str) -> bytes | None:
    try:
        return read_bytes(path)
    except UnreadableError:
        return None


def _differs(path: str, blob: str) -> bool:
    data = content_or_none(path)
    if data is None:
        return True
    kind = "sha1" if len(blob) == _SHA1_DIGITS else "sha256"
    return hashlib.new(kind, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() != blob


def _split(listing: bytes) -> list[str]:
    return os.fsdecode(listing).split("\0")[:-1]
