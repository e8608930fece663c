"""How often a condition in a loop holds."""

from __future__ import annotations

from flake8_mlbugs.core.flow.guards import PURE_OPS, Guard
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ORDERINGS, operands_through, second_operand
from flake8_mlbugs.core.values.kinds import Const, Dict, Value, constant
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.queries.paths.loop_kinds import bound_of, iterated

_COUNTS = frozenset({"step", "steps", "timesteps", "iter", "iters", "iteration", "iterations", "epoch"})
_ACCUMULATION = frozenset({"accum", "accumulate", "accumulation", "micro"})


def holds_now_and_then(guard: Guard, loop: Loop) -> bool:
    """On every nth iteration, on a new best score, or when an exception is caught."""
    if guard.born < loop.born:
        return _tests_a_count(guard, loop) and is_periodic(guard)
    test = guard.value.origin
    if test is None:
        return not guard.value.names
    is_record = test.op in ORDERINGS and not any(
        isinstance(each, Const) or each.op == ops.COUNTER for each in test.args
    )
    return is_record or is_periodic(guard)


def _tests_a_count(guard: Guard, loop: Loop) -> bool:
    """A count that is kept by hand is older than the loop that changes it."""
    return any(
        (each.origin and each.op == ops.UNSTABLE and each.origin.node is loop.at.node)
        or (each.origin and each.op == ops.MOD and hints.named(each.origin.first, _COUNTS))
        for each in operands_through(guard.value, PURE_OPS)
    )


def is_periodic(guard: Guard) -> bool:
    """Whether a condition holds on every nth iteration, as `(i + 1) % n == 0` does."""

    if guard.is_equality and _is_count(guard.value):
        return guard.truth
    return any(
        each.origin and _repeats(each.origin)
        for each in operands_through(guard.value, (ops.AND, ops.OR, ops.NOT, ops.EQ, ops.NE))
    )


def period_of(guard: Guard) -> int | None:
    """The n of `i % n == 0`, if it is written out."""
    made = guard.value.origin
    period = constant(second_operand(made)) if made and made.op == ops.MOD else None
    return period if isinstance(period, int) else None


def _repeats(test: Call) -> bool:
    if test.op == ops.MOD:
        return constant(second_operand(test)) != 1
    is_full = test.op == ops.EQ or (test.op == ops.GE and hints.named(second_operand(test), _ACCUMULATION))
    return is_full and _is_count(test.first)


def _is_count(value: Value) -> bool:
    """A variable that the loop adds one to."""
    call = value.origin
    return (
        call is not None
        and call.op == ops.ADD
        and call.first.op == ops.UNSTABLE
        and constant(second_operand(call)) == 1
    )


def is_fallback(at: Site, beside: Site | None = None) -> bool:
    """Whether it runs only if something is still missing: None, not in a mapping or on disk, or not yet done.

    Conditions that `beside` is under too do not count.
    """
    guards = at.guards_within(at.invocations[0]) if at.invocations else at.guards
    return any(_finds_nothing(each) for each in guards if not (beside and each in beside.guards))


def _finds_nothing(guard: Guard) -> bool:
    value = guard.value
    if guard.is_equality:
        return guard.test is None and guard.truth
    if value.origin and value.op in (ops.IN, ops.NOT_IN):
        holder = value.origin.args[1]
        holder = holder.origin.first if holder.origin and holder.origin.name == "keys" else holder
        return guard.truth == (value.op == ops.NOT_IN) and isinstance(holder, Dict)
    is_on_disk = value.origin is not None and value.origin.name.endswith(("exists", "isfile", "is_file"))
    is_state = any(each.op in (ops.HASATTR, ops.UNSTABLE) for each in value.options())
    return not guard.truth and (is_on_disk or is_state)


def is_fixed_in(guard: Guard, loop: Loop) -> bool:
    """Whether a condition comes out the same on every round: it tests nothing that the loop sets."""
    if guard.born > loop.born:
        return False
    changed = {old for old, _ in loop.replaced}
    return changed.isdisjoint(operands_through(guard.value, PURE_OPS)) and not _tests_a_count(guard, loop)


def may_hold_only_once(guard: Guard, loop: Loop) -> bool:
    """As a test for the last batch, or for the end of an episode, does."""
    return not is_fixed_in(guard, loop) and not is_periodic(guard)


def is_on_the_first_round(at: Site, loop: Loop) -> bool:
    """Under `i == 0`, where `i` counts the loop's own rounds."""
    return any(
        each.is_equality
        and each.truth
        and each.test == 0
        and each.value.op == ops.COUNTER
        and each.value.born > loop.born
        and each.value.origin is not None
        and not any(one.born > loop.born for one in each.value.origin.loops)
        for each in at.guards_within(loop)
    )


def hang_on_different_settings(one: Site, other: Site, *, apart_from: Site) -> bool:
    """Whether `one` needs a setting and `other` a further one, so that nothing shows that both ever run."""
    common = {each.key for each in apart_from.guards}
    these, those = ({each.key for each in at.guards if each.is_setting} - common for at in (one, other))
    return bool(these and those - these)


def each_has_its_own_setting(one: Site, other: Site) -> bool:
    """Two flags that the code does not tie to each other, and that no run need have on together."""
    these, those = ({each.key for each in at.guards if each.is_setting} for at in (one, other))
    return bool(these - those and those - these)


def run_together(one: Site, other: Site) -> bool:
    """Whether one of them surely runs when the other does, as opposed to two conditions that may meet."""
    these, those = ({(each.key, each.test, each.truth) for each in at.guards} for at in (one, other))
    return these <= those or those <= these


def _ends_the_data(guard: Guard, loop: Loop) -> bool:
    """`i == len(loader) - 1` or `(i + 1) % len(loader) == 0`."""
    op = guard.value.op
    if op == ops.MOD:
        holds = guard.truth and guard.test == 0 if guard.is_equality else not guard.truth
    else:
        holds = op == ops.EQ and guard.truth and not guard.is_equality
    if not holds:
        return False
    parts = list(operands_through(guard.value, (ops.MOD, ops.EQ, ops.ADD, ops.SUB)))
    numbers = [each.value for each in parts if isinstance(each, Const)]
    data = iterated(loop)
    return numbers == [1] and any(
        each.op == ops.LEN and each.origin and each.origin.first is data for each in parts
    )


def is_on_the_last_round(at: Site, loop: Loop) -> bool:
    """Under `epoch == epochs - 1`, or the like, in a loop over `range(epochs)` or over a loader."""
    if any(_ends_the_data(each, loop) for each in at.guards_within(loop)):
        return True
    bound = bound_of(loop)
    limit = constant(bound)

    def is_last(guard: Guard) -> bool:
        if guard.is_equality:
            is_counter = loop.item in set(operands_through(guard.value, (ops.ADD,)))
            return is_counter and isinstance(limit, int) and guard.test in (limit, limit - 1)
        parts = set(operands_through(guard.value, (ops.EQ, ops.GE, ops.ADD, ops.SUB)))
        return (
            guard.value.op in (ops.EQ, ops.GE)
            and {bound, loop.item} <= parts
            and all(each.origin or each is bound or constant(each) == 1 for each in parts)
        )

    return bound is not None and any(each.truth and is_last(each) for each in at.guards_within(loop))
