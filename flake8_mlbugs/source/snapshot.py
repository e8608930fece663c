"""What one check sees of a workspace, and the record of it."""

from __future__ import annotations

import copy
from collections.abc import Mapping

from flake8_mlbugs.records import NamedTuple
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

    def with_written(self, written: Mapping[str, SourceModule | None]) -> Snapshot:
        """It adds to the same record."""
        other = copy.copy(self)
        other.written = written
        return other

    def given(self, path: str, source: str) -> SourceModule:
        """The module for source that the caller handed in. Whatever imports `path` gets it too."""
        module = self._modules[path] = self._workspace.module_for(path, source)
        return module

    def read(self, path: str) -> SourceModule | None:
        if path in self.written:
            return self.written[path]
        if path not in self._modules:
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
