"""Local variables that are assigned a result which nothing reads."""

from __future__ import annotations

import ast

from flake8_mlbugs.domain import ops
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.syntax import assigned_in, nodes_in, own_line_statement
from flake8_mlbugs.queries.values import Attribute, Call, original

_LOOPS = (ast.For, ast.While)
_CLOSURES = (ast.FunctionDef, ast.Lambda, ast.GeneratorExp)


def is_unread(at: Site, statement: ast.Assign, name: str) -> bool:
    """Whether the function never looks at `name` after the statement. A module's names may be imported."""
    return bool(at.invocations) and _is_unread_in(at.invocations[0].function.node, statement, name)


def is_leftover(call: Call) -> bool:
    """Whether the whole result goes to one variable, which its function or file never looks at again."""
    statement, scope = own_line_statement(call), call.scope_node
    if not (scope and isinstance(statement, ast.Assign) and statement.value is call.node):
        return False
    return all(
        isinstance(each, ast.Name) and _is_unread_in(scope, statement, each.id) for each in statement.targets
    )


def _is_unread_in(function: ast.AST, statement: ast.Assign, name: str) -> bool:
    if _is_read_below(function, name, statement):
        return False
    for node in nodes_in([function]):
        if isinstance(node, (ast.Global, ast.Nonlocal)) and name in node.names:
            return False
        if getattr(node, "id", None) in ("locals", "vars"):
            return False
        around = _holds(node, statement)
        if around and (isinstance(node, ast.Try) or _expects_an_error(node)):
            return False
        may_run_later = around if isinstance(node, _LOOPS) else isinstance(node, _CLOSURES)
        if may_run_later and node is not function and _reads(node, name, statement):
            return False
    return True


def stores_what_is_read(at: Call, statement: ast.Assign) -> bool:
    """In `x = x.at[i].set(v)`, whether the function goes on with `v` itself: the store is a mere leftover."""
    stored = at.node.args if isinstance(at.node, ast.Call) and at.op == ops.AT_UPDATE else []
    if len(stored) != 1 or not isinstance(stored[0], ast.Name) or not at.scope_node:
        return False
    is_given = original(at.first) in map(original, at.invocations[0].arguments.values())
    return (
        not is_given
        and not isinstance(at.first, Attribute)
        and _is_read_below(at.scope_node, stored[0].id, statement)
    )


def _is_read_below(function: ast.AST, name: str, statement: ast.stmt) -> bool:
    """Searches outwards from the statement, since the read is mostly on one of the next lines."""
    end = statement.end_lineno or 0
    block: list[ast.AST] = list(getattr(function, "body", ()))
    below: list[ast.AST] = []
    while block:
        below[:0] = [each for each in block if getattr(each, "lineno", 0) >= end and each is not statement]
        holder = next((each for each in block if each is not statement and _holds(each, statement)), None)
        block = list(ast.iter_child_nodes(holder)) if holder else []
    return any(_reads(each, name, statement) for each in below)


def is_overwritten_in_loop(at: Site, statement: ast.Assign, name: str, source: str) -> bool:
    """Whether each iteration makes `name` from the same `source`, and none of them reads it."""
    loop = at.loops[0].at.node if at.loops else None
    if not isinstance(loop, _LOOPS) or statement not in loop.body or name == source:
        return False
    if any(getattr(each, "id", None) == source for each in at.module.memo(assigned_in, loop)):
        return False
    return not any(getattr(node, "id", None) == name for node in _outside(loop, statement)) and not any(
        isinstance(node, (ast.Call, ast.Break)) for node in _outside(loop, statement) if _in_body(node, loop)
    )


def _in_body(node: ast.AST, loop: ast.For | ast.While) -> bool:
    return getattr(node, "lineno", 0) >= loop.body[0].lineno


def _expects_an_error(node: ast.AST) -> bool:
    return isinstance(node, ast.With) and any("raises" in ast.unparse(each).lower() for each in node.items)


def _holds(node: ast.AST, statement: ast.stmt) -> bool:
    if isinstance(node, ast.match_case):
        return node.body[0].lineno <= statement.lineno <= (node.body[-1].end_lineno or 0)
    blocks = ast.stmt | ast.ExceptHandler
    return isinstance(node, blocks) and node.lineno <= statement.lineno <= (node.end_lineno or 0)


def _outside(root: ast.AST, statement: ast.stmt) -> list[ast.AST]:
    own = set(nodes_in([statement]))
    return [node for node in nodes_in([root]) if node not in own]


def _reads(root: ast.AST, name: str, statement: ast.stmt) -> list[ast.Name]:
    nodes = _outside(root, statement)
    augmented = {node.target for node in nodes if isinstance(node, ast.AugAssign)}
    return [
        node
        for node in nodes
        if isinstance(node, ast.Name)
        and node.id == name
        and (not isinstance(node.ctx, ast.Store) or node in augmented)
    ]
