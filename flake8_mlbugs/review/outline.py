"""What one file imports, defines and calls, with its aliases resolved.

The analysis skips code that cannot run and code past its budget. A task's bans and a project's
inventory are about all that is written, so they read this instead.
"""

from __future__ import annotations

import ast
import builtins
from typing import NamedTuple

INSTANCE = "()"
"""Ends the meaning of an object: `torch.optim.Adam()`, whose method is `torch.optim.Adam().step`."""
BUILTINS = frozenset(vars(builtins)) | {"exit", "quit", "help"}  # `site` adds these, but not everywhere
_IMPORTERS = frozenset({"builtins.__import__", "importlib.import_module", "importlib.__import__"})
_MAX_MEANINGS = 16
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


class Scope:
    """A name is bound to a dotted name by an import, to an expression, or to something unknown (None)."""

    def __init__(self, parent: Scope | None, node: ast.AST) -> None:
        self.parent = parent
        self.node = node
        self.bindings: dict[str, list[str | ast.expr | None]] = {}
        self.first_bound: dict[str, tuple[int, int]] = {}
        self.owners: dict[str, Scope] = {}
        """Where the names in its `global` and `nonlocal` statements live."""

    def bind(self, name: str, meaning: str | ast.expr | None, node: ast.AST) -> None:
        if name in self.owners:
            self.owners[name].bind(name, meaning, node)
            return
        self.bindings.setdefault(name, []).append(meaning)
        last = meaning if isinstance(meaning, ast.expr) else node
        self.first_bound.setdefault(
            name, (getattr(last, "end_lineno", 0), getattr(last, "end_col_offset", 0))
        )


class Import(NamedTuple):
    """`from a.b import c` is "a.b.c". A relative import starts with a dot."""

    name: str
    node: ast.AST


