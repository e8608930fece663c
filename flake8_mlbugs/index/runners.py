"""The loops in other modules that call a method on an object whose class they do not name."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flake8_mlbugs.source.bindings import statements_in, targets_of
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import nodes_in
from flake8_mlbugs.source.testcases import tests_of

_LOOPS = (ast.For, ast.While)
_ALWAYS_KEPT = (ast.Import, ast.ImportFrom, ast.FunctionDef)


class Runner(NamedTuple):
    module: SourceModule
    function: ast.FunctionDef
    """The loop, after those statements before it that use the object. Every variable is a parameter."""
    owner: ast.ClassDef | None
    receiver: tuple[str, ...]
    """What the loop calls the object: a variable, or `self` and an attribute."""
    call: ast.Call
    uses: frozenset[str]
    """The attributes of the object that the loop, or its class, asks for."""


def runners_of(project: Project, method: str) -> Iterator[Runner]:
    is_called = re.compile(rf"\.\s*{re.escape(method)}\s*\(")
    for module in project.modules_holding(method):
        if is_called.search(module.source):
            yield from _in_module(module, method)


def _in_module(module: SourceModule, method: str) -> Iterator[Runner]:
    scopes = _scopes_of(module)
    for scope, owner in scopes:
        for call in module.memo(_method_calls, scope).get(method, ()):
            receiver = _path_of(getattr(call.func, "value", call))
            is_own = bool(owner) and len(receiver) == 2 and receiver[0] == "self"
            if not is_own and (len(receiver) != 1 or receiver == ("self",)):
                continue
            ways = [(scope, call)]
            if is_own and isinstance(scope, ast.FunctionDef):
                # The loop may be in another method, which calls this one.
                siblings = (each for each, cls in scopes if cls is owner and each is not scope)
                for each in siblings:
                    ways += [(each, outer) for outer in module.memo(_method_calls, each).get(scope.name, ())]
            for holder, inner in ways:
                if body := _up_to_the_loop(holder.body, inner, receiver):
                    function = _as_function(holder, body)
                    uses = _attributes_of(receiver, owner if owner and is_own else function)
                    yield Runner(module, function, owner, receiver, call, uses)
                    break


def _scopes_of(module: SourceModule) -> list[tuple[ast.FunctionDef | ast.Module, ast.ClassDef | None]]:
    if module.tree is None:
        return []
    tests = tests_of(module).definitions
    scopes: list[tuple[ast.FunctionDef | ast.Module, ast.ClassDef | None]] = [(module.tree, None)]
    for top in (each for each in module.tree.body if each not in tests):
        if isinstance(top, ast.ClassDef):
            scopes += [(each, top) for each in top.body if isinstance(each, ast.FunctionDef)]
        elif isinstance(top, ast.FunctionDef):
            scopes.append((top, None))
    return scopes


def _attributes_of(receiver: tuple[str, ...], code: ast.AST) -> frozenset[str]:
    read = (each for each in nodes_in([code]) if isinstance(each, ast.Attribute))
    return frozenset(each.attr for each in read if _path_of(each.value) == receiver)


def _method_calls(scope: ast.FunctionDef | ast.Module) -> dict[str, list[ast.Call]]:
    calls: dict[str, list[ast.Call]] = {}
    for statement in scope.body:
        for node in () if isinstance(statement, (ast.FunctionDef, ast.ClassDef)) else nodes_in([statement]):
            if type(node) is ast.Call and type(node.func) is ast.Attribute:
                calls.setdefault(node.func.attr, []).append(node)
    return calls


def _path_of(node: ast.AST) -> tuple[str, ...]:
    if isinstance(node, ast.Attribute):
        return (*owner, node.attr) if (owner := _path_of(node.value)) else ()
    return (node.id,) if isinstance(node, ast.Name) else ()


def _holds(statement: ast.AST, call: ast.Call) -> bool:
    return any(each is call for each in nodes_in([statement]))


def _binds(statement: ast.stmt, receiver: tuple[str, ...]) -> bool:
    return any(
        _path_of(target) == receiver for each in statements_in([statement]) for target in targets_of(each)
    )


def _up_to_the_loop(block: Sequence[ast.stmt], call: ast.Call, receiver: tuple[str, ...]) -> list[ast.stmt]:
    """Ends with the outermost loop round the call that keeps to one object. Empty if there is none."""
    kept: list[ast.stmt] = []
    for statement in block:
        if not _holds(statement, call):
            uses_it = any(_path_of(each) == receiver for each in nodes_in([statement]))
            if isinstance(statement, _ALWAYS_KEPT) or (uses_it and not _binds(statement, receiver)):
                kept.append(statement)
        elif isinstance(statement, _LOOPS) and not _binds(statement, receiver):
            return [*kept, statement]
        else:
            blocks = (getattr(statement, field, []) for field in ("body", "orelse"))
            inner = next(filter(None, (_up_to_the_loop(each, call, receiver) for each in blocks)), None)
            return [*kept, *inner] if inner else []
    return []


def _as_function(scope: ast.FunctionDef | ast.Module, body: list[ast.stmt]) -> ast.FunctionDef:
    written = [target for each in statements_in(scope.body) for target in targets_of(each)]
    names = [each.id for each in written if isinstance(each, ast.Name)]
    if isinstance(scope, ast.FunctionDef):
        function = copy.copy(scope)
        names[:0] = [each.arg for each in ast.walk(scope.args) if isinstance(each, ast.arg)]
    else:
        function = ast.parse("def main(): pass").body[0]  # type: ignore[assignment]
        ast.copy_location(function, body[-1])
    parameters = [ast.copy_location(ast.arg(each), function) for each in dict.fromkeys(names)]
    function.args = ast.arguments([], parameters, None, [], [], None, [])
    function.body, function.decorator_list = body, []
    return function
