from __future__ import annotations

import ast
from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import TRACE, AttributeSet, Discarded, StateAdvanced, Unseen
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import assign_copy
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Event, Loop, Site, before
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import assignment_of, may_be_shown, mentions, name_of, quote, targets_of
from flake8_mlbugs.queries.values import (
    Call,
    Object,
    Tuple,
    Value,
    ancestors,
    determinants,
    exact_items,
    held,
    identity,
    original,
    stuck_in,
)
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.jax._loops import measures_time, starts_a_run
from flake8_mlbugs.rules.jax._unread import (
    is_overwritten_in_loop,
    is_unread,
    stores_what_is_read,
)


@rule("MLB108", Level.ERROR)
def functional_update_dropped(program: Program) -> Iterator[Report]:
    """The result of `.at[]`, or the next state of an optimizer, is thrown away.

    These operations change nothing: they return an updated copy. If it is dropped or never read, the array
    keeps its old values, or the model never learns. If only the optimizer's state is dropped or made anew,
    Adam starts afresh on every step and the schedule never moves, while the loss still falls.

    ## Example
    ```python
    import jax
    import optax

    optimizer = optax.adam(1e-3)
    state = optimizer.init(params)
    for batch in batches:
        updates, _ = optimizer.update(jax.grad(loss)(params, batch), state)
        params = optax.apply_updates(params, updates)
    ```

    ## Fix
    ```python
    import jax
    import optax

    optimizer = optax.adam(1e-3)
    state = optimizer.init(params)
    for batch in batches:
        updates, state = optimizer.update(jax.grad(loss)(params, batch), state)
        params = optax.apply_updates(params, updates)
    ```

    ## When to ignore
    When each iteration is meant to start from the same state, as in a line search. `nnx.Optimizer.update`
    works in place and plain SGD has no state, so these are not reported.
    """
    if not program.calls(ops.AT_UPDATE, ops.UPDATED_COPY) and not program.events(StateAdvanced):
        return
    for note in program.events(Discarded):
        call = note.value.origin
        if call and call.op in (ops.AT_UPDATE, ops.UPDATED_COPY) and not may_be_shown(note.at):
            if call.node is note.at.node:
                yield _discarded(call)
            elif report := _helper_discarded(note.at, call):
                yield report
    copies = program.calls(ops.AT_UPDATE, ops.UPDATED_COPY)
    copies += [each.at for each in program.events(StateAdvanced) if each.at.op == ops.UPDATED_COPY]
    for call in {each.node: each for each in copies}.values():
        if report := _never_read(call):
            yield report
    for call in program.calls(ops.UPDATED_COPY):
        if report := _parameters_never_move(program, call):
            yield report
    for update in program.events(StateAdvanced):
        if report := (
            _never_fed_back(program, update)
            or _never_kept(program, update)
            or _never_stored(program, update)
            or _started_over(program, update)
        ):
            yield report


def _described(call: Call) -> tuple[str, ast.AST | None]:
    """The operation as messages name it, and what it makes a copy of."""
    node = call.node
    func = node.func if isinstance(node, ast.Call) else node
    if call.op == ops.AT_UPDATE:
        label, subject = (
            f".at[].{call.name}()",
            getattr(getattr(getattr(func, "value", None), "value", None), "value", None),
        )
    else:
        label = f"{quote(func, call.name)}()"
        subject = (
            getattr(func, "value", None)
            if call.is_method
            else call.node_of("params") or call.node_of("model")
        )
    return label, subject


def _discarded(call: Call) -> Report:
    label, subject = _described(call)
    name = quote(subject, "")
    return Report(
        call,
        f"{label} returns an updated copy, which is dropped, so {name or 'the original'} stays as it was; "
        "assign the result",
        fix=assign_copy(call, subject),
        cause=call,
    )


