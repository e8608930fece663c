"""Code that can never run, whatever calls it. A function that the file does not call is not dead."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from flake8_mlbugs.review.outline import FunctionNode, Outline

_UNKNOWN: Any = object()
_EXITS = frozenset({"sys.exit", "os._exit", "builtins.exit", "builtins.quit"})
_OPERATORS: dict[type[ast.AST], Callable[..., object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
    ast.USub: operator.neg,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
}
_PURE_BUILTINS: dict[str, Callable[..., object]] = {
    "builtins.range": range,
    "builtins.bool": bool,
    "builtins.len": len,
}


class DeadCode:
    """`node in dead` holds for a dead node and for all inside it."""

    def __init__(self, tree: ast.Module, outline: Outline) -> None:
        self._outline = outline
        self._read = {each.id for each in outline.reads if isinstance(each, ast.Name)}
        self._constants: dict[ast.expr, object] = {}
        self._leaving: dict[ast.stmt, bool] = {}
        self._nodes: set[ast.AST] = set()
        for node in ast.walk(tree):
            if node not in self._nodes:
                self._nodes.update(each for part in self._dead_parts(node) for each in ast.walk(part))

    def __contains__(self, node: object) -> bool:
        return node in self._nodes

    def truth(self, test: ast.expr) -> bool | None:
        """None unless constants settle it. For what a loop goes over, whether it has an item."""
        match test:
            case ast.BoolOp():
                decisive = isinstance(test.op, ast.Or)
                truths = set(map(self.truth, test.values))
                return decisive if decisive in truths else None if None in truths else not decisive
            case ast.List(elts=[]) | ast.Dict(keys=[]):
                return False
        value = self._constant(test)
        return None if value is _UNKNOWN else bool(value)

    def leaves(self, block: Sequence[ast.stmt]) -> bool:
        """Whether no run reaches the end of the block."""
        for statement in block:
            if statement not in self._leaving:
                self._leaving[statement] = self._leaves(statement)
        return any(self._leaving[each] for each in block)

    def _leaves(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
                return True
            case ast.Assert():
                return self.truth(statement.test) is False
            case ast.Expr(value=ast.Call(func=callee)):
                return not _EXITS.isdisjoint(self._outline.meanings(callee))
            case ast.If():
                truth = self.truth(statement.test)
                body, orelse = self.leaves(statement.body), self.leaves(statement.orelse)
                return (body or truth is False) and (orelse or truth is True)
        return False

    def _dead_parts(self, node: ast.AST) -> Iterator[ast.AST]:
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list):
                last = next((n for n, each in enumerate(block) if self.leaves([each])), len(block))
                yield from block[last + 1 :]
        match node:
            case ast.If() | ast.While() if (truth := self.truth(node.test)) is not None:
                yield from node.orelse if truth else node.body
            case ast.IfExp() if (truth := self.truth(node.test)) is not None:
                yield node.orelse if truth else node.body
            case ast.For() if self.truth(node.iter) is False:
                yield from (node.target, *node.body)
            case ast.match_case(guard=ast.expr() as guard) if self.truth(guard) is False:
                yield from node.body
            case ast.BoolOp():
                truths = list(map(self.truth, node.values))
                if (decisive := isinstance(node.op, ast.Or)) in truths:
                    yield from node.values[truths.index(decisive) + 1 :]
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                if any(self.truth(each) is False for one in node.generators for each in (one.iter, *one.ifs)):
                    yield from (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
            case ast.Try() if all(isinstance(each, ast.Pass) for each in node.body):
                yield from node.handlers
            case ast.Expr(value=ast.Lambda()):
                yield node
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                # Nothing outside can call an inner function.
                inner = (each for each in node.body if isinstance(each, FunctionNode))
                yield from (each for each in inner if each.name not in self._read and not each.decorator_list)

    def _constant(self, node: ast.expr) -> object:
        if node not in self._constants:
            self._constants[node] = _UNKNOWN  # `a = a` must not go round for ever
            with suppress(TypeError, ValueError, OverflowError):
                self._constants[node] = self._evaluate(node)
        return self._constants[node]

    def _evaluate(self, node: ast.expr) -> object:
        """Only values that cannot change: a list that starts empty may be filled."""
        match node:
            case ast.Constant():
                return node.value
            case ast.Name() | ast.Attribute() if "typing.TYPE_CHECKING" in self._outline.meanings(node):
                return False
            case ast.Name() if len(values := self._outline.values(node)) == 1 and values[0]:
                return self._constant(values[0])
            case ast.Tuple() if all(isinstance(each, ast.Constant) for each in node.elts):
                return self._apply(lambda *items: items, node.elts)
            case ast.UnaryOp(op=ast.Not()) if (truth := self.truth(node.operand)) is not None:
                return not truth
            case ast.UnaryOp():
                return self._apply(_OPERATORS.get(type(node.op)), [node.operand])
            case ast.BinOp() if isinstance(self._constant(node.left), int | float):
                return self._apply(_OPERATORS.get(type(node.op)), [node.left, node.right])
            case ast.Compare(ops=[comparison], comparators=[right]):
                if not isinstance(self._constant(right), range):  # searching one can take for ever
                    return self._apply(_OPERATORS[type(comparison)], [node.left, right])
            case ast.Call(keywords=[]) if len(callees := self._outline.meanings(node.func)) == 1:
                return self._apply(_PURE_BUILTINS.get(callees[0]), node.args)
        return _UNKNOWN

    def _apply(self, function: Callable[..., object] | None, operands: Sequence[ast.expr]) -> object:
        values = list(map(self._constant, operands)) if function else []
        return _UNKNOWN if not function or any(each is _UNKNOWN for each in values) else function(*values)
