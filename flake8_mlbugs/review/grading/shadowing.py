"""Where a file's own `sum` or `eval` is sure to hide the built-in.

In a module or a class body, a name that has no value yet, or has lost it, falls back on the built-in.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from flake8_mlbugs.review.grading.dead_code import DeadCode
from flake8_mlbugs.review.outline import BUILTINS, FunctionNode

_Bound = frozenset[str]


class Shadowing:
    """Follows the module's statements, with the built-in names that are bound on every path."""

    def __init__(self, tree: ast.Module, dead: DeadCode) -> None:
        self._dead = dead
        self._at: dict[ast.Name, _Bound] = {}
        self._functions: list[tuple[str, FunctionNode, _Bound]] = []
        self._class: str | None = None
        live = [node for node in ast.walk(tree) if node not in dead]
        deleted = {each.id for each in live if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Del)}
        self._deleted = deleted | {each.name for each in live if isinstance(each, ast.ExceptHandler)}
        declared = {each.target for each in live if isinstance(each, ast.AnnAssign) and not each.value}
        self.ever_bound = {name for node in live if node not in declared for name in _names_bound(node)}
        self.at_end = self._block(tree.body, frozenset())
        self._enter_functions()

    def is_sure(self, node: ast.Name) -> bool:
        return node.id in self._at.get(node, ())

    def _block(self, block: Sequence[ast.stmt], bound: _Bound) -> _Bound:
        for statement in block:
            after = self._statement(statement, bound)
            bound = bound if statement in self._dead else after
        return bound

    def _statement(self, node: ast.stmt, bound: _Bound) -> _Bound:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._evaluate([node.args, *node.decorator_list, node.returns], bound)
                bound |= BUILTINS & {node.name}
                self._functions.append((self._class or node.name, node, bound))
                return bound
            case ast.ClassDef():
                self._evaluate([*node.bases, *node.keywords, *node.decorator_list], bound)
                outer, self._class = self._class, self._class or node.name
                self._block(node.body, bound)
                self._class = outer
                return bound | (BUILTINS & {node.name})
            case ast.If():
                bound = self._evaluate([node.test], bound)
                truth = self._dead.truth(node.test)
                body, orelse = self._branch(node.body, bound), self._branch(node.orelse, bound)
                return body & orelse if truth is None else body if truth else orelse
            case ast.For() | ast.AsyncFor() | ast.While():
                bound = self._evaluate([node.test if isinstance(node, ast.While) else node.iter], bound)
                bound -= self._deleted
                self._block(node.body, self._evaluate([getattr(node, "target", None)], bound))
                self._block(node.orelse, bound)
                return bound
            case ast.With() | ast.AsyncWith():
                return self._block(node.body, self._evaluate(node.items, bound))
            case ast.Try():
                after = self._branch([*node.body, *node.orelse], bound)
                for handler in node.handlers:
                    caught = BUILTINS & {handler.name}
                    start = self._evaluate([handler.type], bound - self._deleted)
                    after &= self._branch(handler.body, start | caught) - caught
                return self._block(node.finalbody, after)
            case ast.Match():
                bound = self._evaluate([node.subject], bound)
                for case in node.cases:
                    self._block(case.body, self._evaluate([case.pattern, case.guard], bound))
                return bound - self._deleted
            case ast.AnnAssign(value=None):
                self._evaluate([node.annotation], bound)
                return bound
        return self._evaluate([node], bound)

    def _branch(self, block: Sequence[ast.stmt], bound: _Bound) -> _Bound:
        """A path that ends rules nothing out for the code below."""
        bound = self._block(block, bound)
        return BUILTINS if self._dead.leaves(block) else bound

    def _evaluate(self, parts: Iterable[ast.AST | None], bound: _Bound) -> _Bound:
        after = set(bound)
        for part in filter(None, parts):
            unsure: set[ast.AST] = set()
            for node in ast.walk(part):
                if isinstance(node, ast.comprehension | ast.NamedExpr):
                    unsure.update(ast.walk(node.target))
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                    self._at[node] = bound
                elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del):
                    after.discard(node.id)
                elif node not in unsure:
                    after.update(_names_bound(node))
        return frozenset(after)

    def _enter_functions(self) -> None:
        """A function sees what is bound where it is defined, and what is bound wherever it may be called."""
        reads = [(name, list(_reads(node)), bound) for name, node, bound in self._functions]
        users = defaultdict(set)
        for name, nodes, _ in reads:
            for node in nodes:
                users[node.id].add(name)
        at_use: dict[str, _Bound] = {}
        for node, bound in self._at.items():
            at_use[node.id] = at_use.get(node.id, bound) & bound
        for name, nodes, bound in reads:
            if wanted := [node for node in nodes if node.id in self.ever_bound]:
                callers = [name]
                for caller in callers:
                    callers += users[caller].difference(callers)
                later = self.at_end.intersection(*(at_use[each] for each in callers if each in at_use))
                self._at.update(dict.fromkeys(wanted, (bound | later) - self._deleted))


def _reads(function: FunctionNode) -> Iterator[ast.Name]:
    for statement in function.body:
        yield from (each for each in ast.walk(statement) if isinstance(each, ast.Name))


def _names_bound(node: ast.AST) -> _Bound:
    """The built-in name that this node binds, if any."""
    match node:
        case ast.Name(ctx=ast.Store()):
            return BUILTINS & {node.id}
        case ast.alias():
            return BUILTINS & {node.asname or node.name}
    return BUILTINS & {getattr(node, "name", None)}
