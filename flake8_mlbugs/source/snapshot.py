"""What one check sees of a workspace, and the record of it."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import NamedTuple

from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.project_files import ProjectFiles
from flake8_mlbugs.source.workspace import Workspace, names_leading_to


class Reads(NamedTuple):
    """Every question that a check asked of the workspace, with its answer. Paths are absolute.

    Source that the caller handed in was not read, and so is not here.
    """

    files: dict[str, bytes | None]
    """The digest of each file; None for one that is missing or could not be read."""
    names: dict[tuple[str, str], bool]
    """Whether a folder holds a name."""
    prefixes: dict[tuple[str, str], bool]
    """Whether a folder holds any name that starts so. The empty prefix tells a folder from a file."""
    searches: dict[tuple[str, tuple[str, ...], str], tuple[str, ...]]
    """The files under a root that have one of some suffixes, and that hold a word if one is given."""
    installed: dict[tuple[str, str], tuple[str, ...]]
    """The files of a name that an installed package ships."""

    @classmethod
    def none(cls) -> Reads:
        return cls({}, {}, {}, {}, {})


class Seen(NamedTuple):
    """All that a piece of work has seen, the source that was handed in included."""

    sources: dict[str, str | None]
    reads: Reads


class Snapshot:
    """Sees each file and folder once, so a check is self-consistent. All reading goes through here."""

    def __init__(self, workspace: Workspace) -> None:
        self.reads = Reads.none()
        self.written: Mapping[str, SourceModule | None] = {}
        """The files that a notebook writes, which stand in for those of the workspace."""
        self._workspace = workspace
        self._modules: dict[str, SourceModule | None] = {}
        self._listings: dict[str, frozenset[str]] = {}
        self._projects: dict[str, ProjectFiles] = {}
        self._whole: Snapshot | None = None

    def with_written(self, written: Mapping[str, SourceModule | None]) -> Snapshot:
        """It adds to the same record."""
        other = copy.copy(self)
        other.written = written
        return other

    def apart(self) -> Snapshot:
        """The same files with a record of their own, which this snapshot must `adopt`."""
        other = copy.copy(self)
        other.reads, other._modules, other._whole = Reads.none(), {}, self
        return other

    def seen(self) -> Seen:
        return Seen({path: _source_of(module) for path, module in self._modules.items()}, self.reads)

    def adopt(self, seen: Seen) -> None:
        """Its files were read through this snapshot, and so are on record already."""
        self.reads.names.update(seen.reads.names)
        self.reads.prefixes.update(seen.reads.prefixes)
        self.reads.searches.update(seen.reads.searches)
        self.reads.installed.update(seen.reads.installed)

    def confirms(self, seen: Seen) -> bool:
        """Whether it sees the same. Asking puts every question on its own record."""
        return all(
            _source_of(self.read(path)) == source for path, source in seen.sources.items()
        ) and self.finds_the_same(seen.reads)

    def finds_the_same(self, reads: Reads) -> bool:
        """Whether each question but those for a file's content gets the same answer."""
        return (
            all(self.has(*question) == answer for question, answer in reads.names.items())
            and all(self.has_any(*question) == answer for question, answer in reads.prefixes.items())
            and all(self.search(*question) == answer for question, answer in reads.searches.items())
            and all(self.installed(*question) == answer for question, answer in reads.installed.items())
        )

    def given(self, path: str, source: str) -> SourceModule:
        """The module for source that the caller handed in. Whatever imports `path` gets it too."""
        module = self._modules[path] = self._workspace.module_for(path, source)
        return module

    def read(self, path: str) -> SourceModule | None:
        if path in self.written:
            return self.written[path]
        if path not in self._modules:
            if self._whole:
                self._modules[path] = self._whole.read(path)
            else:
                self._modules[path], self.reads.files[path] = self._workspace.read(path) or (None, None)
        return self._modules[path]

    def has(self, folder: str, name: str) -> bool:
        found = self.reads.names.get((folder, name))
        if found is None:
            found = self.reads.names[folder, name] = name in self._names_in(folder)
        return found or (bool(self.written) and name in names_leading_to(self.written, folder))

    def has_any(self, folder: str, prefix: str = "") -> bool:
        found = any(name.startswith(prefix) for name in self._names_in(folder))
        self.reads.prefixes[folder, prefix] = found
        return found or any(name.startswith(prefix) for name in names_leading_to(self.written, folder))

    def search(self, root: str, suffixes: tuple[str, ...], word: str = "") -> tuple[str, ...]:
        question = root, suffixes, word
        if question not in self.reads.searches:
            if root not in self._projects:
                self._projects[root] = self._workspace.project_files(root)
            files, wanted = self._projects[root], word.encode()
            found = self._workspace.with_buffers(files.holding(wanted) if word else files.paths, root, wanted)
            self.reads.searches[question] = tuple(each for each in found if each.endswith(suffixes))
        return self.reads.searches[question]

    def installed(self, package: str, name: str) -> tuple[str, ...]:
        if (package, name) not in self.reads.installed:
            self.reads.installed[package, name] = self._workspace.installed(package, name)
        return self.reads.installed[package, name]

    def _names_in(self, folder: str) -> frozenset[str]:
        names = self._listings.get(folder)
        if names is None:
            names = self._listings[folder] = self._workspace.names_in(folder)
        return names


def _source_of(module: SourceModule | None) -> str | None:
    return module.source if module else None
