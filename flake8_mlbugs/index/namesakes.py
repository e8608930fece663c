"""The project's functions of one name, and the code that uses that name, wherever they are."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.index.call_graph import CallGraph, Reachable
from flake8_mlbugs.index.digests import Digest, digest_of
from flake8_mlbugs.source.bindings import statements_in
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Piece(NamedTuple):
    """A function, a method, or a statement of a module's body."""

    module: SourceModule
    node: ast.AST
    owner: ast.ClassDef | None

    @property
    def digest(self) -> Digest:
        return digest_of(self.module, self.node)

    def reachable(self, graph: CallGraph, most: int) -> Reachable:
        return Reachable(graph, [(self.module, each) for each in (self.node, self.owner) if each], most)


def functions_named(project: Project, name: str) -> Iterator[Piece]:
    """What a call of this name may run, if its receiver is not known. A file is parsed when it is come to."""
    definition = re.compile(rf"def[\s\\]+{re.escape(name)}\b")
    return (
        each
        for module in (project.checked, *project.modules_holding(name))
        if definition.search(module.source)
        for each in _pieces_of(module)
        if isinstance(each.node, _FUNCTIONS) and each.node.name == name
    )


def code_leading_to(project: Project, function: Piece) -> Iterator[Piece]:
    """The code that may call a function, then what may call that, and so on."""
    found = [function]
    for callee in found:
        for each in _users_of(project, callee):
            if each not in found:
                found.append(each)
                yield each


def _users_of(project: Project, callee: Piece) -> Iterator[Piece]:
    if not isinstance(callee.node, _FUNCTIONS):
        return
    name, home = callee.node.name, callee.module
    package, _, stem = home.path.removesuffix(".py").rpartition(os.sep)
    for module in (project.checked, *project.modules_holding(name)):
        # Every script has a `main` of its own.
        may_import = stem in module.source or os.path.basename(package) in module.source
        if callee.owner or module is home or may_import:
            pieces = _pieces_of(module)
            yield from (
                each for each in pieces if name in each.digest.attributes or name in each.digest.names
            )


def _pieces_of(module: SourceModule) -> Iterator[Piece]:
    for top in module.tree.body if module.tree else ():
        definitions = [each for each in statements_in([top]) if isinstance(each, (*_FUNCTIONS, ast.ClassDef))]
        for each in definitions:
            if isinstance(each, ast.ClassDef):
                yield from (Piece(module, member, each) for member in each.body)
            else:
                yield Piece(module, each, None)
        if top not in definitions:
            yield Piece(module, top, None)
