from __future__ import annotations

from collections.abc import Hashable, Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AttributeSet, Use
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Loop, Site, before, compatible, inside, is_counted, repeats
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import argument_texts, is_dead_store, name_of, quote, variables_assigned
from flake8_mlbugs.queries.tracing import (
    REPLACING,
    KeyUse,
    is_in_a_test,
    is_picked,
    meets_again,
    meets_too,
    runs_once,
    subkey_users,
    trains,
    uses_by_key,
)
from flake8_mlbugs.queries.values import (
    DATACLASS,
    Object,
    carried_pairs,
    hands_back,
    identity,
    original,
    split,
    stands_for_many,
    stuck_in,
)
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.jax._common_numbers import (
    is_a_fixed_part,
    is_fixed_name,
    is_placeholder,
    suits_both,
    suits_every_iteration,
)
from flake8_mlbugs.rules.jax._folding import folded_onto_a_subkey
from flake8_mlbugs.rules.jax._plain_reuse import is_plain_pair, is_plain_repeat

_CALLED_OFTEN = frozenset(
    split("sample act action actions step update call noise augment explore next getitem batch")
)


@rule("MLB104", Level.ERROR, default_up_to=Extent.FUNCTION)
def key_reused(program: Program) -> Iterator[Report]:
    """A random key is used twice.

    A JAX key is not a generator: the same key always gives the same bits. Two draws from it are equal or
    correlated, two splits give the same subkeys, and a loop that never advances it repeats one dropout mask
    or one noise sample on every step. Nothing fails, and the results are quietly worse. `fold_in(key, i)`
    is the same key as `split(key)[i]`, so drawing from both is a reuse too.

    A key that is both drawn from and split is only a warning. That breaks JAX's rule of one use for each key,
    but today's default generator gives unrelated numbers.

    These forms are often meant, or change nothing, and are in preview: two uses of different kinds outside
    initialisation and training, one `split` that is reached twice, and a key that only some rounds of a loop
    split or pass on. So is a key with a written seed, such as `PRNGKey(0)`, unless it is drawn from twice or
    a training loop uses it on every round. So are two inputs of one `init`, and `choice` from two arrays.

    ## Example
    ```python
    import jax

    key = jax.random.key(0)
    dx = jax.random.normal(key, (8, 8))
    dy = jax.random.normal(key, (8, 8))
    ```

    ## Fix
    ```python
    import jax

    x_key, y_key = jax.random.split(jax.random.key(0))
    dx = jax.random.normal(x_key, (8, 8))
    dy = jax.random.normal(y_key, (8, 8))
    ```

    ## When to ignore
    When you want common random numbers; `jax.random.clone(key)` says so, and is silent. Not reported:
    `fold_in` with different data, exclusive branches, a fixed key for evaluation, a target network that
    starts as a copy of its source, an image and its mask that are augmented alike, results that are compared,
    and whole runs or rival models that share one key. Nor is a key that a prediction loop only hands to
    `apply`, or that unseen code is given together with the loop's counter, or one that makes up the
    inputs of a unit test.
    """
    by_key = uses_by_key(program)
    for uses in by_key.values():
        reports = list(_reuses(program, [each for each in uses if not is_in_a_test(each.at)], by_key))
        if reports and not stands_for_many(
            uses[0].key, program.events(Loop, uses[0].at.entry), uses[0].at.born
        ):
            yield from reports
    yield from folded_onto_a_subkey(program)


def _reuses(program: Program, uses: list[KeyUse], by_key: dict[Hashable, list[KeyUse]]) -> Iterator[Report]:
    """The first error and the first warning. Two with one cause are shown as one."""
    repeated = (
        _never_advanced(program, use)
        or _carried_over(program, use, by_key)
        or _returned_stale(use)
        or _kept_stale(program, use)
        for use in uses
    )
    splits = [use for use in uses if use.how is Use.SPLIT]
    others = [use for use in uses if use.how is not Use.SPLIT]
    error = _used_twice(program, others) or _used_twice(program, splits) or next(filter(None, repeated), None)
    warning = _used_twice(program, uses) if splits and others else None
    yield from filter(None, (error, warning))


def _name(use: KeyUse, at: Site) -> str:
    """The key as it is spelled in the call `at`, if that shows it."""
    names = {*use.key.names, *original(use.key).names}
    direct = quote(use.at.node_of("key") if at is use.at else None, name_of(original(use.key), "the key"))
    return next((each for each in argument_texts(at) if each.rpartition(".")[2] in names), direct)


