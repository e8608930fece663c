"""Digests closed over the call graph: all of the project's code that a function may come to run.

Functions and classes are found through bindings and imports. A method counts if its class is mentioned and
so is its name.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from flake8_mlbugs.index.digests import Digest, digest_of
from flake8_mlbugs.source.bindings import STAR, binding_statements, statements_in
from flake8_mlbugs.source.imports import STANDARD_LIBRARY, Project
from flake8_mlbugs.source.modules import SourceModule

Code = tuple[SourceModule, ast.AST]
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Reachable:
    """The digests of some code and of what it leads to, nearest first. Files are read only when reached."""

    def __init__(self, project: Project, code: Sequence[Code]) -> None:
        self._project = project
        self._queue = list(code)
        self._seen: set[object] = {node for _, node in code}
        self._attributes: set[str] = set()
        self._methods: dict[str, list[Code]] = {}
        self.leaves_the_project = False
        """Whether the digests given so far use a package from outside the standard library."""
        self.imported: set[str] = set()
        """The own names of what they take from outside the project, whatever they call it."""

    def __iter__(self) -> Iterator[Digest]:
        for module, node in self._queue:
            if isinstance(node, ast.ClassDef):
                self._offer_methods(module, node)
                continue
            digest = digest_of(module, node)
            yield digest
            for name in digest.attributes - self._attributes:
                for method in self._methods.pop(name, ()):
                    self._add(*method)
            self._attributes |= digest.attributes
            for statement in digest.imports:
                self._follow_import(module, statement, None, digest)
            for name in digest.names:
                self._follow(module, name, digest)

    def _add(self, module: SourceModule, node: ast.AST) -> None:
        if node not in self._seen:
            self._seen.add(node)
            self._queue.append((module, node))

    def _offer_methods(self, module: SourceModule, node: ast.ClassDef) -> None:
        for base in node.bases:
            self._add(module, base)
        for member in node.body:
            if isinstance(member, _FUNCTIONS):
                if member.name in self._attributes or member.name.startswith("__"):
                    self._add(module, member)
                else:
                    self._methods.setdefault(member.name, []).append((module, member))

    def _follow(self, module: SourceModule, name: str, user: Digest) -> None:
        if module.tree is None or (module, name, user) in self._seen:
            return
        self._seen.add((module, name, user))
        bindings = module.memo(binding_statements, module.tree)
        for top in bindings.get(name) or bindings.get(STAR) or ():
            for node in statements_in([top]):
                if isinstance(node, (ast.Import, ast.ImportFrom)):
                    self._follow_import(module, node, name, user)
                elif getattr(node, "name", None) == name or isinstance(node, (ast.Assign, ast.AnnAssign)):
                    self._add(module, node)

    def _follow_import(
        self, module: SourceModule, node: ast.Import | ast.ImportFrom, name: str | None, user: Digest
    ) -> None:
        """Go to what the statement binds to `name`, or to any name."""
        for alias in node.names:
            if name and alias.name != STAR and name != (alias.asname or alias.name.partition(".")[0]):
                continue
            is_from = isinstance(node, ast.ImportFrom)
            dotted = (getattr(node, "module", None) or "") if is_from else alias.name
            source = self._project.find(module, dotted, getattr(node, "level", 0))
            if source is None:
                self.leaves_the_project |= dotted.partition(".")[0] not in STANDARD_LIBRARY
                self.imported.add(alias.name)
                continue
            member = name if alias.name == STAR else alias.name
            if is_from and member:
                self._follow(source, member, user)
            whole = self._project.submodule(source, member) if is_from and member else source
            for attribute in user.attributes if whole else ():
                self._follow(whole or source, attribute, user)
