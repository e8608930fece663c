"""Which reads an assignment reaches. It goes by syntax, since a run skips the branches that it rules out."""

from __future__ import annotations

import ast
from bisect import bisect_right
from collections.abc import Generator, Iterator, Sequence

from flake8_mlbugs.core.flow.events import Junction
from flake8_mlbugs.core.values.sites import Context, Entry, Site
from flake8_mlbugs.source.bindings import assigned_in, statements_in, targets_of
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import nodes_in

Path = Sequence[ast.AST]
"""The nodes from a module's tree down to one of them."""
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
SCOPES = (ast.Module, ast.ClassDef, *FUNCTIONS)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_SEE_EVERY_NAME = frozenset({"locals", "globals", "eval", "exec"})


def path_to(module: SourceModule, node: ast.AST) -> Path:
    """Found by position, so that no table of parents is built. Empty for a node that is not in the tree."""
    return _descend(module.tree, node, _start(node)) if module.tree else []


def written_site(module: SourceModule, node: ast.AST) -> Site:
    """For code that no run need have reached."""
    return Site(node, Context(module, Entry(), (), {}), Junction())


def _start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _descend(parent: ast.AST, node: ast.AST, start: tuple[int, int]) -> list[ast.AST]:
    if parent is node:
        return [node]
    for field in parent._fields:
        children = getattr(parent, field, None)
        if type(children) is not list:
            children = [children]
        elif children and isinstance(children[0], ast.stmt):
            children = [children[bisect_right(children, start, key=_start) - 1]]
        for child in children:
            if isinstance(child, ast.AST) and _may_hold(child, start[0]):
                if rest := _descend(child, node, start):
                    return [parent, *rest]
    return []


def _may_hold(node: ast.AST, line: int) -> bool:
    return getattr(node, "lineno", line) <= line <= getattr(node, "end_lineno", line)


def to_statement(path: Path) -> Path:
    """The path as far as its innermost statement."""
    while path and not isinstance(path[-1], ast.stmt):
        path = path[:-1]
    return path


def scope_of(path: Path) -> ast.AST:
    return next(each for each in reversed(path) if isinstance(each, SCOPES))


def statements_after(parent: ast.AST, statement: ast.AST) -> list[ast.stmt]:
    """The rest of the block that holds a statement."""
    for field in _BLOCKS[:3]:
        block = getattr(parent, field, None)
        if type(block) is list and statement in block:
            return block[block.index(statement) + 1 :]
    return []


def reads_in(node: ast.AST, name: str) -> list[ast.Name]:
    found = [each for each in nodes_in((node,)) if type(each) is ast.Name and each.id == name]
    return [each for each in found if type(node) is ast.AugAssign or type(each.ctx) is ast.Load]


def binds(statement: ast.AST, name: str) -> bool:
    return any(getattr(each, "id", None) == name for each in targets_of(statement))


def later_reads(path: Path, name: str, *, within: ast.AST | None = None) -> Iterator[ast.Name]:
    """Each read that may see what a variable holds after the path's statement, nearest first.

    The functions that close over it are left out. With `within`, a loop, so is what follows that loop.
    """
    scan, path = _Scan(name), to_statement(path)
    is_gone = False
    for child, parent in zip(path[:0:-1], path[-2::-1], strict=True):
        if not is_gone:
            is_gone = (yield from scan.block(statements_after(parent, child))) and not scan.may_jump
        if hasattr(parent, "handlers") or (isinstance(parent, LOOPS) and not is_gone):
            # An error may come at any point, and a loop comes round again.
            yield from scan.compound(parent)
        if isinstance(parent, LOOPS):
            scan.may_jump = False
        if isinstance(parent, SCOPES) or parent is within:
            return


class _Scan:
    """Goes forwards through statements. Each step gives whether the value is surely gone after it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.may_jump = False

    def block(self, statements: Sequence[ast.stmt]) -> Generator[ast.Name, None, bool]:
        for each in statements:
            if isinstance(each, SCOPES):
                continue
            if hasattr(each, "body") or hasattr(each, "cases"):
                if (yield from self.compound(each)):
                    return True
                continue
            yield from reads_in(each, self._name)
            self.may_jump |= isinstance(each, (ast.Break, ast.Continue))
            if isinstance(each, (ast.Return, ast.Raise)) or binds(each, self._name):
                return True
        return False

    def compound(self, node: ast.AST) -> Generator[ast.Name, None, bool]:
        gone, jumped = {}, self.may_jump
        for field, child in ast.iter_fields(node):
            if field in ("handlers", "cases"):
                for each in child:
                    yield from self.compound(each)
            elif field in _BLOCKS:
                gone[field] = (field == "body" and binds(node, self._name)) or (yield from self.block(child))
            else:
                for each in child if type(child) is list else [child]:
                    yield from reads_in(each, self._name) if isinstance(each, ast.AST) else ()
        if isinstance(node, LOOPS):
            self.may_jump = jumped
        if isinstance(node, ast.If):
            return gone["body"] and gone["orelse"]
        return isinstance(node, ast.With) and gone["body"]


def seen_from_elsewhere(scope: ast.AST) -> frozenset[str] | None:
    """The variables of a scope that its inner functions read, or that are not its own. None means all."""
    names: set[str] = set()
    body = getattr(scope, "body", None)
    queue = list(body) if type(body) is list and not isinstance(scope, ast.ClassDef) else None
    if queue is None:
        return None
    for node in queue:
        if isinstance(node, FUNCTIONS):
            names |= _free_names(node)
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            names.update(node.names)
        elif isinstance(node, ast.ClassDef):
            names.update(*(_free_names(each) for each in (*node.body, *node.bases)))
        elif type(node) is ast.Name:
            names.update(_SEE_EVERY_NAME & {node.id})
        else:
            queue += ast.iter_child_nodes(node)
    return frozenset(names) if names.isdisjoint(_SEE_EVERY_NAME) else None


def _free_names(node: ast.AST) -> set[str]:
    read = {each.id for each in nodes_in((node,)) if type(each) is ast.Name}
    if not isinstance(node, FUNCTIONS):
        return read
    body = statements_in(node.body) if type(node.body) is list else []
    own = {each.arg for each in nodes_in((node.args,)) if isinstance(each, ast.arg)}
    own.update(getattr(each, "id", "") for each in assigned_in(node))
    own.difference_update(*(each.names for each in body if isinstance(each, (ast.Global, ast.Nonlocal))))
    return (read - own) | {each.id for each in nodes_in((node.args,)) if type(each) is ast.Name}
