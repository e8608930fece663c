"""What a piece of syntax mentions, for questions that a run cannot answer: it shows one path's reads only."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from flake8_mlbugs.analysis.sites import Site
from flake8_mlbugs.project.bindings import statements_in, targets_of
from flake8_mlbugs.project.modules import SourceModule

_LEAVES = (ast.Name, ast.Constant)
_NO_SYNTAX = (ast.expr_context, ast.operator, ast.cmpop)


def nodes_in(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """As `ast.walk`, several times faster: it leaves out contexts and most operators."""
    queue = list(roots)
    for node in queue:
        yield node
        if type(node) is ast.Attribute:
            queue.append(node.value)
        elif type(node) not in _LEAVES:
            for field in node._fields:
                child = getattr(node, field, None)
                if type(child) is list:
                    queue += [each for each in child if isinstance(each, ast.AST)]
                elif isinstance(child, ast.AST) and not isinstance(child, _NO_SYNTAX):
                    queue.append(child)


def mentions(root: ast.AST, *names: str) -> bool:
    """Whether one of these variables is read or written."""
    return any(type(node) is ast.Name and node.id in names for node in nodes_in((root,)))


def called_name(node: ast.AST) -> str:
    """`step`, for `env.step(action)` and `step(action)`; empty if the node is no such call."""
    func = getattr(node, "func", None)
    name: str = getattr(func, "attr", None) or getattr(func, "id", "")
    return name


def is_read(scope: ast.AST | None, name: str, apart_from: range = range(0)) -> bool:
    """Whether a function or module reads a variable, on a line outside `apart_from`."""
    return any(
        type(node) is ast.Name
        and node.id == name
        and type(node.ctx) is ast.Load
        and node.lineno not in apart_from
        for node in nodes_in((scope,) if scope else ())
    )


def assignment_of(at: Site) -> ast.Assign | None:
    """The statement `target = <the site>`."""
    return at.module.memo(_assignments, at.scope_node).get(at.node)


def _assignments(scope: ast.AST | None) -> dict[ast.AST, ast.Assign]:
    body = getattr(scope, "body", None)
    return {
        each.value: each
        for each in (statements_in(body) if isinstance(body, list) else ())
        if isinstance(each, ast.Assign) and len(each.targets) == 1
    }


def names_given_to(at: Site) -> list[str]:
    """The variables and attributes that the result of the site is assigned to, or unpacked into."""
    statement = assignment_of(at)
    names = (
        getattr(each, "id", "") or getattr(each, "attr", "")
        for each in (targets_of(statement) if statement else ())
    )
    return list(filter(None, names))


def spells(module: SourceModule, *names: str) -> bool:
    """Whether the module's code, comments aside, has one of these names. ".eval(" is a method's call."""
    return any(name in module.source and name in module.memo(_spelled_names, module) for name in names)


def _spelled_names(module: SourceModule) -> set[str]:
    names = set()
    for node in nodes_in([module.tree] if module.tree else ()):
        if type(node) is ast.Call and type(node.func) is ast.Attribute:
            names.add(f".{node.func.attr}(")
        else:
            names.add(getattr(node, "id", "") or getattr(node, "attr", ""))
    return names


def imports(module: SourceModule, name: str) -> bool:
    """Whether some import of the module, in any block, has this name as a part: `nnx`, `tensorflow`."""
    return name in module.source and name in module.memo(_imported_names, module)


def _imported_names(module: SourceModule) -> set[str]:
    names: set[str] = set()
    blocks = [module.tree.body] if module.tree else []
    for block in blocks:
        for node in statements_in(block):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                for dotted in (getattr(node, "module", None) or "", *(each.name for each in node.names)):
                    names.update(dotted.split("."))
            elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                blocks.append(node.body)
    return names


def is_enclosed(at: Site, *kinds: type[ast.If | ast.IfExp | ast.Try]) -> bool:
    """Whether the site's line is within such a construct of its own function, be its test settled or not."""
    spans = at.module.memo(_conditional_spans, at.scope_node)
    return any(kind in kinds and first <= at.line <= last for kind, first, last in spans)


def _conditional_spans(scope: ast.AST | None) -> list[tuple[type, int, int]]:
    spans: list[tuple[type, int, int]] = []
    for node in nodes_in([scope] if scope else ()):
        if isinstance(node, (ast.If, ast.IfExp)):
            spans.append((type(node), node.lineno, node.end_lineno or 0))
        elif isinstance(node, ast.Try) and node.handlers:
            spans.append((ast.Try, node.lineno, node.handlers[-1].end_lineno or 0))
    return spans
