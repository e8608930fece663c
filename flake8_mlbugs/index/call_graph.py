"""Digests closed over the call graph: all of the project's code that a function may come to run.

Functions and classes are found through bindings and imports. A method counts if its class is mentioned and
so is its name.
"""

from __future__ import annotations

import ast
import math
from collections import deque
from collections.abc import Iterator, Sequence

from flake8_mlbugs.index.digests import Digest, digest_of
from flake8_mlbugs.source.bindings import STAR, binding_statements, statements_in
from flake8_mlbugs.source.imports import STANDARD_LIBRARY, Project
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.unparsed import may_offer

Code = tuple[SourceModule, ast.AST]
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class CallGraph:
    """What each piece of a project's code names directly, worked out when first asked for."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._named: dict[Digest, _Named] = {}

    def named_by(self, module: SourceModule, digest: Digest) -> _Named:
        if digest not in self._named:
            self._named[digest] = _Named(self._project, module, digest)
        return self._named[digest]


class Reachable:
    """The digests of some code and of what it leads to, nearest first. Files are read only when reached."""

    def __init__(self, graph: CallGraph, code: Sequence[Code], most: float = math.inf) -> None:
        """In a large library, nearly everything leads to everything: a walk ends after `most` pieces."""
        self._graph = graph
        self._queue = list(code)
        self._done = 0
        self._most = most
        self._unfollowed: deque[tuple[SourceModule, Digest]] = deque()
        self._seen = {node for _, node in code}
        self._attributes: set[str] = set()
        self._methods: dict[str, list[Code]] = {}
        self.leaves_the_project = False
        """Whether the digests followed so far use a package from outside the standard library."""
        self.imported: set[str] = set()
        """The own names of what they take from outside the project, whatever they call it."""

    @property
    def is_unfinished(self) -> bool:
        return self._done < len(self._queue)

    def __iter__(self) -> Iterator[Digest]:
        while self._has_more() and self._done < self._most:
            module, node = self._queue[self._done]
            self._done += 1
            if isinstance(node, ast.ClassDef):
                self._offer_methods(module, node)
                continue
            digest = digest_of(module, node)
            yield digest
            for name in sorted(self._methods.keys() & digest.attributes):
                for method in self._methods.pop(name):
                    self.add(*method)
            self._attributes |= digest.attributes
            self._unfollowed.append((module, digest))

    def _has_more(self) -> bool:
        """To follow a name may take the parsing of a file, so that waits until all else has been given."""
        while self._unfollowed and not self.is_unfinished:
            named = self._graph.named_by(*self._unfollowed.popleft())
            self.leaves_the_project |= named.leaves_the_project
            self.imported |= named.imported
            for each in named.code:
                self.add(*each)
        return self.is_unfinished

    def add(self, module: SourceModule, node: ast.AST) -> None:
        """Also go through this code. A walk that is under way comes to it."""
        if node not in self._seen:
            self._seen.add(node)
            self._queue.append((module, node))

    def _offer_methods(self, module: SourceModule, node: ast.ClassDef) -> None:
        for base in node.bases:
            self.add(module, base)
        for member in node.body:
            if isinstance(member, _FUNCTIONS):
                if member.name in self._attributes or member.name.startswith("__"):
                    self.add(module, member)
                else:
                    self._methods.setdefault(member.name, []).append((module, member))


class _Named:
    """The definitions that the names in one digest are bound to."""

    def __init__(self, project: Project, module: SourceModule, user: Digest) -> None:
        self._project = project
        self._user = user
        self._seen: set[tuple[SourceModule, str]] = set()
        self.code: list[Code] = []
        self.imported: set[str] = set()
        self.leaves_the_project = False
        for statement in user.imports:
            self._follow_import(module, statement, None)
        for name in sorted(user.names):
            self._follow(module, name)

    def _follow(self, module: SourceModule, name: str, *, through_stars: bool = True) -> None:
        if (module, name) in self._seen or not may_offer(module, name) or module.tree is None:
            return
        bindings = module.memo(binding_statements, module.tree)
        if tops := bindings.get(name) or (through_stars and bindings.get(STAR)):
            self._seen.add((module, name))
            for node in statements_in(tops):
                if isinstance(node, (ast.Import, ast.ImportFrom)):
                    self._follow_import(module, node, name)
                elif getattr(node, "name", None) == name or isinstance(node, (ast.Assign, ast.AnnAssign)):
                    self.code.append((module, node))

    def _follow_import(
        self, module: SourceModule, node: ast.Import | ast.ImportFrom, name: str | None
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
            whole = self._follow_member(source, member) if is_from and member else source
            if whole:
                for attribute in sorted(self._user.attributes):
                    self._follow(whole, attribute)

    def _follow_member(self, package: SourceModule, name: str) -> SourceModule | None:
        """Gives the submodule of this name, if there is one."""
        submodule = self._project.submodule(package, name)
        self._follow(package, name, through_stars=not submodule)
        if submodule:  # `from .resnet import *` may bind a function `resnet`
            self._follow(submodule, name, through_stars=False)
        return submodule
