"""The folders that a module adds to `sys.path`, where its text alone tells which."""

from __future__ import annotations

import ast
import os
import re
from typing import NamedTuple

from flake8_mlbugs.source.bindings import statements_in, targets_of
from flake8_mlbugs.source.modules import SourceModule

_MAY_ADD = re.compile(r"sys\.path\b|addsitedir|from sys import|import sys as")
_MAX_PATH_CHARS = 4096
_SAME_PATH = frozenset(
    {"abspath", "realpath", "normpath", "fspath", "str", "resolve", "absolute", "as_posix"}
)
_JOINS = frozenset({"join", "joinpath", "Path", "PurePath", "PosixPath"})


class Additions(NamedTuple):
    """In the order of the search. A relative path starts at a working directory that is not known."""

    in_front: tuple[str, ...] = ()
    behind: tuple[str, ...] = ()


def path_additions(module: SourceModule) -> Additions:
    if "sys" not in module.source and "addsitedir" not in module.source:
        return Additions()
    if not _MAY_ADD.search(module.source) or module.tree is None:
        return Additions()
    reader = _Reader(module.path)
    reader.run(module.tree.body)
    return Additions(tuple(reader.in_front), tuple(reader.behind))


class _Reader:
    """Follows the module's statements from top to bottom, and knows only of paths."""

    def __init__(self, path: str) -> None:
        self.in_front: list[str] = []
        self.behind: list[str] = []
        self._values: dict[str, str | None] = {"__file__": path}
        self._spellings = {"sys.path"}
        self._functions: dict[str, ast.FunctionDef] = {}

    def run(self, block: list[ast.stmt]) -> None:
        for node in sorted(statements_in(block), key=lambda each: getattr(each, "lineno", 0)):
            self._run_statement(node)

    def _run_statement(self, node: ast.AST) -> None:
        match node:
            case ast.Import(names):
                self._spellings.update(f"{one.asname}.path" for one in names if one.name == "sys")
            case ast.ImportFrom("sys", names):
                self._spellings.update(one.asname or one.name for one in names if one.name == "path")
            case ast.FunctionDef(name):
                self._functions[name] = node
            case ast.Expr(ast.Call(ast.Attribute(owner, method), [*_, last])) if self._is_sys_path(owner):
                self._call_method(method, last)
            case ast.Expr(ast.Call(ast.Attribute(_, "addsitedir") | ast.Name("addsitedir"), [folder, *_])):
                self.behind += self._paths([folder])
            case ast.Expr(ast.Call(ast.Name(name), args)) if name in self._functions:
                self._call_helper(self._functions.pop(name), args)
            case ast.AugAssign(target, ast.Add(), ast.List(items)) if self._is_sys_path(target):
                self.behind += self._paths(items)
            case ast.Assign([ast.Subscript(target)], ast.List(items)) if self._is_sys_path(target):
                self.in_front[:0] = self._paths(items)
            case ast.Assign([target], ast.BinOp(left, ast.Add(), right)) if self._is_sys_path(target):
                self.in_front[:0] = self._paths(getattr(left, "elts", []))
                self.behind += self._paths(getattr(right, "elts", []))
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                self._values[name] = self._path(value)
            case _:
                self._values.update((one.id, None) for one in targets_of(node) if isinstance(one, ast.Name))

    def _call_method(self, method: str, argument: ast.expr) -> None:
        if method == "insert":
            self.in_front[:0] = self._paths([argument])
        elif method == "append":
            self.behind += self._paths([argument])
        elif method == "extend":
            self.behind += self._paths(getattr(argument, "elts", []))

    def _call_helper(self, function: ast.FunctionDef, args: list[ast.expr]) -> None:
        """`add_path(lib)`. A helper's own calls are not followed, so the work stays bounded."""
        values, functions = self._values, self._functions
        given = dict(zip((one.arg for one in function.args.args), map(self._path, args), strict=False))
        self._values = values | {one.arg: given.get(one.arg) for one in function.args.args}
        self._functions = {}
        self.run(function.body)
        self._values, self._functions = values, functions | {function.name: function}

    def _is_sys_path(self, node: ast.expr) -> bool:
        match node:
            case ast.Attribute(ast.Name(owner) | ast.Attribute(_, owner), "path"):
                return f"{owner}.path" in self._spellings
        return isinstance(node, ast.Name) and node.id in self._spellings

    def _paths(self, nodes: list[ast.expr]) -> list[str]:
        return [os.path.normpath(path) for path in map(self._path, nodes) if path is not None]

    def _path(self, node: ast.expr) -> str | None:
        path = self._evaluate(node)
        return path if path is not None and len(path) < _MAX_PATH_CHARS else None

    def _evaluate(self, node: ast.expr) -> str | None:
        match node:
            case ast.Constant(str(text)):
                return text.replace("\\", "/")
            case ast.Name(name):
                return self._values.get(name)
            case ast.Attribute(_, "pardir"):
                return os.pardir
            case ast.Attribute(_, "sep"):
                return os.sep
            case ast.Attribute(inner, "parent") | ast.Call(
                ast.Attribute(_, "dirname") | ast.Name("dirname"), [inner]
            ):
                return _above(self._path(inner), 1)
            case ast.Subscript(ast.Attribute(inner, "parents"), ast.Constant(int(index))):
                return _above(self._path(inner), index + 1)
            case ast.Subscript(
                ast.Call(ast.Attribute(ast.Attribute(_, "path"), "split"), [inner]), ast.Constant(0)
            ):
                return _above(self._path(inner), 1)
            case ast.Subscript(owner, ast.Constant(0)) if self._is_sys_path(owner):
                return self.in_front[0] if self.in_front else _above(self._values["__file__"], 1)
            case ast.BinOp(left, ast.Div(), right):
                return self._joined([left, right])
            case ast.BinOp(left, ast.Add(), right):
                return self._concatenated([left, right])
            case ast.JoinedStr(parts):
                return self._concatenated(
                    [one.value if isinstance(one, ast.FormattedValue) else one for one in parts]
                )
            case ast.Call(ast.Attribute(_, name) | ast.Name(name) as called, args):
                return self._result(name, called, args)
        return None

    def _result(self, name: str, called: ast.expr, args: list[ast.expr]) -> str | None:
        if name in ("getcwd", "cwd"):
            return os.curdir
        if isinstance(called, ast.Attribute) and (name == "joinpath" or (name in _SAME_PATH and not args)):
            args = [called.value, *args]
        return self._joined(args) if name in _JOINS or name in _SAME_PATH else None

    def _joined(self, nodes: list[ast.expr]) -> str | None:
        parts = self._all_known(nodes)
        return None if parts is None else os.path.normpath(os.path.join(os.curdir, *parts))

    def _concatenated(self, nodes: list[ast.expr]) -> str | None:
        parts = self._all_known(nodes)
        return None if parts is None else "".join(parts)

    def _all_known(self, nodes: list[ast.expr]) -> list[str] | None:
        parts = [path for path in map(self._path, nodes) if path is not None]
        return parts if len(parts) == len(nodes) else None


def _above(path: str | None, levels: int) -> str | None:
    if path is None or levels > _MAX_PATH_CHARS:
        return None
    return os.path.normpath(os.path.join(path, *[os.pardir] * levels))
