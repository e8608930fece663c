"""What a compiled function reads from outside itself, and so bakes in."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.definitions import Function, FunctionNode, Scope
from flake8_mlbugs.core.values.kinds import Object, Value, Wrapper
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints
from flake8_mlbugs.domain.callables import callee_of
from flake8_mlbugs.domain.events import Trace
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.source.syntax import called_name, nodes_in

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


def _attributes_read(functions: Iterable[Function], owner: Value, parameters: Iterable[str]) -> set[str]:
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


def _closed_over(function: Function) -> dict[Function, list[Variable]]:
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


class Compiled:
    """JAX's compiled functions and their calls. What they read is worked out only once something changes."""

    def __init__(self, program: Program) -> None:
        self._reads: dict[Function, dict[Function, list[Variable]]] = {}
        self.calls: dict[Function, list[Trace]] = {}
        for trace in program.events(Trace):
            if trace.library == "jax" and trace.is_compilation and (callee := callee_of(trace.function)):
                self.calls.setdefault(callee.function, []).append(trace)

    def variables(self, function: Function) -> list[Variable]:
        if function not in self._reads:
            self._reads[function] = _closed_over(function)
        return [each for own in self._reads[function].values() for each in own]

    def baking_in(self, owner: Value, name: str) -> list[Trace]:
        """The calls that read a scope's variable, or a field of a static or closed-over object."""
        found: list[Trace] = []
        for function, calls in self.calls.items():
            variables = self.variables(function)
            if isinstance(owner, Scope) and Variable(owner, name) in variables:
                found += calls
                continue
            is_closed_over = any(each.value is owner for each in variables)
            baking = [
                each
                for each in calls
                if (
                    _hashes_by_identity(owner)
                    if owner in each.static
                    else is_closed_over and owner not in each.own
                )
            ]
            if baking and name in _attributes_read(
                self._reads[function], owner, _parameters_for(owner, baking[0])
            ):
                found += baking
        return found


def _parameters_for(argument: Value, trace: Trace) -> list[str]:
    callee = callee_of(trace.function)
    pairs = zip(callee.parameters if callee else (), trace.at.args, strict=False)
    return [parameter.node.arg for parameter, given in pairs if given is argument]


def _hashes_by_identity(value: Value) -> bool:
    lineage = value.cls.lineage if isinstance(value, Object) and value.cls else []
    return bool(lineage) and not any(
        "__hash__" in each.pending or "hash" in " ".join(map(ast.unparse, each.node.decorator_list))
        for each in lineage
    )
