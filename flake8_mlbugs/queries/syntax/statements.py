"""What a module's text says about a name at one place: who binds it, and whether it may be assigned there."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.source.modules import SourceModule

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.Module, ast.ClassDef, *_FUNCTIONS, *_COMPREHENSIONS)


class _Index(NamedTuple):
    bindings: dict[tuple[ast.AST, str], list[ast.AST]]
    """By scope and name: the targets, parameters, imports, definitions and declarations."""
    reads: dict[str, list[ast.Name]]
    attributes: dict[str, list[ast.Attribute]]


def _indexed(tree: ast.Module) -> _Index:
    index = _Index({}, {}, {})
    queue: list[tuple[ast.AST, ast.AST]] = [(tree, tree)]
    for node, scope in queue:
        for name in _names_bound(node):
            index.bindings.setdefault((scope, name), []).append(node)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            index.reads.setdefault(node.id, []).append(node)
        elif isinstance(node, ast.Attribute):
            index.attributes.setdefault(node.attr, []).append(node)
        for child in ast.iter_child_nodes(node):
            queue.append((child, node if isinstance(node, _SCOPES) else scope))
    return index


def _names_bound(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
            return [name]
        case ast.alias():
            return [node.asname or node.name.partition(".")[0]]
        case ast.Global(names=names) | ast.Nonlocal(names=names):
            return names
    defined = getattr(node, "name", None)
    return [defined] if isinstance(defined, str) else []


def _index(module: SourceModule) -> _Index:
    assert module.tree
    return module.memo(_indexed, module.tree)


def _parents(module: SourceModule) -> dict[ast.AST, ast.AST]:
    assert module.tree
    return module.memo(_parents_in, module.tree)


def _parents_in(tree: ast.Module) -> dict[ast.AST, ast.AST]:
    parents: dict[ast.AST, ast.AST] = {}
    queue: list[ast.AST] = [tree]
    for node in queue:
        if type(node) not in (ast.Name, ast.Constant):
            for field in node._fields:
                held = getattr(node, field, None)
                for child in held if type(held) is list else (held,):
                    if isinstance(child, ast.AST):
                        parents[child] = node
                        queue.append(child)
    return parents


def enclosing(module: SourceModule, node: ast.AST) -> Iterator[ast.AST]:
    """The nodes around one, innermost first."""
    parents = _parents(module)
    while node in parents:
        yield (node := parents[node])


def parent_of(module: SourceModule, node: ast.AST) -> ast.AST | None:
    return _parents(module).get(node)


def attributes_named(module: SourceModule, name: str) -> list[ast.Attribute]:
    """Every `something.name`, read or assigned, whether or not a run reaches it."""
    return _index(module).attributes.get(name, [])


def reads_of(module: SourceModule, name: str) -> list[ast.Name]:
    return _index(module).reads.get(name, [])


def dotted(node: ast.AST | None) -> str:
    """`a.b.c` for a name and its attributes; empty for any other expression."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _scopes(at: Site) -> list[ast.AST]:
    """Those whose names the site sees, innermost first. A class's names are hidden from its methods."""
    scopes: list[ast.AST] = [each for each in enclosing(at.module, at.node) if isinstance(each, _SCOPES)]
    return scopes[:1] + [each for each in scopes[1:] if not isinstance(each, ast.ClassDef)]


def bindings_of(at: Site, name: str) -> list[ast.AST]:
    """All that binds the variable which this name means at the site. A builtin has nothing."""
    bindings = _index(at.module).bindings
    return next((bindings[scope, name] for scope in _scopes(at) if (scope, name) in bindings), [])


def imported_as(at: Site, spelling: str) -> str:
    """The full name behind `F.softmax`, if only imports that agree, and have run by then, bind `F`."""
    root, dot, rest = spelling.partition(".")
    meanings, has_run, scope = set(), False, _scopes(at)[0]
    for each in bindings_of(at, root):
        if not isinstance(each, ast.alias):
            return ""
        statement, holder, *_ = enclosing(at.module, each)
        if isinstance(statement, ast.ImportFrom):
            meanings.add(f"{'.' * statement.level}{statement.module}.{each.name}")
        else:
            meanings.add(each.name if each.asname else root)
        has_run |= each.lineno < at.line or (isinstance(holder, ast.Module) and holder is not scope)
    return f"{meanings.pop()}{dot}{rest}" if has_run and len(meanings) == 1 else ""


def spelling_of(at: Site, name: str) -> str:
    """How the site can write a function such as `copy.deepcopy`; empty if it is not imported."""
    return next((each for each in (name, name.rpartition(".")[2]) if imported_as(at, each) == name), "")


def may_assign(at: Site, name: str) -> bool:
    """Whether `name = ...` at the site would set the variable that it reads, and not make a new local one."""
    scope = _scopes(at)[0]
    return isinstance(scope, ast.Module) or (scope, name) in _index(at.module).bindings


def is_seen_later(at: Site, name: str) -> bool:
    """Whether a value that the site assigns to a variable would be read. Its caller's would not change."""
    scope, end = _scopes(at)[0], getattr(at.node, "end_lineno", at.line)
    if isinstance(scope, ast.Module):
        return True
    if any(isinstance(each, (ast.Global, ast.Nonlocal)) for each in bindings_of(at, name)):
        return True
    last = getattr(scope, "end_lineno", end)
    return any(end < each.lineno <= last for each in reads_of(at.module, name))


def is_bound_within(at: Site, spelling: str, first_line: int, last_line: int) -> bool:
    """Whether these lines assign a variable, or some part of a name such as `self.model`."""
    root, *parts = spelling.split(".")
    stores = [each for part in parts for each in attributes_named(at.module, part)]
    targets = [*bindings_of(at, root), *(each for each in stores if not isinstance(each.ctx, ast.Load))]
    return any(first_line <= getattr(each, "lineno", 0) <= last_line for each in targets)


def statement_seeing(at: Site, name: str) -> Site | None:
    """The statement around a site, comprehensions included, if a variable means the same there."""
    around = next(each for each in enclosing(at.module, at.node) if isinstance(each, (ast.stmt, ast.Lambda)))
    is_same = isinstance(around, ast.stmt) and bindings_of(at.on(around), name) == bindings_of(at, name)
    return at.on(around) if is_same else None


def statement_run_with(at: Site) -> ast.stmt | None:
    """The statement around a site, if the site runs once whenever that does, and sees the same names."""
    for node in (at.node, *enclosing(at.module, at.node)):
        if isinstance(node, ast.stmt):
            return node
        if isinstance(node, (*_SCOPES, ast.IfExp, ast.BoolOp)):
            break
    return None
