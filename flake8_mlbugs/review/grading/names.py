"""An outline that also knows when a name of the file's own may still be the built-in."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from flake8_mlbugs.review.grading.dead_code import DeadCode
from flake8_mlbugs.review.grading.shadowing import Shadowing
from flake8_mlbugs.review.outline import BUILTINS, Outline
from flake8_mlbugs.source.syntax import last_name

_SURELY = "builtins."
_PERHAPS = "builtins?."
"""Starts the meaning of a name that is the file's own on some paths, and the built-in on the others."""
_BUILTIN = re.compile(r"(?:^|\.)(?:builtins|__builtins__)(?P<perhaps>\?)?\.(?P<name>\w+)$")
"""Also by way of a module that has imported `builtins`."""
_TAKE_A_FUNCTION = frozenset({"map", "filter", "reduce", "partial", "starmap", "apply", "vectorize"})


class Names(Outline):
    """With `outer`, this is a snippet that runs in that file's namespace."""

    def __init__(self, tree: ast.Module, outer: Names | None = None) -> None:
        super().__init__(tree)
        self._outer = outer
        self._shadowing: Shadowing | None = None
        self.dead = DeadCode(tree, self)
        self._shadowing = Shadowing(tree, self.dead)
        self._resolved.clear()  # they were resolved without it

    def builtin_uses(self) -> Iterator[tuple[str, ast.AST]]:
        """Where it may be either, `max(x)` counts, and `print(max)` is taken for the variable."""
        called = {each for call in self.calls for each in _functions_run_by(call)}
        used = set()
        for node in (*self.reads, *self.calls):
            for found in filter(None, map(_BUILTIN.search, self.meanings(node))):
                if not found["perhaps"] or node in called:
                    used.add(found["name"])
                    yield found["name"], node
        for each in self.imports():  # another module may take it from here
            if (lent := _BUILTIN.search(each.name)) and lent["name"] not in used:
                yield lent["name"], each.node

    def _of_name(self, node: ast.Name) -> tuple[str, ...]:
        meanings = super()._of_name(node)
        scope = self._scope_binding(node) if node.id in BUILTINS else None
        if not (scope and self._shadowing and isinstance(scope.node, ast.Module | ast.ClassDef)):
            return meanings
        return meanings if self._shadowing.is_sure(node) else (*meanings, self._fallback(node.id))

    def _fallback(self, name: str) -> str:
        is_bound = self._shadowing and name in self._shadowing.ever_bound and name != "__import__"
        return (_PERHAPS if is_bound else _SURELY) + name

    def _of_unbound(self, name: str) -> tuple[str, ...]:
        return self._outer._at_end(name) if self._outer else super()._of_unbound(name)

    def _at_end(self, name: str) -> tuple[str, ...]:
        if name not in self._module.bindings:
            return self._of_unbound(name)
        meanings = self._of_binding(self._module, name)
        is_hidden = name not in BUILTINS or (self._shadowing and name in self._shadowing.at_end)
        return meanings if is_hidden else (*meanings, self._fallback(name))


def _functions_run_by(call: ast.Call) -> Iterator[ast.AST]:
    callee = call.func
    yield from ast.walk(callee) if not isinstance(callee, ast.Attribute | ast.Call) else (callee,)
    if isinstance(callee, ast.Attribute) and callee.attr == "__call__":
        yield callee.value
    if last_name(callee) in _TAKE_A_FUNCTION:
        yield from call.args[:1]
    yield from (each.value for each in call.keywords if each.arg in ("key", "func", "target"))
