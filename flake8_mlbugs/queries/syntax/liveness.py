"""What a statement does with a result: where it puts it, and whether anything reads that."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.queries.syntax.mentions import assignment_of
from flake8_mlbugs.queries.syntax.statements import bindings_of, dotted, enclosing, parent_of, reads_of
from flake8_mlbugs.source.bindings import assigned_in, targets_of
from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.syntax import called_name, mentions, nodes_in

_LOOPS = (ast.For, ast.While)
_CLOSURES = (ast.FunctionDef, ast.Lambda, ast.GeneratorExp)


def variables_assigned(at: Site) -> list[str]:
    """What the site's result is assigned to or unpacked into. A target that is no plain variable is empty."""
    statement = assignment_of(at)
    return [getattr(each, "id", "") for each in targets_of(statement)] if statement else []


def starts_a_nonlocal(at: Site) -> bool:
    """Whether the site's result is the first value of a variable that a nested function replaces."""
    names, scope = set(variables_assigned(at)), at.scope_node
    return isinstance(scope, ast.FunctionDef) and any(
        isinstance(each, ast.Nonlocal) and each not in scope.body and not names.isdisjoint(each.names)
        for each in ast.walk(scope)
    )


def is_dead_store(at: Site, name: str) -> bool:
    """Whether the site's result goes to a variable that its function or file never looks at again."""
    statement, scope, module = assignment_of(at), at.scope_node, at.module
    if not (name and statement and scope):
        return False
    bindings, around = bindings_of(at, name), list(enclosing(module, statement))
    if any(isinstance(each, (ast.Global, ast.Nonlocal)) for each in bindings) or any(
        map(_is_a_trial, around)
    ):
        return False
    augmented = [each for each in bindings if isinstance(parent_of(module, each), ast.AugAssign)]
    deleted = [each for each in bindings if isinstance(getattr(each, "ctx", None), ast.Del)]
    first, last = getattr(scope, "lineno", 0), getattr(scope, "end_lineno", None)
    for read in (*reads_of(module, name), *reads_of(module, "locals"), *augmented, *deleted):
        line = getattr(read, "lineno", 0)
        if line < first or (last and line > last) or statement in (outer := list(enclosing(module, read))):
            continue
        if _is_assigned_anew(module, bindings, statement, outer):
            continue
        if line >= statement.lineno or any(
            isinstance(each, _LOOPS if each in around else _CLOSURES) for each in outer
        ):
            return False
    return True


def _is_assigned_anew(
    module: SourceModule, bindings: list[ast.AST], since: ast.stmt, outer: list[ast.AST]
) -> bool:
    """Whether a later assignment stands earlier in a block that holds a read. `outer` encloses the read."""
    for binding in bindings:
        assigned = next((each for each in enclosing(module, binding) if isinstance(each, ast.stmt)), None)
        if isinstance(assigned, ast.Assign) and assigned.lineno > since.lineno:
            block = getattr(parent_of(module, assigned), "body", [])
            if assigned in block and any(each in outer for each in block[block.index(assigned) + 1 :]):
                return True
    return False


def _is_a_trial(node: ast.AST) -> bool:
    """A block that may be run only to see whether it raises."""
    managers = node.items if isinstance(node, ast.With) else ()
    return isinstance(node, ast.Try) or any(
        "raises" in called_name(each.context_expr).lower() for each in managers
    )


def keeps_only_the_last(at: Site, name: str, source: str) -> bool:
    """Whether each iteration makes `name` from the same `source` and its item, and none reads it."""
    loop, statement = at.loops[0].at.node if at.loops else None, assignment_of(at)
    if not isinstance(loop, ast.For) or statement not in loop.body or not source.isidentifier():
        return False
    if any(getattr(each, "id", None) == source for each in at.module.memo(assigned_in, loop)):
        return False
    rest = [each for each in loop.body if each is not statement]
    return (
        mentions(at.node, *(getattr(each, "id", "") for each in targets_of(loop)))
        and not any(mentions(each, name) for each in (at.node, *rest))
        and not any(isinstance(each, (ast.Call, ast.Break)) for each in nodes_in(rest))
    )


def only_computes(function: ast.AST) -> bool:
    """Whether a function's body does nothing but assign its own variables and return."""
    body = getattr(function, "body", None)
    return all(
        isinstance(each.value, ast.Constant)
        if isinstance(each, ast.Expr)
        else isinstance(each, (ast.Assign, ast.Return))
        and all(isinstance(target, ast.Name) for target in targets_of(each))
        for each in (body if isinstance(body, list) else ())
    )


def updates_itself(target: Site) -> bool:
    """Whether an assignment's new value is made from the old one, as in `n += 1` or `self.n = self.n * 2`."""
    around = (target.node, *enclosing(target.module, target.node))
    statement = next((each for each in around if isinstance(each, ast.stmt)), None)
    if isinstance(statement, ast.Assign) and (name := dotted(target.node)):
        return name in map(dotted, nodes_in([statement.value]))
    return isinstance(statement, ast.AugAssign)


def identifiers_around(at: Site) -> list[str]:
    """The variables, attributes and keywords in the simple statement that holds the site, targets first."""
    around = (at.node, *enclosing(at.module, at.node))
    statement = next((each for each in around if isinstance(each, ast.stmt)), at.node)
    nodes = [*targets_of(statement), *nodes_in([at.node if hasattr(statement, "body") else statement])]
    return [name for node in nodes for field in ("id", "attr", "arg") if (name := getattr(node, field, None))]
