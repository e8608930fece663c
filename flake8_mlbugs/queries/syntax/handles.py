"""Through which calls an expression got its value, where the value itself cannot tell.

A framework's wrapper and the module inside it are one value to the analysis. Only the variables, attributes
and arguments that carried it show which of the two an expression means.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from flake8_mlbugs.core.flow.notes import AttributeSet
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.statements import bindings_of, enclosing, parent_of
from flake8_mlbugs.source.bindings import statements_in

_RETURN_SELF = frozenset(
    {"to", "cuda", "cpu", "eval", "train", "float", "half", "bfloat16", "requires_grad_"}
)


def is_called_through(program: Program, at: Site, giving: set[ast.AST]) -> bool:
    """Whether the callee of a call may be, or be a part of, the result of one of these expressions."""
    return (
        bool(giving) and isinstance(at.node, ast.Call) and _comes_from(program, at.on(at.node.func), giving)
    )


def is_argument_from(program: Program, call: Call, giving: set[ast.AST]) -> bool:
    """The same, for the first argument that is written."""
    written: list[ast.expr] = getattr(call.node, "args", [])
    return bool(written) and _comes_from(program, call.on(written[0]), giving)


def expressions_giving(program: Program, calls: Iterable[Call]) -> set[ast.AST]:
    """Those of the calls, and of the calls and properties that return what they give."""
    giving: set[ast.AST] = set()
    for call in calls:
        giving.add(call.node)
        for inner, running in zip(call.route, call.invocations, strict=False):
            body = running.function.node.body
            returned = [body] if isinstance(body, ast.expr) else _returned(body)
            if not any(_comes_from(program, inner.on(each), giving) for each in returned):
                break
            giving.add(running.at.node)
    return giving


def without_moves(node: ast.AST | None) -> ast.AST | None:
    """`model`, for `model.to(device).eval()`."""
    while (
        isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _RETURN_SELF
    ):
        node = node.func.value
    return node


def assigned_to(at: Site) -> ast.expr | None:
    """The expression that is assigned to the target at a site."""
    parent = parent_of(at.module, at.node)
    if isinstance(parent, (ast.Assign, ast.AnnAssign)):
        return parent.value
    statement = parent_of(at.module, parent) if isinstance(parent, ast.Tuple) else None
    if isinstance(parent, ast.Tuple) and isinstance(statement, ast.Assign):
        sources = statement.value.elts if isinstance(statement.value, ast.Tuple) else []
        return next(
            (value for each, value in zip(parent.elts, sources, strict=False) if each is at.node), None
        )
    return None


def argument_for(at: Site, parameter: str) -> Site | None:
    """The expression that the caller wrote for a parameter of the running function."""
    return _written_for(at.invocations[0], parameter) if at.invocations else None


def _returned(body: list[ast.stmt]) -> list[ast.expr]:
    """Less tuples, whose parts cannot be told apart later."""
    return [each.value for each in statements_in(body) if isinstance(each, ast.Return) and each.value]


def _comes_from(program: Program, start: Site, giving: set[ast.AST]) -> bool:
    sites, seen = [start], {start.node}
    for site in sites:
        for source in _sources(program, site):
            if source.node not in seen:
                seen.add(source.node)
                sites.append(source)
    return not seen.isdisjoint(giving)


def _sources(program: Program, at: Site) -> Iterator[Site]:
    match at.node:
        case ast.IfExp(body=one, orelse=other):
            yield from (at.on(one), at.on(other))
        case ast.ListComp(elt=item) | ast.GeneratorExp(elt=item):
            yield at.on(item)
        case ast.Call(func=ast.Attribute(value=receiver, attr=name)) if name in _RETURN_SELF:
            yield at.on(receiver)
        case ast.Attribute(value=owner, attr=name):
            stores = [each.at for each in program.events(AttributeSet) if each.name == name]
            last = next((each for each in reversed(stores) if each.born < at.born), None)
            yield from _assigned(last) if last else ()
            yield at.on(owner)
        case ast.Name(id=name):
            for binding in _reaching(at, name):
                yield from _passed(at, binding) if isinstance(binding, ast.arg) else _assigned(at.on(binding))


def _assigned(target: Site) -> Iterator[Site]:
    """The right side of a target's statement. That of `a, b = call()` stands for each part."""
    group = parent_of(target.module, target.node)
    value = assigned_to(target) or (assigned_to(target.on(group)) if isinstance(group, ast.Tuple) else None)
    if value:
        yield target.on(value)


def _reaching(at: Site, name: str) -> list[ast.AST]:
    """The last binding above a use; in a loop that has none there, also the last of the round before."""
    bindings = sorted(bindings_of(at, name), key=_line)
    if not bindings:
        return []
    scope = _scope_of(at, bindings[0])
    use = next(
        (each for each in at.route if each.module is at.module and _scope_of(at, each.node) is scope), at
    )
    around = list(enclosing(at.module, use.node))
    start = next((each.lineno for each in around if isinstance(each, ast.stmt)), use.line)
    above = [each for each in bindings if _line(each) < start or isinstance(each, ast.arg)][-1:]
    for loop in (each for each in around if isinstance(each, (ast.For, ast.While))):
        within = [each for each in bindings if loop.lineno <= _line(each) <= (loop.end_lineno or 0)]
        if within:
            return above if _line(within[0]) < start else [*above, within[-1]]
    return above or bindings[-1:]


def _line(node: ast.AST) -> int:
    return getattr(node, "lineno", 0)


def _scope_of(at: Site, node: ast.AST) -> ast.AST | None:
    kinds = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
    return next((each for each in enclosing(at.module, node) if isinstance(each, kinds)), None)


def _passed(at: Site, parameter: ast.arg) -> Iterator[Site]:
    scope = _scope_of(at, parameter)
    running = next((each for each in at.invocations if each.function.node is scope), None)
    if running and (written := _written_for(running, parameter.arg)):
        yield written


def _written_for(running: Invocation, parameter: str) -> Site | None:
    if not (isinstance(call := running.at, Call) and isinstance(call.node, ast.Call)):
        return None
    parameters = running.function.positional_parameters[max(len(call.args) - len(call.node.args), 0) :]
    written = {each.arg: node for each, node in zip(parameters, call.node.args, strict=False)}
    written.update((each.arg or "", each.value) for each in call.node.keywords)
    return call.on(written[parameter]) if parameter in written else None