def _helper_discarded(at: Site, call: Call) -> Report | None:
    """A helper does nothing but make the copy. A compiled one may be called just to warm it up."""
    helper = next(iter(call.invocations), None)
    if not helper or helper.at.node is not at.node or call.ambient.get(TRACE) is not at.ambient.get(TRACE):
        return None
    body = helper.function.node.body
    for statement in body if isinstance(body, list) else ():
        if isinstance(statement, ast.Expr):
            if not isinstance(statement.value, ast.Constant):
                return None
        elif not isinstance(statement, (ast.Assign, ast.Return)):
            return None
        if not all(isinstance(each, ast.Name) for each in targets_of(statement)):
            return None
    return Report(
        at,
        f"{helper.function.name}() returns an updated copy, which is dropped, so the original stays as it "
        "was; assign the result",
        [(call, "the copy is made here")],
        cause=call,
    )


def _never_read(call: Call) -> Report | None:
    statement = assignment_of(call) if call.result and call.result.names and not _is_returned(call) else None
    target = statement.targets[0] if statement else None
    if not statement or not isinstance(target, ast.Name) or target.id.startswith(("_", "unused")):
        return None
    label, subject = _described(call)
    source = quote(subject, "the original")
    if is_unread(call, statement, target.id):
        if source == target.id and stores_what_is_read(call, statement):
            return None
        lost = "is never read, so the change is lost; return it, or use it"
    elif isinstance(subject, ast.Name) and is_overwritten_in_loop(call, statement, target.id, source):
        if measures_time(call.loops[0]) or not _varies(call):
            return None
        lost = f"each iteration makes anew from {source}, so only the last change is kept; assign to {source}"
    else:
        return None
    return Report(call, f"{label} puts an updated copy in {target.id}, which {lost}", cause=call)


def _is_returned(call: Call) -> bool:
    """The common case, which needs no look at the syntax."""
    result = call.invocations[0].result if call.invocations else None
    is_in_a_loop = bool(call.invocations and call.loops and call.loops[0].at.inside(call.invocations[0]))
    return not is_in_a_loop and result is not None and call.result in (result, *(exact_items(result) or ()))


def _varies(call: Call) -> bool:
    """Whether the update depends on the loop's item, as that of a timing loop does not."""
    item = call.loops[0].item
    names = {each.id for each in targets_of(call.loops[0].at.node) if isinstance(each, ast.Name)}
    return item is not None and mentions(call.node, *names)


def _state_name(update: StateAdvanced) -> str:
    return name_of(original(update.old), name_of(update.old, "the state"))


def _never_fed_back(program: Program, update: StateAdvanced) -> Report | None:
    loop = stuck_in(update.old, update.at.loops)
    if loop and loop is not update.at.loops[0] and not _keeps_the_updates(loop, update):
        return None
    if not loop or measures_time(loop) or starts_a_run(program, loop) or _evaluates(loop):
        return None
    reach = before(update.at, lambda event: event is update or _may_replace(event, update.old), within=loop)
    if reach.events != [update]:
        return None
    return Report(
        _where_lost(update, loop),
        f"the state that {quote(getattr(update.at.node, 'func', None), 'the update')} returns never replaces "
        f"{_state_name(update)}, so every iteration of the loop at {program.where(loop.at)} starts from the "
        "first state; pass the new state on",
        [(update.at, "the new state is made here"), (loop.at, "the loop")],
        cause=update.at,
    )


def _parameters_never_move(program: Program, call: Call) -> Report | None:
    """The optimizer's state goes on from step to step, while the parameters stay the first ones."""
    if (
        not call.name.endswith("apply_updates")
        or not call.result
        or not (loop := stuck_in(call.first, call.loops[:1]))
    ):
        return None
    updates = [each for each in program.events(StateAdvanced) if each.at.loops[:1] == [loop]]
    if not updates or any(stuck_in(each.old, [loop]) for each in updates) or measures_time(loop):
        return None
    kept = Tuple(tuple(new for _, new in loop.replaced))
    if call.result in ancestors(kept) or any(
        each.at.born > call.born and each.at.inside(loop) and each.reaches(call.result)
        for each in program.events(Unseen)
    ):
        return None
    old = name_of(original(call.first), "the old ones")
    outermost = call.invocations_within(loop)[-1:]
    return Report(
        outermost[0].at if outermost else call,
        f"the parameters that apply_updates returns never replace {old}, so the "
        f"loop at {program.where(loop.at)} trains nothing; pass the new parameters on",
        [(call, "the new parameters are made here"), (loop.at, "the loop")],
        cause=call,
    )


