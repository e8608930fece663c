"""Errors that the program expects: a short `try` that catches them, or `with raises(...)`."""

from __future__ import annotations

import ast
from collections.abc import Collection

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.source.syntax import called_name, nodes_in

_ANY_ERROR = frozenset({"Exception", "BaseException"})
_EXPECTING = frozenset({"raises", "assertRaises", "assertRaisesRegex", "assert_raises", "suppress"})
_EXITS = frozenset({"exit", "_exit", "quit"})
_PROBE_STATEMENTS = 3
"""A longer block does work that the error throws away, caught or not."""


def is_caught(at: Site, errors: Collection[str]) -> bool:
    """Whether the program expects the site to raise one of these classes, and goes on without loss.

    A handler round a whole run, or one that skips the batch, only hides the error.
    """
    for site in at.route:
        for rows, caught in site.module.memo(_probes, site.scope_node):
            if site.line in rows and not caught.isdisjoint({*errors, *_ANY_ERROR}):
                return True
        function = site.running_function
        if function and function.name not in ("forward", "__call__"):
            if site.module.memo(_has_loop, function.node):
                return False
    return False


def is_fallback(at: Site, error: str) -> bool:
    """Whether the site runs only after a first attempt has raised this class of error."""
    return any(
        site.line in rows and error in caught
        for site in at.route
        for rows, caught in site.module.memo(_handlers, site.scope_node)
    )


def _handlers(scope: ast.AST | None) -> list[tuple[range, set[str]]]:
    return [
        (
            range(node.lineno, (node.end_lineno or 0) + 1),
            {getattr(each, "id", "") for each in nodes_in([node.type])},
        )
        for node in nodes_in([scope] if scope else ())
        if isinstance(node, ast.ExceptHandler) and node.type
    ]


def _has_loop(node: ast.AST) -> bool:
    return any(isinstance(each, (ast.For, ast.While)) for each in nodes_in([node]))


def _probes(scope: ast.AST | None) -> list[tuple[range, frozenset[str]]]:
    """The lines of each short block whose errors are caught, and the names of their classes."""
    found = []
    for node in nodes_in([scope] if scope else ()):
        if isinstance(node, ast.Try):
            classes = [each.type for each in node.handlers if _goes_on(each)]
        elif isinstance(node, ast.With):
            managers = [each.context_expr for each in node.items]
            classes = [each for each in managers if called_name(each) in _EXPECTING]
        else:
            continue
        if len(node.body) <= _PROBE_STATEMENTS and not any(map(_has_loop, node.body)):
            parts = nodes_in([each or ast.Name("BaseException") for each in classes])
            names = frozenset(getattr(each, "id", "") or getattr(each, "attr", "") for each in parts)
            found.append((range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1), names))
    return found


def _goes_on(handler: ast.ExceptHandler) -> bool:
    return not any(
        isinstance(each, (ast.Raise, ast.Continue)) or called_name(each) in _EXITS
        for each in nodes_in(handler.body)
    )