class Outline:
    """Nodes are listed in the order of the source. `meanings` may raise RecursionError."""

    def __init__(self, tree: ast.Module) -> None:
        self.calls: list[ast.Call] = []
        self.reads: list[ast.Name | ast.Attribute | ast.Subscript] = []
        self.functions: list[FunctionNode] = []
        self.classes: list[ast.ClassDef] = []
        self._imports: list[Import] = []
        self._stars: list[str] = []
        self._module = Scope(None, tree)
        self._scopes: dict[ast.AST, Scope] = {}
        self._assigned: dict[ast.AST, ast.expr] = {}
        self._resolved: dict[tuple[Scope, str], tuple[str, ...]] = {}
        pending: list[tuple[ast.AST, Scope]] = [(tree, self._module)]
        while pending:
            node, scope = pending.pop()
            pending += reversed(self._visit(node, scope))

    def imports(self) -> list[Import]:
        """Import statements, then calls that import a module by a literal name."""
        called = [Import(name, call) for call in self.calls if (name := self._imported_by(call))]
        return self._imports + called

    def meanings(self, node: ast.expr) -> tuple[str, ...]:
        """The dotted names that an expression may stand for; none if it is the file's own, or unknown."""
        match node:
            case ast.Name():
                return self._of_name(node)
            case ast.Attribute(value=ast.Name(id="self")) if f"self.{node.attr}" in self._module.bindings:
                return self._of_binding(self._module, f"self.{node.attr}")
            case ast.Attribute(value=owner, attr=name):
                return self._of_member(owner, name)
            case ast.Subscript(value=owner, slice=ast.Constant(value=str(name))):
                return self._of_entry(owner, name)
            case ast.IfExp():
                return (self.meanings(node.body) + self.meanings(node.orelse))[:_MAX_MEANINGS]
            case ast.Call():
                return self._of_result(node)
        return ()

    def values(self, node: ast.Name) -> list[ast.expr | None]:
        """All that is ever assigned to the variable that `node` reads; None for what is no expression."""
        scope = self._scope_binding(node)
        return [None if isinstance(each, str) else each for each in scope.bindings[node.id]] if scope else []

    def _visit(self, node: ast.AST, scope: Scope) -> list[tuple[ast.AST, Scope]]:
        """Records a node, and gives its children with their scopes."""
        inner = scope
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Load):
                self._scopes[node] = scope
                self.reads.append(node)
            else:
                scope.bind(node.id, self._assigned.get(node), node)
            return []
        if isinstance(node, ast.Constant):
            return []
        if isinstance(node, ast.Attribute):
            if isinstance(node.ctx, ast.Load):
                self.reads.append(node)
            elif isinstance(node.value, ast.Name) and node.value.id == "self":
                self._module.bind(f"self.{node.attr}", self._assigned.get(node), node)
            return [(node.value, scope)]
        if isinstance(node, ast.Call):
            self.calls.append(node)
        elif isinstance(node, ast.Subscript):
            self.reads.append(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self._pair(target, node.value)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self._import(node, scope)
            return []
        elif isinstance(node, FunctionNode | ast.Lambda | ast.ClassDef):
            return self._define(node, scope)
        elif isinstance(node, ast.Global | ast.Nonlocal) and scope.parent:
            for name in node.names:
                owner = self._module if isinstance(node, ast.Global) else scope.parent
                while name not in owner.bindings and owner.parent and owner.parent.parent:
                    owner = owner.parent
                scope.owners[name] = owner
        elif isinstance(node, _COMPREHENSIONS):
            inner = Scope(scope, node)
        elif isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
            scope.bind(node.name, None, node)
        return [(child, inner) for child in ast.iter_child_nodes(node)]

    def _pair(self, target: ast.expr, value: ast.expr | None) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            if len(target.elts) == len(value.elts):
                self._assigned.update(zip(target.elts, value.elts, strict=True))
        elif value:
            self._assigned[target] = value

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name, root = alias.name, alias.name.partition(".")[0]
                scope.bind(alias.asname or root, name if alias.asname else root, node)
            else:
                package = "." * node.level + (node.module or "")
                name = package if alias.name == "*" else f"{package.removesuffix('.')}.{alias.name}"
                if alias.name == "*":
                    self._stars.append(package)
                else:
                    scope.bind(alias.asname or alias.name, name, node)
            self._imports.append(Import(name, node))

    def _define(
        self, node: FunctionNode | ast.Lambda | ast.ClassDef, scope: Scope
    ) -> list[tuple[ast.AST, Scope]]:
        inner = Scope(scope, node)
        if isinstance(node, ast.ClassDef):
            self.classes.append(node)
        else:
            given = node.args
            for each in (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg):
                if each:
                    inner.bind(each.arg, None, each)
        if isinstance(node, FunctionNode):
            self.functions.append(node)
        if not isinstance(node, ast.Lambda):
            scope.bind(node.name, None, node)
        body = {node.body} if isinstance(node, ast.Lambda) else set[ast.AST](node.body)
        return [(child, inner if child in body else scope) for child in ast.iter_child_nodes(node)]

    def _scope_binding(self, node: ast.Name) -> Scope | None:
        own = self._scopes.get(node)
        scope, name = own, node.id
        while scope:
            if name in scope.bindings and (scope is own or not isinstance(scope.node, ast.ClassDef)):
                # In a module or class body, `sum = sum(x)` still reads the built-in.
                in_order = scope is own and isinstance(scope.node, ast.Module | ast.ClassDef)
                if not (in_order and (node.lineno, node.col_offset) < scope.first_bound[name]):
                    return scope
            scope = scope.owners.get(name, scope.parent)
        return None

    def _of_name(self, node: ast.Name) -> tuple[str, ...]:
        scope = self._scope_binding(node)
        return self._of_binding(scope, node.id) if scope else self._of_unbound(node.id)

    def _of_unbound(self, name: str) -> tuple[str, ...]:
        if name == "__builtins__":
            return ("builtins",)
        starred = tuple(f"{package}.{name}" for package in self._stars)
        return (*starred, f"builtins.{name}") if name in BUILTINS else starred

    def _of_binding(self, scope: Scope, name: str) -> tuple[str, ...]:
        if (scope, name) not in self._resolved:
            self._resolved[scope, name] = ()  # `x = x.T` must not go round for ever
            found = dict.fromkeys(
                meaning
                for bound in scope.bindings[name]
                if bound
                for meaning in ((bound,) if isinstance(bound, str) else self.meanings(bound))
            )
            self._resolved[scope, name] = tuple(found)[:_MAX_MEANINGS]
        return self._resolved[scope, name]

    def _of_member(self, owner: ast.expr, name: str) -> tuple[str, ...]:
        return tuple(f"{each}.{name}" for each in self.meanings(owner))

    def _of_entry(self, table: ast.expr, name: str) -> tuple[str, ...]:
        """`__builtins__["eval"]`, `torch.__dict__["nn"]`, `sys.modules["torch"]`."""
        return tuple(
            name if each == "sys.modules" else f"{each.removesuffix('.__dict__')}.{name}"
            for each in self.meanings(table)
            if each in ("builtins", "sys.modules") or each.endswith((".__dict__", ".__builtins__"))
        )

    def _of_result(self, call: ast.Call) -> tuple[str, ...]:
        callees = self.meanings(call.func)
        if not _IMPORTERS.isdisjoint(callees):
            name = self._imported_by(call)
            return (name.partition(".")[0] if "builtins.__import__" in callees else name,) if name else ()
        match call.args:
            case [inner, *_] if "functools.partial" in callees:
                return self.meanings(inner)
            case [owner, ast.Constant(value=str(name)), *_] if "builtins.getattr" in callees:
                return self._of_member(owner, name)
            case [owner] if "builtins.vars" in callees:
                return self._of_member(owner, "__dict__")
        return tuple(each + INSTANCE for each in callees if each.rpartition(".")[2][:1].isupper())

    def _imported_by(self, call: ast.Call) -> str | None:
        match call.args or [each.value for each in call.keywords if each.arg == "name"]:
            case [ast.Constant(value=str(name)), *_] if not _IMPORTERS.isdisjoint(self.meanings(call.func)):
                return name
        return None


def is_under(name: str, package: str) -> bool:
    """Whether a dotted name is `package`, or something in it."""
    return name == package or name.startswith(f"{package}.")
