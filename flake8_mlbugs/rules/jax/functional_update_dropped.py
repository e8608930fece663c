from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import TRACE, AttributeSet, Discarded, StateAdvanced
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import assign_copy, copied_text
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Loop, Site, until
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import (
    callee_text,
    is_dead_store,
    keeps_only_the_last,
    may_be_shown,
    name_of,
    only_computes,
    quote,
    variables_assigned,
)
from flake8_mlbugs.queries.tracing import (
    KEEPING,
    goes_on_with,
    is_benchmark,
    is_picked,
    meets_again,
    starts_a_run,
)
from flake8_mlbugs.queries.values import (
    NONE,
    Call,
    ancestors,
    held,
    identity,
    original,
    roots,
    stuck_in,
)
from flake8_mlbugs.rules.base import Report, rule

_COPYING = (ops.AT_UPDATE, ops.UPDATED_COPY)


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
    works in place and plain SGD or clipping has no state, so these are not reported.
    """
    updates = program.events(StateAdvanced)
    copies = [*program.calls(*_COPYING), *(each.at for each in updates if each.at.op in _COPYING)]
    reports = [_discarded(note) for note in program.events(Discarded)]
    reports += map(_never_read, {each.node: each for each in copies}.values())
    reports += (_parameters_never_move(program, each) for each in program.calls(ops.UPDATED_COPY))
    reports += (
        _never_fed_back(program, each)
        or _never_returned(each)
        or _never_stored(program, each)
        or _started_over(program, each)
        for each in updates
    )
    yield from filter(None, reports)


def _label(call: Call) -> str:
    return f".at[].{call.name}()" if call.op == ops.AT_UPDATE else f"{callee_text(call, call.name)}()"


def _discarded(note: Discarded) -> Report | None:
    at, call = note.at, note.value.origin
    if not call or call.op not in _COPYING or may_be_shown(at):
        return None
    lost = "returns an updated copy, which is dropped, so {} stays as it was; assign the result"
    if call.node is at.node:
        return Report(
            call, f"{_label(call)} {lost.format(copied_text(call))}", fix=assign_copy(call), cause=call
        )
    # A compiled helper may be called just to warm it up.
    helper = next(iter(call.invocations), None)
    if not helper or helper.at.node is not at.node or call.ambient.get(TRACE) is not at.ambient.get(TRACE):
        return None
    message = f"{helper.function.name}() {lost.format('the original')}"
    return (
        Report(at, message, [(call, "the copy is made here")], cause=call)
        if only_computes(helper.function.node)
        else None
    )


def _never_read(call: Call) -> Report | None:
    name, *others = variables_assigned(call) or [""]
    if not name or others or name.startswith(("_", "unused")):
        return None
    source = copied_text(call)
    if call.invocations and is_dead_store(call, name):
        is_own = all(call.invocations[0].spans(each.born) for each in roots(call.first))
        if call.op == ops.AT_UPDATE and source == name and is_own:
            # The old array is gone too, so no result misses the change.
            return None
        lost = "is never read, so the change is lost; return it, or use it"
    elif keeps_only_the_last(call, name, source) and not is_benchmark(call.loops[0]):
        lost = f"each iteration makes anew from {source}, so only the last change is kept; assign to {source}"
    else:
        return None
    return Report(call, f"{_label(call)} puts an updated copy in {name}, which {lost}", cause=call)


def _state_name(update: StateAdvanced) -> str:
    return name_of(original(update.old), name_of(update.old, "the state"))


def _never_fed_back(program: Program, update: StateAdvanced) -> Report | None:
    loop = stuck_in(update.old, update.at.loops)
    if not loop or (loop is not update.at.loops[0] and not goes_on_with(loop, update.at.result)):
        return None
    if (
        is_benchmark(loop)
        or is_picked(program, update.at, loop)
        or starts_a_run(program, loop)
        or _evaluates(loop, update.at)
    ):
        return None
    if not meets_again(program, update, update.old, loop):
        return None
    return Report(
        _where_lost(update, loop),
        f"the state that {callee_text(update.at, 'the update')} returns never replaces "
        f"{_state_name(update)}, so every iteration of the loop at {program.where(loop.at)} starts from the "
        "first state; pass the new state on",
        [(update.at, "the new state is made here"), (loop.at, "the loop")],
        cause=update.at,
    )


def _parameters_never_move(program: Program, call: Call) -> Report | None:
    """The optimizer's state goes on from step to step, while the parameters stay the first ones."""
    loop = stuck_in(call.first, call.loops[:1]) if call.name.endswith("apply_updates") else None
    if not loop or not call.result or is_benchmark(loop) or goes_on_with(loop, call.result):
        return None
    updates = [each for each in program.events(StateAdvanced, loop) if each.at.loops[0] is loop]
    if not updates or any(stuck_in(each.old, [loop]) for each in updates):
        return None
    if not program.never(KEEPING, of=call.result, between=until(call, updates.__contains__, within=loop)):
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


def _where_lost(update: StateAdvanced, loop: Loop) -> Site:
    """The outermost call that still returns the new state, or else the update itself."""
    at: Site = update.at
    for invocation in update.at.invocations:
        if not loop.spans(invocation.born) or identity(update.new) not in held(invocation.result or NONE):
            break
        at = invocation.at
    return at


def _never_returned(update: StateAdvanced) -> Report | None:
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
    name, targets = quote(update.at.node_of("state"), ""), variables_assigned(update.at)
    if (
        "." not in name
        or len(targets) != 2
        or not update.at.invocations
        or not is_dead_store(update.at, targets[1])
    ):
        return None
    stored = program.events(AttributeSet, update.at.invocations[0])
    if any(name.endswith(f".{each.name}") for each in stored):
        return None
    if not any(source is update.at.result for each in stored for source in ancestors(each.value)):
        return None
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
    if made.loops != loops or made.guards_within(loops[0]) or not goes_on_with(loops[0], update.at.result):
        return None
    if any(original(each.old) is update.new for each in program.events(StateAdvanced, loops[0])):
        return None
    return Report(
        made,
        f"the optimizer's state is made anew on each iteration of the loop at {program.where(loops[0].at)}, "
        "so its momentum and schedule never build up; call init once, before the loop",
        [(update.at, "its only update")],
        cause=update.at,
    )


def _evaluates(loop: Loop, at: Site) -> bool:
    """An evaluation may call the training step only for its metrics."""
    names = (
        {word for each in calls for word in hints.words(each.function.name)}
        for calls in (loop.at.invocations[:2], at.invocations_within(loop)[-1:])
    )
    return any(words & hints.EVALUATION and not words & hints.TRAINING for words in names)