def _may_replace(event: Event, state: Value) -> bool:
    owners = list(determinants(state))[1:]
    return isinstance(event, Unseen) and any(
        event.reaches(each) for each in owners if isinstance(each, Object)
    )


def _where_lost(update: StateAdvanced, loop: Loop) -> Site:
    """The outermost call that still returns the new state, or else the update itself."""
    at: Site = update.at
    for invocation in update.at.invocations:
        if (
            not loop.spans(invocation.born)
            or not invocation.result
            or identity(update.new) not in held(invocation.result)
        ):
            break
        at = invocation.at
    return at


def _never_kept(program: Program, update: StateAdvanced) -> Report | None:
    """With no loop in sight: a step function that hands back the very state that it was given."""
    invocation = next(iter(update.at.invocations), None)
    if not invocation or not invocation.result or update.at.guards_within(invocation):
        return None
    returned = held(invocation.result, surely=True)
    if identity(update.old) not in returned or update.new in ancestors(invocation.result):
        return None
    if identity(update.new) in returned:
        return None
    return Report(
        update.at,
        f"{invocation.function.name}() returns {_state_name(update)} as it was before this update, so the "
        "optimizer starts afresh on every step; return the new state",
        cause=update.at,
    )


def _never_stored(program: Program, update: StateAdvanced) -> Report | None:
    """With no loop in sight: a method that keeps the new parameters on `self`, but not the new state."""
    field = update.at.node_of("state")
    statement = assignment_of(update.at) if isinstance(field, ast.Attribute) else None
    targets = getattr(statement.targets[0], "elts", []) if statement else []
    if not statement or len(targets) != 2 or not isinstance(field, ast.Attribute):
        return None
    if not isinstance(targets[1], ast.Name) or not is_unread(update.at, statement, targets[1].id):
        return None
    stored = [each for each in program.events(AttributeSet) if each.at.inside(update.at.invocations[0])]
    if any(each.name == field.attr for each in stored):
        return None
    if not any(source is update.at.result for each in stored for source in ancestors(each.value)):
        return None
    name = quote(field, field.attr)
    return Report(
        update.at,
        f"the new optimizer state never replaces {name}, so the optimizer starts afresh on every step; "
        f"assign it to {name}",
        cause=update.at,
    )


def _started_over(program: Program, update: StateAdvanced) -> Report | None:
    """Each step makes the first state again, and goes on with the trained parameters."""
    made, loops = original(update.old).origin, update.at.loops
    if not made or made.op != ops.OPTIMIZER_STATE or made.name != "init" or not loops:
        return None
    if made.loops != loops or made.guards_within(loops[0]) or not _keeps_the_updates(loops[0], update):
        return None
    if any(
        each.old is update.new or original(each.old) is update.new for each in program.events(StateAdvanced)
    ):
        return None
    return Report(
        made,
        f"the optimizer's state is made anew on each iteration of the loop at {program.where(loops[0].at)}, "
        "so its momentum and schedule never build up; call init once, before the loop",
        [(update.at, "its only update")],
        cause=update.at,
    )


def _evaluates(loop: Loop) -> bool:
    """An evaluation may call the training step only for its metrics."""
    words = [word for each in loop.at.invocations[:2] for word in hints.words(each.function.name)]
    return not hints.EVALUATION.isdisjoint(words) and hints.TRAINING.isdisjoint(words)


def _keeps_the_updates(loop: Loop, update: StateAdvanced) -> bool:
    """Whether an outer loop goes on with the trained parameters, as epochs do and repeated runs do not."""
    return any(each is update.at.result for _, new in loop.replaced for each in ancestors(new))
