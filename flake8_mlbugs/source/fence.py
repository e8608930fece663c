"""Keeps astroid inside the project: it reads source under the import roots, and nothing else.

Left alone, astroid follows imports into site-packages, has hooks that import modules, and caches
by module name. Here its trees are built without those hooks and named by their absolute path.
"""

from __future__ import annotations

import ast
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.snapshot import Snapshot

Node = Any
"""An astroid node. astroid is slow to import, so its types are not named."""

MAX_MODULES = 500
_INSTALLED = {"site-packages", "dist-packages"}
_DOT = "\0"  # stands for a dot within one part of a path
_LOCK = threading.RLock()


class UnknownError(Exception):
    """The source does not settle the question."""


class Loader:
    """The project's modules, as astroid trees, for one question."""

    def __init__(self, files: Snapshot, roots: Sequence[str]) -> None:
        self._files = files
        self._roots = [Path(os.path.abspath(root)) for root in roots]
        self._loaded: dict[Path, Node] = {}

    def by_path(self, path: Path) -> Node:
        if path not in self._loaded:
            if not self._inside(path) or len(self._loaded) >= MAX_MODULES:
                raise UnknownError
            if module := self._files.read(str(path)):
                self._loaded[path] = module.memo(_build_module, module)
            elif self._files.has_any(str(path)):
                self._loaded[path] = _build(path, None)
            else:
                raise UnknownError
        return self._loaded[path]

    def by_name(self, name: str) -> Node:
        """The module of an absolute import, or of a relative one that astroid has joined to a path."""
        parts = [part.replace(_DOT, ".") for part in name.split(".")]
        stems = [Path(*parts)] if os.path.isabs(parts[0]) else [root.joinpath(*parts) for root in self._roots]
        for stem in stems:
            for path in (stem / "__init__.py", Path(f"{stem}.py")):
                if self._files.has(str(path.parent), path.name):
                    return self.by_path(path)
        for stem in stems:
            if self._files.has_any(str(stem)):
                return self.by_path(stem)
        raise UnknownError

    def has_any_form_of(self, stem: Path) -> bool:
        """Whether there is a folder or a file, even a compiled one, for a module of this path."""
        folder = str(stem.parent)
        return self._files.has(folder, stem.name) or self._files.has_any(folder, f"{stem.name}.")

    def _inside(self, path: Path) -> bool:
        return any(
            path.is_relative_to(root) and _INSTALLED.isdisjoint(path.relative_to(root).parts)
            for root in self._roots
        )


@contextmanager
def fenced(files: Snapshot, roots: Sequence[str]) -> Iterator[Loader]:
    """Route this thread's astroid imports to a loader, then put back what pylint may be sharing."""
    with _LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _start_astroid(roots)
        from astroid import context
        from astroid.exceptions import AstroidImportError
        from astroid.manager import AstroidManager

        loader, thread = Loader(files, roots), threading.get_ident()
        unfenced, inferences = AstroidManager.ast_from_module_name, context._INFERENCE_CACHE

        def ast_from_module_name(manager: Any, modname: str, *args: Any, **kwargs: Any) -> Node:
            if threading.get_ident() != thread:
                return unfenced(manager, modname, *args, **kwargs)
            try:
                return loader.by_name(modname)
            except (UnknownError, OSError, SyntaxError, ValueError) as error:
                raise AstroidImportError("{modname} is not in view", modname=modname) from error

        # Nodes make their own AstroidManager(), so only the class itself can be fenced.
        AstroidManager.ast_from_module_name, context._INFERENCE_CACHE = ast_from_module_name, {}
        try:
            yield loader
        finally:
            AstroidManager.ast_from_module_name, context._INFERENCE_CACHE = unfenced, inferences


def _start_astroid(roots: Sequence[str]) -> None:
    """Import astroid and build its builtins. `python -m flake8` puts the project on sys.path: hide it."""
    if "astroid" in sys.modules and sys.modules["astroid.raw_building"].InspectBuilder.bootstrapped:
        return
    project = {os.path.abspath(root) for root in roots} | {os.getcwd()}
    libraries = {os.path.dirname(os.__file__)}
    search_path = sys.path
    sys.path = [
        entry
        for entry in search_path
        if os.path.abspath(entry) not in project - libraries or os.path.basename(entry) in _INSTALLED
    ]
    try:
        from astroid.builder import AstroidBuilder
        from astroid.manager import AstroidManager

        AstroidBuilder(AstroidManager())
    finally:
        sys.path = search_path


def _build_module(module: SourceModule) -> Node:
    """A tree depends on its own file alone, so it can stay with the module."""
    return _build(Path(module.path), module.source)


def _build(path: Path, content: str | None) -> Node:
    """With no content, a folder that has no `__init__.py`."""
    from astroid.manager import AstroidManager
    from astroid.nodes import ImportFrom
    from astroid.rebuilder import TreeRebuilder

    source = (content or "").removeprefix("\ufeff")
    tree = ast.parse(source)
    _drop_function_bodies(tree.body, source.split("\n"))
    is_package = content is None or path.name == "__init__.py"
    stem = path if content is None else path.parent if is_package else path.with_suffix("")
    name = ".".join(part.replace(".", _DOT) for part in stem.parts)
    module = TreeRebuilder(AstroidManager()).visit_module(tree, name, str(path), is_package)
    module.path = None  # or astroid reads `from . import x` in a plain folder as absolute
    for node in module.nodes_of_class(ImportFrom):
        for original, alias in node.names:
            node.parent.set_local(alias or original, node)
    for bindings in module.locals.values():
        bindings.sort(key=lambda node: node.lineno or 0)
    return module


def _drop_function_bodies(statements: list[ast.stmt], lines: list[str]) -> None:
    """They are most of astroid's work, and only one that touches the module's names matters here."""
    for statement in statements:
        if isinstance(statement, ast.ClassDef):
            _drop_function_bodies(statement.body, lines)
        elif isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)):
            text = "\n".join(lines[statement.lineno - 1 : statement.end_lineno])
            if "__all__" not in text and "global " not in text:
                unknown = ast.copy_location(ast.Name("<unknown>", ast.Load()), statement)
                statement.body = [ast.copy_location(ast.Return(unknown), statement)]
