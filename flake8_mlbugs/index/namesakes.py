"""The project's functions of one name, and the code that uses that name, wherever they are."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.index.call_graph import CallGraph, Reachable
from flake8_mlbugs.index.digests import Digest, digest_of
from flake8_mlbugs.records import NamedTuple
from flake8_mlbugs.source.bindings import statements_in
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Piece(NamedTuple):
    """A function, a method, or a statement of a module's body."""

    module: SourceModule
    node: ast.stmt
    owner: ast.ClassDef | None

    @property
    def digest(self) -> Digest:
        return digest_of(self.module, self.node)

    def reachable(self, graph: CallGraph) -> Reachable:
        return Reachable(graph, [(self.module, each) for each in (self.node, self.owner) if each])


def functions_named(project: Project, name: str) -> list[Piece]:
    """What a call of this name may run, if its receiver is not known."""
    return [
        each
        for module in (project.checked, *project.modules_holding(name))
        if f"def {name}" in module.source
        for each in _pieces_of(module)
        if isinstance(each.node, _FUNCTIONS) and each.node.name == name
    ]


def users_of(project: Project, name: str) -> list[Piece]:
    """The code that may call a function of this name."""
    return [
        each
        for module in (project.checked, *project.modules_holding(name))
        for each in _pieces_of(module)
        if name in each.digest.attributes or name in each.digest.names
    ]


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
