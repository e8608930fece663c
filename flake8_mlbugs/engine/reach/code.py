"""All the project's code that some statements lead to: what the analysis ran, and the rest by name.

The analysis skips calls that change nothing, and goes through repeated detail only a few times. That code
is reached all the same, so every function that it did run is closed over the call graph.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.engine.reach.pieces import DEFINITIONS, FUNCTIONS, layout_of
from flake8_mlbugs.engine.reach.records import Piece
from flake8_mlbugs.index.call_graph import CallGraph, Reachable
from flake8_mlbugs.index.digests import Digest, digest_of
from flake8_mlbugs.source.bindings import STAR, binding_statements, names_bound_by, statements_in
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule

_CALLED_BY_LIBRARIES = frozenset({"forward", "backward", "call", "build", "setup"})
_BASES_WITHOUT_HOOKS = frozenset(
    {"object", "ABC", "Generic", "Protocol", "Enum", "NamedTuple", "dict", "list", "Exception"}
    | {"Module", "Sequential", "ModuleList", "Dataset", "IterableDataset"}
)
"""Any other base from a library may call any method of the class, as a trainer calls hooks."""


class ReachedCode(Reachable):
    def __init__(self, project: Project) -> None:
        super().__init__(CallGraph(project), [])
        self._project = project
        self.modules: dict[Piece, SourceModule] = {}
        self.calls: set[str] = set()
        """The last name of everything that the pieces call."""

    def add(self, module: SourceModule, node: ast.AST) -> None:
        super().add(module, node)
        if piece := layout_of(module).at(getattr(node, "lineno", 0)):
            self.add_piece(module, piece)

    def add_piece(self, module: SourceModule, piece: Piece) -> None:
        if piece in self.modules:
            return
        self.modules[piece] = module
        layout = layout_of(module)
        if piece.owner:
            self.add_piece(module, piece.owner)
        for node in layout.nodes[piece]:
            if not piece.is_import:
                super().add(module, node)
            for each in _companions(module, node, is_member=bool(piece.owner)):
                self.add(module, each)

    def add_definitions(self, name: str, *, is_method: bool) -> None:
        """The method or class of this name, where only the name is known. One that many have says nothing."""
        found = [
            (module, piece)
            for module in (self._project.checked, *self._project.modules_holding(name))
            if f"{'def' if is_method else 'class'} {name}" in module.source
            for piece in layout_of(module).nodes
            if piece.name == name and bool(piece.owner) == is_method
        ]
        if len(found) <= limits.REPEATS and self.modules.keys().isdisjoint(piece for _, piece in found):
            for module, piece in found:
                self.add_piece(module, piece)

    def close(self) -> None:
        """Goes on from all that was added."""
        for digest in self:
            self.calls |= digest.calls
        for piece, module in list(self.modules.items()):
            self._add_hooks(module, piece)
        if self.is_unfinished:
            self.close()

    def finish(self) -> None:
        """Adds the imports that the pieces use, and sorts them all, since the walk goes through sets."""
        used: dict[SourceModule, set[str]] = {}
        for piece, module in self.modules.items():
            if not piece.is_import:
                used.setdefault(module, {STAR}).update(*(each.names for each in digests_of(module, piece)))
        for module, names in used.items():
            for piece, nodes in layout_of(module).nodes.items():
                if piece.owner is None and _only_imports(nodes):
                    if any(not names.isdisjoint(names_bound_by(each)) for each in nodes):
                        self.modules[piece] = module
        self.modules = dict(sorted(self.modules.items(), key=lambda each: each[0][:4]))

    def _add_hooks(self, module: SourceModule, piece: Piece) -> None:
        node = layout_of(module).nodes[piece][0]
        if isinstance(node, ast.ClassDef) and self._may_have_hooks(node, set()):
            for member in layout_of(module).members.get(piece, ()):
                self.add_piece(module, member)

    def _may_have_hooks(self, node: ast.ClassDef, seen: set[str]) -> bool:
        for name in {_base_name(each) for each in node.bases} - _BASES_WITHOUT_HOOKS - seen:
            own = [
                each
                for piece, module in self.modules.items()
                if piece.name == name
                for each in layout_of(module).nodes[piece]
                if isinstance(each, ast.ClassDef) and each is not node
            ]
            if not own or any(self._may_have_hooks(each, seen | {name}) for each in own):
                return True
        return False


def digests_of(module: SourceModule, piece: Piece) -> list[Digest]:
    """Of a class, only what its `class` line names."""
    layout = layout_of(module)
    nodes: list[ast.AST] = [*layout.nodes[piece]]
    if piece in layout.members and isinstance(head := nodes[0], ast.ClassDef):
        nodes = [*head.bases, *head.keywords, *head.decorator_list]
    return [digest_of(module, each) for each in nodes]


def _companions(module: SourceModule, node: ast.stmt, *, is_member: bool) -> Iterator[ast.AST]:
    """What runs with a statement though nothing names it."""
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            if not isinstance(member, FUNCTIONS) or member.name in _CALLED_BY_LIBRARIES:
                yield member
    elif module.tree and not is_member and not isinstance(node, (*DEFINITIONS, ast.Import, ast.ImportFrom)):
        # `parser.add_argument(...)` belongs to `parser = ...`.
        bindings = module.memo(binding_statements, module.tree)
        for name in module.memo(names_bound_by, node):
            yield from (each for each in bindings.get(name, ()) if isinstance(each, ast.Expr))


def _only_imports(nodes: list[ast.stmt]) -> bool:
    """Also under `try` or `if`."""
    inner = statements_in(nodes)
    has_import = any(isinstance(each, ast.Import | ast.ImportFrom) for each in inner)
    return has_import and not any(isinstance(each, DEFINITIONS) for each in inner)


def _base_name(base: ast.expr) -> str:
    base = base.value if isinstance(base, ast.Subscript) else base
    name: str = getattr(base, "attr", None) or getattr(base, "id", "")
    return name
