"""What a compiled function reads from outside itself, and so bakes in."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.syntax import called_name, nodes_in
from flake8_mlbugs.queries.values import Function, FunctionNode, Object, Scope, Value, Wrapper

_FIXED_FIELDS = frozenset({"apply_fn", "tx", "shape", "ndim", "size", "dtype"})
_STRUCTURES = frozenset({"static", "graphdef", "treedef", "def", "unravel"})
"""Words for the part of a split model that holds no arrays, and is the same after every step."""


class Variable(NamedTuple):
    """A global, or a variable of an enclosing function."""

    scope: Scope
    name: str

    @property
    def value(self) -> Value:
        """As the run left it."""
        return self.scope.vars[self.name]


class Reads(NamedTuple):
    """What a function reads of values that may change, as opposed to `state.apply_fn` or `len(weights)`."""

    variables: list[str]
    attributes: set[tuple[str, str]]
    """The variable, and the name of its attribute or entry."""


def _reads(function: ast.AST) -> Reads:
    bound: set[str] = set()
    read: dict[str, None] = {}
    attributes: set[tuple[str, str]] = set()
    lasting: set[ast.AST] = set()
    if not isinstance(function, FunctionNode):
        return Reads([], attributes)
    body = function.body if isinstance(function.body, list) else [function.body]
    # A node comes before its parts, so `lasting` is filled in time.
    for node in nodes_in((function.args, *body)):
        if type(node) is ast.Name:
            if type(node.ctx) is not ast.Load:
                bound.add(node.id)
            elif node.lineno >= body[0].lineno and node not in lasting:
                read[node.id] = None
        elif type(node) is ast.Attribute:
            if node.attr in _FIXED_FIELDS:
                lasting.add(node.value)
            if type(node.value) is ast.Name and type(node.ctx) is ast.Load and node not in lasting:
                attributes.add((node.value.id, node.attr))
        elif type(node) is ast.Subscript:
            key = getattr(node.slice, "value", None)
            if type(node.value) is ast.Name and isinstance(key, str) and node not in lasting:
                attributes.add((node.value.id, key))
        elif type(node) is ast.Call:
            if called_name(node) in ("len", "zeros_like", "ones_like"):
                lasting.update(node.args)
        elif type(node) is ast.arg:
            bound.add(node.arg)
        elif type(node) is ast.FunctionDef or type(node) is ast.ClassDef:
            bound.add(node.name)
    free = [name for name in read if name not in bound and _STRUCTURES.isdisjoint(hints.words(name))]
    return Reads(free, attributes)


def attributes_read(functions: Iterable[Function], owner: Value, parameters: Iterable[str]) -> set[str]:
    """The owner's attributes that the functions read, themselves or through its methods."""
    lineage = owner.cls.lineage if isinstance(owner, Object) and owner.cls else []
    holders = {"self", *owner.names, *parameters}
    bodies: list[tuple[Site, ast.AST]] = [(each.at, each.node) for each in functions]
    read: set[str] = set()
    for defined, body in bodies:
        for holder, name in defined.module.memo(_reads, body).attributes:
            if holder in holders and name not in read:
                read.add(name)
                bodies += [(cls.at, each) for cls in lineage for each in cls.pending.get(name, ())]
    return read


def _own_variables(function: Function) -> Iterator[Variable]:
    for name in function.at.module.memo(_reads, function.node).variables:
        scope: Scope | None = function.owner.parent if function.owner else function.closure
        while scope and name not in scope.vars:
            scope = scope.parent
        if scope:
            yield Variable(scope, name)


def closed_over(function: Function) -> dict[Function, list[Variable]]:
    """The function and the helpers that it names, each with the outer variables that it reads."""
    found: dict[Function, list[Variable]] = {}
    queue = [function]
    for each in queue:
        if each not in found:
            found[each] = list(_own_variables(each))
            for variable in found[each]:
                helper = variable.value
                while isinstance(helper, Wrapper):
                    helper = helper.inner
                if isinstance(helper, Function):
                    queue.append(helper)
    return found
