"""Which of the project's files an import statement means."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.search_path import Additions, path_additions
from flake8_mlbugs.source.snapshot import Snapshot
from flake8_mlbugs.source.written_files import programs_in

_ROOT_MARKS = (".git", ".hg", "pyproject.toml")
# Subfolders have these too, so they mark the root only where none of the above is in sight.
_PROJECT_FILES = (
    *("setup.py", "setup.cfg", "tox.ini", "Pipfile", "pixi.toml", "MLproject", ".github"),
    *("requirements.txt", "environment.yml", "environment.yaml"),
)
_INSTALLED = ("site-packages", "dist-packages")
# Projects often have modules of these names, and nobody means the standard library's.
STANDARD_LIBRARY = (sys.stdlib_module_names | {"distutils", "imp"}) - {"test", "parser"}
# Python has these before it searches any folder.
_NEVER_SHADOWED = frozenset(sys.builtin_module_names) | {
    *("abc", "codecs", "encodings", "genericpath", "io", "ntpath", "os", "posixpath", "site", "stat"),
    *("__future__", "importlib", "runpy", "zipimport"),
}


class Project:
    """The modules around one checked file."""

    def __init__(
        self, checked: SourceModule, files: Snapshot, extra_roots: Sequence[str], libraries: Collection[str]
    ) -> None:
        self.checked = checked
        self.files = files
        self._has = files.has
        self._extra_roots = extra_roots
        self._libraries = libraries
        self._namespaces: dict[str, SourceModule] = {}
        self._found: dict[tuple[SourceModule, str, int], SourceModule | None] = {}
        self._chains: dict[str, list[str]] = {}
        self._roots: dict[SourceModule, tuple[str, ...]] = {}

    def around(self, module: SourceModule, files: Snapshot | None = None) -> Project:
        """The same project, with another of its modules as the checked one."""
        return Project(module, files or self.files, self._extra_roots, self._libraries)

    def programs(self) -> list[Project]:
        """A project for each program in the checked file. Only a notebook has more than one."""
        modules, written = programs_in(self.checked)
        if not written:
            return [self]
        files = self.files.with_written(written)
        return [Project(each, files, self._extra_roots, self._libraries) for each in modules]

    def find(self, importer: SourceModule, dotted: str, level: int = 0) -> SourceModule | None:
        """The module that `from <level dots><dotted> import ...` names, if it is the project's own."""
        question = importer, dotted, level
        if question not in self._found:
            self._found[question] = self._find(*question)
        return self._found[question]

    def _find(self, importer: SourceModule, dotted: str, level: int) -> SourceModule | None:
        parts = dotted.split(".") if dotted else []
        if level:
            folder = importer.folder
            for _ in range(level - 1):
                folder = os.path.dirname(folder)
            return self._descend(folder, parts)
        if parts[0] in self._libraries or parts[0] in _NEVER_SHADOWED:
            return None
        if parts[0] in STANDARD_LIBRARY:
            return self._shadowing(importer, parts)
        namespace = None
        for root in self.roots(importer):
            found = self._descend(root, parts)
            if found is None or found is importer:
                continue
            if not found.source.strip() and found.folder == importer.folder and len(parts) == 1:
                # In `agent/train.py`, `from agent import Agent` cannot mean the empty package.
                namesake = self._descend(importer.folder, parts)
                found = namesake if namesake and namesake is not importer else found
            if found.source or self._is_package(found.folder):
                return found
            namespace = namespace or found
        return namespace

    def submodule(self, package: SourceModule, name: str) -> SourceModule | None:
        return self._descend(package.folder, [name]) if package.is_package else None

    @property
    def root(self) -> str:
        return self._ancestors(self.checked.folder)[-1]

    def files_with(self, *suffixes: str) -> tuple[str, ...]:
        """The absolute paths of the project's Python or YAML files."""
        return self.files.search(self.root, suffixes)

    def modules_holding(self, word: str) -> list[SourceModule]:
        """The project's other modules whose text has this word. Only their syntax can say what it is."""
        paths = self.files.search(self.root, (".py",), word)
        return [module for path in paths if path != self.checked.path and (module := self.read(path))]

    def roots(self, importer: SourceModule) -> tuple[str, ...]:
        """Where absolute imports are looked for, nearest first."""
        roots = self._roots.get(importer)
        if roots is None:
            own = self._added_by([] if importer is self.checked else [importer])
            near = self._roots_of(importer.folder)
            found = [
                *own.in_front,
                *self._added.in_front,
                *near[:1],
                *self._added.behind,
                *own.behind,
                *near,
                *self._roots_of(self.checked.folder),
                *([os.path.dirname(self.checked.shown_path)] if self.files.written else []),
                *self._extra_roots,
            ]
            roots = self._roots[importer] = tuple(dict.fromkeys(found))
        return roots

    def _shadowing(self, importer: SourceModule, parts: Sequence[str]) -> SourceModule | None:
        """The project's namesake of a standard module, if Python would come to it first."""
        for root, is_certain in self._before_standard_library:
            if self._has(root, parts[0]) or self._has(root, f"{parts[0]}.py"):
                top = self._descend(root, parts[:1])
                if top is None or (top is importer and not top.is_package):
                    continue
                if self._is_package(top.folder) if top.is_package else is_certain:
                    return self._descend(root, parts)
        return None

    @cached_property
    def _before_standard_library(self) -> list[tuple[str, bool]]:
        """Each folder, and whether it is sure to be searched. Of the others, only packages count."""
        roots = [each for each in self._roots_of(self.checked.folder) if not self._is_package(each)]
        return [
            *((root, True) for root in self._added.in_front),
            *((root, root == self.checked.folder) for root in roots),
        ]

    @cached_property
    def _added(self) -> Additions:
        """What the checked file adds to `sys.path`, itself or by importing a sibling like `_init_paths`."""
        checked = self.checked
        siblings = (
            self.read(os.path.join(checked.folder, f"{alias.name}.py"))
            for statement in (checked.tree.body if checked.tree else ())
            if isinstance(statement, ast.Import)
            for alias in statement.names
            if self._has(checked.folder, f"{alias.name}.py")
        )
        return self._added_by([*filter(None, siblings), checked])

    def _added_by(self, modules: Iterable[SourceModule]) -> Additions:
        in_front: tuple[str, ...] = ()
        behind: tuple[str, ...] = ()
        for module in modules:
            added = module.memo(path_additions, module)
            in_front = self._folders_meant(added.in_front) + in_front
            behind += self._folders_meant(added.behind)
        return Additions(in_front, behind)

    def _folders_meant(self, paths: Sequence[str]) -> tuple[str, ...]:
        """A program is started in its own folder or in the project's root."""
        if not paths:
            return ()
        starts = self.checked.folder, self.root
        meant = (os.path.normpath(os.path.join(start, path)) for path in paths for start in starts)
        return tuple(each for each in meant if not any(part in _INSTALLED for part in each.split(os.sep)))

    def display_path(self, module: SourceModule) -> str:
        """A module's path as messages give it: the same from any working directory."""
        for folder in self._ancestors(self.checked.folder):
            prefix = os.path.join(folder, "")
            if module.shown_path.startswith(prefix):
                return module.shown_path.removeprefix(prefix).replace(os.sep, "/")
        return os.path.basename(module.shown_path)

    def _ancestors(self, folder: str) -> list[str]:
        """From `folder` up to the project root; with no root in sight, up to the package root."""
        if folder not in self._chains:
            self._chains[folder] = self._climb(folder)
        return self._chains[folder]

    def _climb(self, folder: str) -> list[str]:
        chain = [folder]
        while not self._has_one_of(folder, _ROOT_MARKS):
            parent = os.path.dirname(folder)
            if parent == folder or os.path.basename(folder) in _INSTALLED:
                packages = next((n for n, f in enumerate(chain) if not self._is_package(f)), 0)
                marked = [n for n, f in enumerate(chain) if self._has_one_of(f, _PROJECT_FILES)]
                return chain[: max([packages, *marked]) + 1]
            chain.append(folder := parent)
        return chain

    def _roots_of(self, folder: str) -> list[str]:
        chain = self._ancestors(folder)
        if os.path.basename(chain[-1]) in _INSTALLED:
            chain = chain[:-1]
        # Inside a package, `import utils` more likely means the top-level module than a sibling.
        roots = sorted(chain, key=self._is_package)
        for each in chain:
            if self._has(each, "src") and (each == chain[-1] or self._has_one_of(each, _PROJECT_FILES)):
                roots.append(os.path.join(each, "src"))
        return roots

    def _descend(self, folder: str, parts: Sequence[str]) -> SourceModule | None:
        for number, part in enumerate(parts, 1):
            below = os.path.join(folder, part) if self._has(folder, part) else None
            is_last = number == len(parts)
            if is_last and not (below and self._is_package(below)) and self._has(folder, f"{part}.py"):
                return self.read(os.path.join(folder, f"{part}.py"))
            if not below or not self.files.has_any(below):
                return None
            folder = below
        path = os.path.join(folder, "__init__.py")
        if self._is_package(folder) or path == self.checked.path:
            return self.read(path)
        return self._namespaces.setdefault(path, SourceModule(path, ""))

    def read(self, path: str) -> SourceModule | None:
        return self.checked if path == self.checked.path else self.files.read(path)

    def _is_package(self, folder: str) -> bool:
        return self._has(folder, "__init__.py")

    def _has_one_of(self, folder: str, names: Iterable[str]) -> bool:
        return any(self._has(folder, name) for name in names)
