"""What shares its tensors with a model: a state, a shallow copy of that, or a second name."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.flow.notes import AttributeSet, ItemSet
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    JOINS,
    ORDERINGS,
    ancestors,
    new_ancestors,
    operands_through,
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import Choice, Dict, List, Tuple, Value, contents_of
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import hints, ops, roles
from flake8_mlbugs.domain.events import WeightsLoaded
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.modes.evaluation import Usage
from flake8_mlbugs.queries.paths.absence import Effect, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.edits import own_line_statement
from flake8_mlbugs.source.bindings import assigned_in, statements_in
from flake8_mlbugs.source.syntax import is_read

_SHARING_OPS = JOINS | {
    ops.ELEMENT,
    ops.UNPACK,
    ops.GETITEM,
    Op(".items"),
    Op(".values"),
    Op(".copy"),
    ops.DETACH,
    ops.DATA,
    ops.UNSTABLE,
}
_COUNTS = (ops.COUNTER, ops.UNSTABLE)


def _shared_with(value: Value) -> Iterable[Value]:
    if isinstance(value, (Tuple, List, Dict, Choice)):
        return contents_of(value)
    made = value.origin
    if made and (made.op in _SHARING_OPS or (made.op == ops.COPY and made.name in ("copy", "copy.copy"))):
        return made.args if made.op == ops.EITHER else made.args[:1]
    return ()


def shares_tensors(value: Value | None, state: Value) -> bool:
    return value is not None and state in ancestors(value, _shared_with)


def names_holding(program: Program, call: Call, state: Value) -> set[str]:
    """The variables and attributes that the statement binds to the state, or to a shallow copy of it."""
    names = set(state.names)
    statement = own_line_statement(call)
    if isinstance(statement, ast.Assign) and not any(
        each.first is state and each.name == "copy.deepcopy" for each in program.calls(ops.COPY)
    ):
        shallow = isinstance(statement.value, ast.Dict) or (
            isinstance(statement.value, ast.Call)
            and any(
                each.node is statement.value and shares_tensors(each.result, state)
                for each in program.calls(ops.COPY, Op(".copy"), Op("copy.copy"), Op("builtins.dict"))
            )
        )
        if shallow:
            names.update(getattr(each, "id", None) or getattr(each, "attr", "") for each in statement.targets)
    elif isinstance(statement, ast.Assign):
        return set()
    return names


def is_refilled(program: Program, call: Call, state: Value) -> bool:
    """Whether a loop puts a copy in the place of each tensor, in the round in which the state is taken."""
    stores = [
        each
        for each in program.events(ItemSet, call.entry)
        if each.at.born > call.born
        and each.at.loops
        and not call.inside(each.at.loops[0])
        and all(map(each.at.inside, call.loops))
    ]
    return state in new_ancestors((each.owner for each in stores), set(), _shared_with) and any(
        shares_tensors(each.owner, state) and not shares_tensors(each.value, state) for each in stores
    )


def is_never_handed_on(program: Program, call: Call, state: Value) -> bool:
    """Whether it is proved that no unseen code gets the state at once, which might save it."""

    def gets_it(program: Program, unseen: Unseen, state: Value) -> bool:
        at = unseen.at
        if (
            at.born < call.born
            or at.guards[: len(call.guards)] != call.guards
            or (at.first is state and at.is_method)
        ):
            return False
        return any(shares_tensors(given, state) for given in at.inputs[at.is_method :])

    return bool(
        program.never(Effect((), lambda *_: False, gets_it), of=state, between=inside(call.entry, call))
    )


def aliases_of_trained_models(program: Program) -> Iterator[tuple[Site, ast.expr | None, Loop]]:
    """The target and the source of `best = model`, on some rounds of a loop that trains `model`."""
    models = program.shared(_training_loops)
    for model, loops in models.items():
        for loop in loops:
            yield from ((at, source, loop) for at, source in _variables(loop, model))
    for store in program.events(AttributeSet):
        if roles.MODULE not in store.owner.types and (
            picking := picking_loop(program, store.at, store.value)
        ):
            # An object of this round alone, such as a context manager, keeps nothing for later.
            if store.owner.born < picking.born and not _is_swapped(store.at):
                yield store.at, _source_of(store.at), picking


def picking_loop(program: Program, at: Site, model: Value) -> Loop | None:
    """The model's training loop, if the site runs on those of its rounds in which one score beats another."""
    for loop in filter(at.inside, program.shared(_training_loops).get(model, ())):
        for guard in at.guards_within(loop):
            for test in operands_through(guard.value, (ops.AND, ops.OR, ops.NOT)):
                sides = test.origin.args if test.origin and test.op in ORDERINGS else []
                # Settings do not change from round to round, and a count of the rounds is no score.
                scores = [each for each in sides if each.born > loop.born and each.op not in _COUNTS]
                if scores and all(each.op != ops.COUNTER for each in sides):
                    return loop
    return None


def _training_loops(program: Program) -> dict[Value, list[Loop]]:
    """For each model, the loops that go on training it, outermost first."""
    loops: dict[Value, dict[Loop, None]] = {}
    for each in sorted(program.shared(Usage).trained, key=lambda each: each.at.born):
        found = (loop for loop in reversed(each.at.loops) if each.module.born < loop.born)
        loops.setdefault(each.module, {}).update(dict.fromkeys(found))
    return {model: list(found) for model, found in loops.items()}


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
        if source and branch and not _is_swapped(at):
            rows = range(branch.lineno, (branch.body[-1].end_lineno or 0) + 1)
            if isinstance(target, ast.Attribute) or is_read(at.scope_node, name, apart_from=rows):
                yield at, source


def _is_sometimes_the_model(loop: Loop, model: Value, name: str) -> bool:
    return not hints.BEST.isdisjoint(hints.words(name)) or any(
        name in new.names and model in new.options() and old is not model for old, new in loop.replaced
    )


def _is_swapped(target: Site) -> bool:
    """`a, b = b, a` leaves each model with one name."""
    statement, source = own_line_statement(target), _source_of(target)
    targets = statement.targets[0] if isinstance(statement, ast.Assign) else None
    return bool(
        source and isinstance(targets, ast.Tuple) and ast.unparse(source) in map(ast.unparse, targets.elts)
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


def is_overwritten_between(program: Program, taken: Call, restored: Call) -> bool:
    """Whether other weights are put into a model after its state is taken, and before that is put back."""
    model = taken.first
    writes = [
        each.at
        for each in program.events(WeightsLoaded, taken.entry)
        if each.module is model and each.at.const("assign", False) is False
    ]
    writes += [
        each
        for each in program.calls(ops.OVERWRITE)
        if each.name == "copy_" and _is_weight(each.first, model)
    ]
    return any(
        taken.born < each.born < restored.born
        and compatible(each.guards, restored.guards)
        and compatible(each.guards, taken.guards)
        and not shares_tensors(each.inputs[-1], taken.result or model)
        for each in writes
    )


def _is_weight(value: Value, model: Value) -> bool:
    item = unwrapped(value, frozenset({ops.DATA, ops.DETACH})).origin
    listing = item.first.origin if item and item.op == ops.PARAMETER else None
    return listing is not None and listing.first is model
