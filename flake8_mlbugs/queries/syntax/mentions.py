"""The statement and the blocks that are written round a site."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.source.bindings import statements_in, targets_of
from flake8_mlbugs.source.syntax import nodes_in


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


def names_in(at: Site) -> list[str]:
    """The variables and attributes that are spelled in a site's expression."""
    nodes = [each for each in ast.walk(at.node) if isinstance(each, (ast.Name, ast.Attribute))]
    return [each.id if isinstance(each, ast.Name) else each.attr for each in nodes]
