"""The statements with which a project's modules enter their classes and functions in a registry."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

from flake8_mlbugs.index.digests import digest_of
from flake8_mlbugs.source.bindings import names_bound_by
from flake8_mlbugs.source.imports import Project
from flake8_mlbugs.source.modules import SourceModule

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_HOLDERS = (ast.Assign, ast.AnnAssign, ast.ClassDef)
_LINE_START = re.compile(r"\n@?([\w.]+)( *[=:,])?")


class Registration(NamedTuple):
    module: SourceModule
    statement: ast.stmt
    """What to run. A decorator is written as a call on the name that it decorates."""
    keys: frozenset[str]
    """The names and texts in it, one of which is usually the key."""
    decorated: str | None


def ways_into(module: SourceModule, line: int) -> list[str]:
    """The names that lead to a table made on this line: its own, and those of what is built on it."""
    body = module.tree.body if module.tree else []
    top = next((each for each in body if each.lineno <= line <= (each.end_lineno or 0)), None)
    names = names_bound_by(top) if isinstance(top, _HOLDERS) else []
    for each in body if names else ():
        if isinstance(each, (*_HOLDERS, ast.FunctionDef)):
            if not digest_of(module, each).names.isdisjoint(names):
                names += names_bound_by(each)
    return list(dict.fromkeys(names))


def registrations(
    project: Project, ways: Collection[str], keys: Collection[str] = ()
) -> Iterator[Registration]:
    """Those that go through one of the names `ways`. With `keys`, those that may have one of them."""
    wanted = {_plain(each) for each in keys}
    for module in dict.fromkeys([project.checked, *chain(*map(project.modules_holding, ways))]):
        # The text only spares most modules the parser.
        if module.memo(_names_that_begin_lines, module).isdisjoint(ways):
            continue
        if wanted and not any(map(_plain(module.source).__contains__, wanted)):
            continue
        own = [each for names, each in module.memo(_registrations, module) if set(names) & set(ways)]
        if keyed := [each for each in own if each.keys & wanted]:
            yield from keyed
        elif own and (not wanted or any(map(module.memo(_plain_code, module).__contains__, wanted))):
            yield from own


def _names_that_begin_lines(module: SourceModule) -> set[str]:
    """The parts of each dotted name at the start of a line, less one that is being assigned."""
    starts = _LINE_START.findall(f"\n{module.source}")
    return {name for dotted, is_target in starts for name in dotted.split(".")[: -1 if is_target else None]}


def _plain(text: str) -> str:
    """A key is often its class's name in another case."""
    return text.lower().replace("_", "").replace("-", "")


def _plain_code(module: SourceModule) -> str:
    """Its names and texts, with no comment or docstring."""
    nodes = list(ast.walk(module.tree)) if module.tree else []
    prose = {node.value for node in nodes if isinstance(node, ast.Expr)}
    fields = (field for node in nodes if node not in prose for _, field in ast.iter_fields(node))
    return _plain("\n".join(each for each in fields if isinstance(each, str)))


def _registrations(module: SourceModule) -> list[tuple[list[str], Registration]]:
    return [
        (_names_in(through), Registration(module, statement, _keys_in(statement), getattr(top, "name", None)))
        for top in (module.tree.body if module.tree else ())
        for through, statement in _enterings(top)
    ]


def _enterings(top: ast.stmt) -> Iterator[tuple[ast.expr, ast.stmt]]:
    if isinstance(top, _DEFINITIONS):
        for decorator in top.decorator_list:
            applied = ast.Expr(ast.Call(decorator, [ast.Name(top.name, ast.Load())], []))
            yield decorator, ast.fix_missing_locations(ast.copy_location(applied, decorator))
    elif isinstance(top, ast.Expr) and isinstance(call := top.value, ast.Call):
        given = (*call.args, *(each.value for each in call.keywords))
        if any(isinstance(each, (ast.Name, ast.Attribute, ast.Dict)) for each in given):
            yield call, top
    elif isinstance(top, ast.Assign) and isinstance(top.targets[0], ast.Subscript):
        yield top.targets[0].value, top


def _names_in(node: ast.expr) -> list[str]:
    """`a`, `b` and `c`, for `a.b.c(x)(y)`."""
    names = []
    while isinstance(node, (ast.Call, ast.Attribute)):
        if isinstance(node, ast.Attribute):
            names.append(node.attr)
        node = node.func if isinstance(node, ast.Call) else node.value
    return [*names, node.id] if isinstance(node, ast.Name) else names


def _keys_in(statement: ast.stmt) -> frozenset[str]:
    spelled = (getattr(each, "id", None) or getattr(each, "value", None) for each in ast.walk(statement))
    return frozenset(_plain(each) for each in spelled if isinstance(each, str))
