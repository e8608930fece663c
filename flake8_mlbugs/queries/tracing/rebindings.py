"""Plain assignments to what a compiled function closes over. They are no events, so syntax finds them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.values.definitions import Class, Function, Scope
from flake8_mlbugs.core.values.kinds import External
from flake8_mlbugs.core.values.sites import Invocation, Site
from flake8_mlbugs.domain.events import Trace
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.tracing.closures import Compiled
from flake8_mlbugs.queries.tracing.runs import runs_once
from flake8_mlbugs.source.bindings import statements_in, targets_of
from flake8_mlbugs.source.syntax import mentions


def rebindings(program: Program, compiled: Compiled, function: Function) -> Iterator[tuple[Site, str, Trace]]:
    """Where a variable that the function reads is assigned, in a loop with a call or between two calls."""
    traces = compiled.calls[function]
    defined, module = function.at, function.closure.module
    if defined.module is not program.module or not any(each.at.loops for each in traces):
        return
    homes: dict[Scope, list[Invocation]] = {module: []}
    if defined.invocations and function.closure.parent:
        homes[function.closure] = defined.invocations[:1]
    for scope, home in homes.items():
        calls = [(each, at) for each in traces if (at := _as_seen_from(each.at, home))]
        body = getattr(home[0].function.node if home else defined.module.tree, "body", None)
        changeable = {
            each.name
            for each in compiled.variables(function)
            if each.scope is scope and not isinstance(each.value, (Function, Class, External))
        }
        if not changeable or not isinstance(body, list):
            continue
        for name, statement in _assignments(body, changeable):
            for trace, at in calls:
                if _repeats_with(statement, trace, at) or _is_called_again(statement, trace, at, calls):
                    if name in changeable and not _may_retrace(name, at, body):
                        changeable.remove(name)
                        yield at.on(statement), name, trace


def _assignments(body: list[ast.stmt], names: set[str]) -> list[tuple[str, ast.stmt]]:
    found: list[tuple[str, ast.stmt]] = [
        (target.id, statement)
        for statement in statements_in(body)
        if isinstance(statement, (ast.Assign, ast.AugAssign))
        for target in targets_of(statement)
        if isinstance(target, ast.Name) and target.id in names
    ]
    return sorted(found, key=lambda each: each[1].lineno)


def _as_seen_from(at: Site, home: list[Invocation]) -> Site | None:
    """The call, in the body of `home` or else of the module, that leads to a site."""
    route = at.route
    found = next((each for each in route if each.invocations[:1] == home), None)
    return found if found and (home or not found.entry.function) else None


def _repeats_with(statement: ast.stmt, trace: Trace, at: Site) -> bool:
    return any(
        not trace.made.inside(loop)
        and not runs_once(trace.at, loop)
        and isinstance(loop.at.node, (ast.For, ast.While))
        and statement in statements_in(loop.at.node.body)
        and (statement not in loop.at.node.body or not _is_constant(statement))
        for loop in at.loops
    )


def _is_constant(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant)


def _is_called_again(statement: ast.stmt, trace: Trace, at: Site, calls: list[tuple[Trace, Site]]) -> bool:
    """A second stage of training. Two lone calls are mostly a demonstration, or have other shapes."""
    return at.line < statement.lineno and any(
        other.made is trace.made
        and later.line > statement.lineno
        and trace.at.loops
        and other.at.loops
        and compatible(at.guards, later.guards)
        for other, later in calls
    )


def _may_retrace(name: str, at: Site, body: list[ast.stmt]) -> bool:
    """An argument that is made from the variable may have another shape each time."""
    names = {name}
    for statement in statements_in(body):
        if isinstance(statement, ast.Assign) and isinstance(statement.value, (ast.Call, ast.Subscript)):
            if mentions(statement.value, name):
                names.update(each.id for each in targets_of(statement) if isinstance(each, ast.Name))
    given = [*at.node.args, *at.node.keywords] if isinstance(at.node, ast.Call) else []
    return any(mentions(each, *names) for each in given)