def _used_twice(program: Program, uses: list[KeyUse]) -> Report | None:
    by_event = {use.event: use for use in uses}
    for place, second in enumerate(uses):
        if not any(_may_both_run(first, second, uses) for first in reversed(uses[:place])):
            continue
        for event in before(second.at, by_event.__contains__, wrap=False).events:
            first = by_event[event]
            if first.at.born >= second.at.born or not _may_both_run(first, second, uses):
                continue
            if (
                _is_idle(program, first, second)
                or _is_idle(program, second, first)
                or suits_both(program, first, second)
            ):
                continue
            if meets_too(program, first.event, second.event, second.key):
                return _twice(program, first, second)
    return None


def _is_idle(program: Program, use: KeyUse, other: KeyUse) -> bool:
    """Whether a use's numbers go nowhere, at least on the branch of the other use."""
    if is_placeholder(use):
        return True
    if use.how is not Use.SPLIT:
        return False
    if use.at.born < other.at.born and len(use.at.guards) < len(other.at.guards):
        return not any(compatible(each.guards, other.at.guards) for each in subkey_users(program, use))
    names = variables_assigned(use.at)
    return len(names) == 1 and is_dead_store(use.at, names[0])


def _twice(program: Program, first: KeyUse, second: KeyUse, when: str = "") -> Report:
    earlier, later = first.seen_beside(second)[0], second.seen_beside(first)[0]
    place = first.at if earlier.line == later.line and first.at.node is not second.at.node else earlier
    kinds = {first.how, second.how}
    if Use.SPLIT not in kinds:
        harm = "so the random numbers are correlated"
    elif len(kinds) == 1:
        harm = "so both get the same subkeys"
    else:
        risk = (
            "JAX promises independent numbers only if a key is used once"
            if Use.DRAW in kinds
            else "if that call splits it too, both get the same subkeys"
        )
        harm = f"and is {second.how.value} here; {risk}"
    steps = [(first.at, f"{first.how.value} here"), (second.at, f"{second.how.value} here")]
    return Report(
        later,
        f"{_name(second, later)} was already {first.how.value} at {program.where(place)}{when}, {harm}; "
        "split it first, and give each use a subkey of its own",
        [each for each in steps if each[0] is not later],
        cause=earlier,
        level=Level.WARNING if Use.SPLIT in kinds and len(kinds) > 1 else None,
        default_up_to=Extent.ELSEWHERE if is_plain_pair(program, first, second) else Extent.NONE,
    )


def _may_both_run(first: KeyUse, second: KeyUse, uses: list[KeyUse]) -> bool:
    """Not if each is under a computed test of its own, such as `isinstance`, that may rule out the other."""
    one, other = first.at, second.at
    if not (first.sure or second.sure) or (one.entry is not other.entry and one.entry.function):
        return False
    shared = {guard.key for guard in one.guards} & {guard.key for guard in other.guards}
    own = [[guard for guard in at.guards if guard.key not in shared] for at in (one, other)]
    may_exclude = all(own) and not all(guard.is_setting for guard in own[0] + own[1])
    if not compatible(one.guards, other.guards):
        return False
    return not may_exclude or any(_is_on_both_branches(each, shared, uses) for each in (first, second))


def _is_on_both_branches(use: KeyUse, shared: set[Hashable], uses: list[KeyUse]) -> bool:
    """Whether the same call uses the key however its one test goes, as with either of two networks."""
    twins = (each.at for each in uses if each.at.node is use.at.node)
    tests = {
        tuple((guard.key, guard.truth) for guard in at.guards if guard.key not in shared) for at in twins
    }
    own = [guard for guard in use.at.guards if guard.key not in shared]
    return len(own) == 1 and ((own[0].key, not own[0].truth),) in tests


def _never_advanced(program: Program, use: KeyUse) -> Report | None:
    loops = use.at.loops
    if not loops or not use.sure:
        return None
    made = original(use.key).origin
    reseeded = made if made and made.op == ops.KEY_FROM_SEED and made.inside(loops[0]) else None
    loop = stuck_in(reseeded.first if reseeded else use.key, loops)
    if (
        not loop
        or runs_once(use.at, loop)
        or is_picked(program, use.at, loop)
        or _may_fold_in_the_step(use, loop)
    ):
        return None
    if reseeded and not (trains(program, loop) or (use.how is Use.DRAW and repeats(loop))):
        return None
    if (
        is_placeholder(use)
        or (reseeded and is_a_fixed_part(program, use, reseeded, loop))
        or suits_every_iteration(program, use, loop)
        or not meets_again(program, use.event, use.key, loop)
    ):
        return None
    at = reseeded or _where_passed(use, loop)
    cause = "is made from the same seed" if reseeded else "is never advanced"
    return Report(
        at,
        f"{_name(use, at)} {cause} in the loop at {program.where(loop.at)}, so every iteration gets the same "
        "random numbers; split it on each iteration, or use fold_in with the step",
        [(loop.at, "the loop"), *([(use.at, f"{use.how.value} here")] if at is not use.at else [])],
        default_up_to=Extent.ELSEWHERE if is_plain_repeat(program, use, loop) else Extent.NONE,
    )


