"""Tells a compiled model from the plain one. They are one value, so only the variables can."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain.events import AttributeSet
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.syntax.handles import argument_for, assigned_to, without_moves
from flake8_mlbugs.source.bindings import statements_in

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

COMPILE = Op("torch.compile")


def variables_set(scope: ast.AST | None) -> list[ast.Name]:
    """The plain targets of a function's or module's own assignments, in order."""
    body = getattr(scope, "body", None)
    targets: list[ast.expr] = []
    for each in statements_in(body) if isinstance(body, list) else ():
        targets += each.targets if isinstance(each, ast.Assign) else []
        targets += [each.target] if isinstance(each, ast.AnnAssign) else []
    flat = (name for each in targets for name in getattr(each, "elts", [each]))
    return sorted((each for each in flat if isinstance(each, ast.Name)), key=lambda each: each.lineno)


def compilation_behind(program: Program, method: Call) -> Call | None:
    """The `torch.compile` whose result the receiver of a method is, on some path."""
    model, func = method.first, getattr(method.node, "func", None)
    for made in program.calls(COMPILE) if isinstance(func, ast.Attribute) else ():
        if made.const("disable") is True:
            continue
        if made.born < method.born and made.result and model in made.result.options():
            assert isinstance(func, ast.Attribute)
            queue = [method.on(func.value)]
            for at in queue:
                if at.node is made.node:
                    return made
                if len(queue) < limits.DEPTH:
                    queue += _sources(program, at, model, made)
    return None


def _sources(program: Program, at: Site, model: Value, made: Call) -> Iterator[Site]:
    """The expressions from which this one has the model."""
    node = at.node
    if (inner := without_moves(node)) is not node and inner:
        yield at.on(inner)
    elif isinstance(node, ast.IfExp):
        # `net._orig_mod if hasattr(net, "_orig_mod") else net` is the plain one either way.
        if not any(getattr(each, "attr", None) == "_orig_mod" for each in (node.body, node.orelse)):
            yield from map(at.on, (node.body, node.orelse))
    elif isinstance(node, ast.Name):
        yield from _bindings(at, node)
    elif isinstance(node, ast.Attribute):
        stores = [
            each.at
            for each in program.events(AttributeSet)
            if each.name == node.attr and model in each.value.options() and each.at.born < at.born
        ]
        if stores and (source := assigned_to(stores[-1])):
            yield stores[-1].on(source)
    else:
        for within, running in zip(made.route, made.invocations, strict=False):
            body = running.function.node.body
            if running.at.node is node and isinstance(body, list):
                returned = (each.value for each in statements_in(body) if isinstance(each, ast.Return))
                yield from map(within.on, filter(None, returned))


def _bindings(at: Site, name: ast.Name) -> Iterator[Site]:
    earlier = [
        each
        for each in at.module.memo(variables_set, at.scope_node)
        if each.id == name.id and each.lineno < name.lineno
    ]
    if earlier:
        if source := assigned_to(at.on(earlier[-1])):
            yield at.on(source)
    elif at.invocations:
        outermost = at.route[-1]
        if name.id in at.invocations[0].arguments:
            yield from filter(None, [argument_for(at, name.id)])
        elif outermost.module is at.module and not at.entry.function:
            yield from _bindings(outermost, ast.copy_location(ast.Name(name.id), outermost.node))
