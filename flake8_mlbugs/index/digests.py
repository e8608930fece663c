"""What a function, class or statement reads, writes and calls."""

from __future__ import annotations

import ast

from flake8_mlbugs.source.bindings import statements_in
from flake8_mlbugs.source.modules import SourceModule

_NO_NAMES = frozenset({ast.Constant, ast.Pass, ast.Break, ast.Continue, type(None), str, int})
_NO_SYNTAX = frozenset({"ctx", "op", "ops", "type_comment", "kind", "conversion", "simple", "is_async"})
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_fields: dict[type, tuple[str, ...]] = {}


class Digest:
    """The names in a piece of syntax, those of the functions nested in it included."""

    __slots__ = ("attributes", "calls", "calls_a_local", "imports", "names", "outer", "stores", "writes")

    def __init__(self) -> None:
        self.names: set[str] = set()
        """The variables that it reads and does not bind."""
        self.attributes: set[str] = set()
        self.calls: set[str] = set()
        """The last name of each callee: `step`, for `optimizer.step()`."""
        self.calls_a_local = False
        """Whether it calls one of its own values, or a method of one."""
        self.writes: set[str] = set()
        """The attributes that it assigns."""
        self.stores = False
        """Whether it assigns an attribute, an item or an outer variable."""
        self.outer: set[str] = set()
        """The names that it declares `global` or `nonlocal`."""
        self.imports: list[ast.Import | ast.ImportFrom] = []


def digest_of(module: SourceModule, node: ast.AST) -> Digest:
    return module.memo(_digest, node)


def _digest(root: ast.AST) -> Digest:
    digest = Digest()
    names, attributes = digest.names, digest.attributes
    bound: set[str] = set()
    callees = []
    queue = [root]
    for node in queue:
        if type(node) is ast.Name:
            (names if type(node.ctx) is ast.Load else bound).add(node.id)
        elif type(node) is ast.Attribute:
            attributes.add(node.attr)
            queue.append(node.value)
            if type(node.ctx) is not ast.Load:
                digest.writes.add(node.attr)
        elif type(node) is ast.Call:
            callees.append(node.func)
            queue.append(node.func)
            queue += node.args
            for keyword in node.keywords:
                queue.append(keyword.value)
        elif type(node) is ast.Assign:
            queue += node.targets
            queue.append(node.value)
        elif (kind := type(node)) not in _NO_NAMES:
            if type(node) is ast.Subscript:
                digest.stores |= type(node.ctx) is not ast.Load
            elif type(node) is ast.arg:
                bound.add(node.arg)
            elif type(node) is ast.Global or type(node) is ast.Nonlocal:
                digest.outer.update(node.names)
            elif type(node) is ast.Import or type(node) is ast.ImportFrom:
                digest.imports.append(node)
                continue
            if kind not in _fields:
                _fields[kind] = tuple(name for name in getattr(kind, "_fields", ()) if name not in _NO_SYNTAX)
            for field in _fields[kind]:
                child = getattr(node, field)
                if type(child) is list:
                    queue += child
                else:
                    queue.append(child)
    if isinstance(root, _FUNCTIONS):
        names -= bound
        names |= digest.outer
    digest.stores |= bool(digest.writes or digest.outer)
    for callee in callees:
        digest.calls.add(getattr(callee, "attr", None) or getattr(callee, "id", ""))
        while type(callee) is ast.Attribute:
            callee = callee.value
        if type(callee) is not ast.Constant and getattr(callee, "id", None) not in names:
            digest.calls_a_local = True
    return digest


def yields_in(function: ast.AST) -> int:
    """How many `yield`s a function has as statements, or as the value of one."""
    body = getattr(function, "body", None)
    statements = statements_in(body) if isinstance(body, list) else ()
    return sum(type(getattr(each, "value", None)) in (ast.Yield, ast.YieldFrom) for each in statements)


def outer_names(tree: ast.Module) -> list[str]:
    """The names that any function of a module declares `global` or `nonlocal`."""
    names: list[str] = []
    blocks = [tree.body]
    for block in blocks:
        for node in statements_in(block):
            if isinstance(node, (ast.Global, ast.Nonlocal)):
                names += node.names
            elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                blocks.append(node.body)
    return names