def _may_fold_in_the_step(use: KeyUse, loop: Loop) -> bool:
    """Unseen code gets the loop's counter beside the key, which is all that `fold_in` needs."""
    given = map(original, use.at.inputs if use.how is Use.HANDED and not use.at["rngs"] else ())
    return any(
        (each is loop.item and is_counted(loop)) or (each.op == ops.COUNTER and loop.spans(each.born))
        for each in given
    )


def _where_passed(use: KeyUse, loop: Loop) -> Site:
    """The outermost call in the loop that is given the key itself."""
    which = identity(use.key)
    for invocation in reversed(use.at.invocations):
        if loop.spans(invocation.born) and invocation.at.node is not loop.at.node:
            if any(identity(each) == which for each in invocation.arguments.values()):
                return invocation.at
    return use.at


def _carried_over(program: Program, use: KeyUse, by_key: dict[Hashable, list[KeyUse]]) -> Report | None:
    """The key that one iteration leaves for the next was already used by it."""
    loop = next(iter(use.at.loops), None)
    if not loop or use.how is Use.HANDED:
        return None
    which = identity(use.key)
    left = {identity(new) for old, new in carried_pairs(loop.replaced) if identity(old) == which} - {which}
    if len(left) != 1:
        # Several variables held the key, and nothing tells through which of them it is read.
        return None
    for first in by_key.get(left.pop(), ()):
        if first.at.inside(loop) and not first.at.guards_within(loop)[1:]:
            if before(use.at, {first.event}.__contains__, within=loop).events:
                return _twice(program, first, use, " on the iteration before")
    return None


def _returned_stale(use: KeyUse) -> Report | None:
    """A function hands back a key that it has split; or one that it has used up, with no caller in sight."""
    invocations = use.at.invocations
    for depth, running in enumerate(invocations if use.sure else ()):
        is_outermost = running is invocations[-1] and use.at.entry.function is not None
        if not (is_outermost or (depth == 0 and use.how is Use.SPLIT)) or not running.result:
            continue
        if all(each.is_setting for each in use.at.guards_within(running)) and hands_back(
            running.result, use.key
        ):
            at = invocations[depth - 1].at if depth else use.at
            return Report(
                at,
                f"{_name(use, at)} is {use.how.value} here and then returned by {running.function.name}(), "
                "so the caller will use it again; split it, use one subkey and return the other",
                [(use.at, f"{use.how.value} here")] if at is not use.at else [],
                cause=use.at,
            )
    return None


def _kept_stale(program: Program, use: KeyUse) -> Report | None:
    """With no caller in sight, a method that is made to be called again, and leaves `self.key` as it was."""
    method = use.at.entry.function
    if not method or not method.owner or not use.sure or use.how is Use.INIT:
        return None
    words = hints.words(method.name)
    invocations = use.at.invocations
    owner = invocations[-1].arguments.get("self") if invocations else None
    if _CALLED_OFTEN.isdisjoint(words) or not hints.EVALUATION.isdisjoint(words):
        return None
    if not isinstance(owner, Object) or DATACLASS in owner.types or owner.is_duck:
        return None
    field = next((name for name, value in owner.vars.items() if value is original(use.key)), None)
    if not isinstance(field, str) or is_fixed_name(field):
        return None
    if any(
        each.owner is owner and each.name == field and identity(each.value) != identity(use.key)
        for each in program.events(AttributeSet, invocations[-1])
    ):
        return None
    # Unseen code could advance a key that was split here only by splitting it again.
    is_split_here = use.how is Use.SPLIT and len(invocations) == 1
    if not is_split_here and not program.never(
        REPLACING, of=use.key, between=inside(invocations[-1], use.at)
    ):
        return None
    at = invocations[-2].at if len(invocations) > 1 else use.at
    return Report(
        at,
        f"self.{field} is {use.how.value} but never advanced, so every call of {method.name}() gets the same "
        f"random numbers; write self.{field}, subkey = jax.random.split(self.{field}) and use the subkey",
        [(use.at, f"{use.how.value} here")] if at is not use.at else [],
        cause=use.at,
    )
