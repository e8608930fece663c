"""Finds where a model that is being trained is "kept" under a second name."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import AttributeSet, Forward
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.modes import Usage
from flake8_mlbugs.queries.paths import Loop, Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import assigned_in, is_read, own_line_statement, statements_in
from flake8_mlbugs.queries.values import ORDERINGS, Value, operands_through

BEST = frozenset({"best", "top", "champion"})


def aliases_of_trained_models(program: Program) -> Iterator[tuple[Site, ast.expr | None]]:
    """The target and the source of `best = model`, on some rounds of a loop that trains `model`."""
    models = {
        each.module: None
        for each in program.events(Forward)
        if each.at.loops and len(each.module.names) > 1 and each in program.shared(Usage).trained
    }
    for model in models:
        for loop in _training_loops(program, model):
            yield from _variables(loop, model)
    for store in program.events(AttributeSet) if models else ():
        if store.value in models and roles.MODULE not in store.owner.types:
            if is_picked_during_training(program, store.at, store.value):
                yield store.at, _source_of(store.at)


def is_picked_during_training(program: Program, at: Site, model: Value) -> bool:
    """Whether the site runs on the rounds of the model's training in which one number beats another."""
    return any(
        each.op in ORDERINGS and not any(side.op == ops.COUNTER for side in each.origin.args)
        for loop in _training_loops(program, model)
        if at.inside(loop)
        for guard in at.guards_within(loop)
        for each in operands_through(guard.value, (ops.AND, ops.OR, ops.NOT))
        if each.origin
    )


def _training_loops(program: Program, model: Value) -> list[Loop]:
    trained = program.shared(Usage).trained
    loops = {loop for each in trained if each.module is model for loop in each.at.loops}
    return sorted((loop for loop in loops if model.born < loop.born), key=lambda loop: loop.born)


def _variables(loop: Loop, model: Value) -> Iterator[tuple[Site, ast.expr]]:
    """Those that a branch of the loop binds to the model, and that are read outside that branch."""
    node = loop.at.node
    for target in loop.at.module.memo(assigned_in, node):
        name = getattr(target, "id", None) or getattr(target, "attr", None)
        if name not in model.names[1:] or not _is_sometimes_the_model(loop, model, name):
            continue
        at = loop.at.on(target)
        source, statement = _source_of(at), own_line_statement(at)
        branches = (each for each in statements_in([node]) if isinstance(each, ast.If))
        branch = next((each for each in branches if statement in each.body), None)
        if source and branch:
            rows = range(branch.lineno, (branch.body[-1].end_lineno or 0) + 1)
            if isinstance(target, ast.Attribute) or is_read(at.scope_node, name, apart_from=rows):
                yield at, source


def _is_sometimes_the_model(loop: Loop, model: Value, name: str) -> bool:
    return not BEST.isdisjoint(hints.words(name)) or any(
        name in new.names and model in new.options() and old is not model for old, new in loop.replaced
    )


def _source_of(target: Site) -> ast.expr | None:
    """The plain name or attribute that is assigned to a target."""
    statement = own_line_statement(target)
    if not isinstance(statement, ast.Assign):
        return None
    source: ast.expr | None = statement.value
    if isinstance(targets := statement.targets[0], ast.Tuple) and isinstance(source, ast.Tuple):
        pairs = zip(targets.elts, source.elts, strict=False)
        source = next((value for each, value in pairs if each is target.node), None)
    return source if isinstance(source, (ast.Name, ast.Attribute)) else None
