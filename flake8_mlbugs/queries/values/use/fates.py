"""Whether a result ever reaches a score, a file, a plot or a caller. What is not understood is a use."""

from __future__ import annotations

import ast
import os
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.notebooks import may_be_shown
from flake8_mlbugs.queries.syntax.statements import attributes_named
from flake8_mlbugs.queries.values.use import reads
from flake8_mlbugs.source.bindings import targets_of
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import called_name, imports, spells

_OPERATORS = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.Attribute, ast.Slice),
    *(ast.Tuple, ast.List, ast.keyword, ast.Starred, ast.IfExp),
)
_COMPUTE = frozenset(
    split(
        "astype copy deepcopy clone detach cpu cuda to numpy to_numpy toarray tolist array asarray DataFrame "
        "Series reshape view flatten ravel squeeze unsqueeze transpose permute contiguous cat concat stack "
        "concatenate round argmax where clip exp expm1 log1p abs mean median mode std min max sum quantile "
        "drop dropna fillna ffill bfill replace interpolate drop_duplicates reset_index rename sort_values "
        "isin between get_dummies transform fit_transform inverse_transform train_test_split"
    )
)
"""Calls that do nothing but give a result."""


class Trail(NamedTuple):
    """How one kind of result is followed."""

    computing: Container[ast.AST] = ()
    """More calls that do nothing but give a result."""
    changing: frozenset[str] = frozenset()
    """Methods that change it and show nothing, such as `fit`."""
    glances: frozenset[str] = frozenset()
    """Attributes and functions that tell something about it, and do not put it to use."""
    leaves_functions: bool = True
    """Whether a result that is returned is followed into the caller. Otherwise that is a use."""


class Dropped(NamedTuple):
    """A result that nothing uses."""

    at: Site
    """The statement that takes it, in the outermost function that it reaches."""
    name: str
    """What it is called there. Empty if it is not even assigned."""
    statements: frozenset[ast.AST]
    """All that go on working with it, to no end."""


def importers_of(program: Program, module: SourceModule, naming: str = "") -> Iterator[SourceModule]:
    """The project's modules that may import this one. Those whose text lacks `naming` are not parsed."""
    stem = os.path.basename(module.folder if module.is_package else os.path.splitext(module.path)[0])
    holding = [program.module, *program.project.modules_holding(stem)] if stem.isidentifier() else []
    return (each for each in holding if each is not module and naming in each.source and imports(each, stem))


class Fates:
    """Follows results forwards. It remembers the assignments that are used, so a chain is walked once."""

    def __init__(self, program: Program, trail: Trail) -> None:
        self._program = program
        self._trail = trail
        self._used: set[tuple[ast.AST, str]] = set()

    def of(self, at: Site) -> Dropped | None:
        """None if the result of the site's expression is, or may be, used."""
        self._statements: set[ast.AST] = set()
        self._seen: set[tuple[ast.AST, str]] = set()
        self._taken: list[tuple[int, Site, str]] = []
        path = reads.path_to(at.module, at.node)
        if not path or self._is_used(at, path, at.invocations, ""):
            return None
        _, taken_at, name = min(self._taken, key=_outermost_named, default=(0, at, ""))
        return Dropped(taken_at, name, frozenset(self._statements))

    def _is_used(self, at: Site, path: reads.Path, callers: Sequence[Invocation], variable: str) -> bool:
        """Climb from an expression to its statement. `variable` is the one that it was read from."""
        trail, shows, below = self._trail, True, path
        self._statements.update(reads.to_statement(path)[-1:])
        while not isinstance(path[-1], ast.stmt):
            child, parent, path = path[-1], path[-2], path[:-1]
            if isinstance(getattr(parent, "ctx", None), ast.Store):
                return getattr(parent, "value", None) is not child and _root(parent) != variable
            if (getattr(parent, "attr", None) or called_name(parent)) in trail.glances:
                return False
            if isinstance(parent, ast.Call):
                changes = child is parent.func and called_name(parent) in trail.changing
                if not (changes or parent in trail.computing or called_name(parent) in _COMPUTE):
                    return True
                shows = not changes and not any(each.arg == "inplace" for each in parent.keywords)
            elif not isinstance(parent, (*_OPERATORS, ast.stmt)):
                return True
        statement = path[-1]
        if isinstance(statement, ast.Expr):
            return shows and may_be_shown(at.on(statement))
        if isinstance(statement, ast.Return):
            return self._is_used_by_caller(callers)
        if not isinstance(statement, (ast.Assign, ast.AnnAssign, ast.AugAssign)):
            return True
        targets = _targets_taking(statement, below)
        return any(self._is_target_used(at, path, each, callers, variable) for each in targets)

    def _is_used_by_caller(self, callers: Sequence[Invocation]) -> bool:
        if not (self._trail.leaves_functions and callers):
            return True
        call = callers[0].at
        path = reads.path_to(call.module, call.node)
        if not path or called_name(call.node) != callers[0].function.name:
            return True
        return self._is_used(call, path, callers[1:], "")

    def _is_target_used(
        self, at: Site, path: reads.Path, target: ast.expr, callers: Sequence[Invocation], variable: str
    ) -> bool:
        if isinstance(target, ast.Name):
            self._taken.append((len(callers), at.on(path[-1]), target.id))
            key = path[-1], target.id
            if key not in self._seen and key not in self._used:
                self._seen.add(key)
                if self._is_variable_used(at, path, target.id, callers):
                    self._used.add(key)
            return key in self._used
        if variable and _root(target) == variable:
            return False
        if not isinstance(target, ast.Attribute) or _root(target) != "self":
            return True
        self._taken.append((len(callers), at.on(path[-1]), f"self.{target.attr}"))
        modules = [at.module, self._program.module, *self._program.project.modules_holding(target.attr)]
        found = (each for module in modules if module.tree for each in attributes_named(module, target.attr))
        return any(type(each.ctx) is ast.Load for each in found) or spells(at.module, "getattr", "__dict__")

    def _is_variable_used(self, at: Site, path: reads.Path, name: str, callers: Sequence[Invocation]) -> bool:
        module = at.module
        for read in reads.later_reads(path, name):
            found = reads.path_to(module, read)
            if not found or self._is_used(at, found, callers, name):
                return True
        scope = reads.scope_of(path)
        shared = module.memo(reads.seen_from_elsewhere, scope)
        if shared is None or name in shared:
            return True
        return scope is module.tree and any(
            spells(each, name) or imports(each, name) for each in importers_of(self._program, module, name)
        )


def _outermost_named(taken: tuple[int, Site, str]) -> tuple[int, bool]:
    return taken[0], taken[2].startswith("_")


def _root(target: ast.AST) -> str:
    while isinstance(target, (ast.Attribute, ast.Subscript)):
        target = target.value
    return getattr(target, "id", "")


def _targets_taking(statement: ast.stmt, path: reads.Path) -> list[ast.expr]:
    """In `a, b = f(), g()` each value has its own."""
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
            if len(names) == len(values) and all(isinstance(each, ast.Name) for each in names):
                return [name for name, value in zip(names, values, strict=True) if value in path] or names
    return targets_of(statement)
