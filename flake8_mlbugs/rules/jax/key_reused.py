from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable, Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AttributeSet, KeyUsed, Use
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Loop, Site, after, before, compatible, is_listed, repeats
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, quote
from flake8_mlbugs.queries.values import (
    DATACLASS,
    Const,
    Object,
    Tuple,
    Value,
    ancestors,
    identity,
    original,
    stands_for_many,
    stuck_in,
)
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.jax._folding import folded_onto_a_subkey
from flake8_mlbugs.rules.jax._intent import (
    are_parts_of_a_report,
    is_fixed_name,
    is_fixed_on_purpose,
    is_placeholder,
    is_repeated_on_purpose,
    may_fold_in_the_step,
    only_predicts,
    shuffles_rows,
)
from flake8_mlbugs.rules.jax._keys import KeyUse, branching_calls, may_advance, uses_by_key
from flake8_mlbugs.rules.jax._loops import measures_time, runs_for_one_item, runs_once, starts_a_run, trains
from flake8_mlbugs.rules.jax._unread import is_leftover

_CALLED_OFTEN = frozenset(
    {
        "sample",
        "act",
        "action",
        "actions",
        "step",
        "update",
        "call",
        "noise",
        "augment",
        "explore",
        "next",
        "getitem",
        "batch",
    }
)


@rule("MLB104", Level.ERROR)
def key_reused(program: Program) -> Iterator[Report]:
    """A random key is used twice.

    A JAX key is not a generator: the same key always gives the same bits. Two draws from it are equal or
    correlated, two splits give the same subkeys, and a loop that never advances it repeats one dropout mask
    or one noise sample on every step. Nothing fails, and the results are quietly worse. `fold_in(key, i)`
    is the same key as `split(key)[i]`, so drawing from both is a reuse too.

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
    `fold_in` with different data, exclusive branches, a fixed key for evaluation, a target network that is
    initialised like its source, an image and its mask that are augmented alike, rival models that one
    function trains in turn, and whole runs that are repeated with one key. Nor is a key that a
    prediction loop only hands to `apply`, where nothing shows that the model draws from it, or one
    that unseen code is given together with the loop's counter. Nor are samples from before and after
    training, or two gradient helpers that draw one sample again from the same arguments.
    """
    if not program.events(KeyUsed) and not program.calls(ops.KEY_FROM_SEED):
        return
    groups = uses_by_key(program)
    by_key = {identity(uses[0].key): uses for uses in groups}
    for uses in groups:
        reports = _second_uses(program, uses) if len(uses) > 1 else iter(())
        report = next(reports, None)
        for use in uses:
            report = (
                report
                or _never_advanced(program, use)
                or _carried_over(program, use, by_key)
                or _returned_stale(use)
                or _kept_stale(program, use)
            )
        if report and not stands_for_many(uses[0].key, program.events(Loop), uses[0].at.born):
            yield report
    yield from folded_onto_a_subkey(program)


def _name(use: KeyUse, at: Site) -> str:
    """The key as it is spelled in the call `at`, if that shows it."""
    names = {*use.key.names, *original(use.key).names}
    node = at.node
    written = [*node.args, *(each.value for each in node.keywords)] if isinstance(node, ast.Call) else []
    for each in written:
        if (getattr(each, "id", None) or getattr(each, "attr", None)) in names:
            return quote(each, "the key")
    direct = use.at.node_of("key") if at is use.at else None
    return quote(direct, name_of(original(use.key), "the key"))


def _second_uses(program: Program, uses: list[KeyUse]) -> Iterator[Report]:
    by_event = {use.event: use for use in uses}
    for place, second in enumerate(uses):
        if not any(_may_precede(first, second) for first in reversed(uses[:place])):
            continue
        reach = before(
            second.at, lambda event: event in by_event or may_advance(event, uses[0].key), wrap=False
        )
        for first in (by_event[event] for event in reach.events if event in by_event):
            if first.at.born >= second.at.born or not (first.sure or second.sure):
                continue
            if _may_exclude(first.at, second.at) or are_parts_of_a_report(program, first, second, uses):
                continue
            if any(each.how is Use.SPLIT and is_leftover(each.at) for each in (first, second)):
                continue
            if not is_repeated_on_purpose(program, first, second):
                earlier, later = branching_calls(first, second)
                yield _twice(program, first, second, earlier, later)


def _may_precede(first: KeyUse, second: KeyUse) -> bool:
    same_run = first.at.entry is second.at.entry or first.at.entry.function is None
    return (first.sure or second.sure) and same_run and compatible(first.at.guards, second.at.guards)


def _twice(
    program: Program, first: KeyUse, second: KeyUse, earlier: Site, later: Site, when: str = ""
) -> Report:
    harm = (
        "both get the same subkeys"
        if first.how is second.how is Use.SPLIT
        else "the random numbers are correlated"
    )
    steps = [(first.at, f"{first.how.value} here"), (second.at, f"{second.how.value} here")]
    return Report(
        later,
        f"{_name(second, later)} was already {first.how.value} at {program.where(earlier)}{when}, so {harm}; "
        "split it first, and give each use a subkey of its own",
        [each for each in steps if each[0] is not later],
        cause=earlier,
    )


def _may_exclude(first: Site, second: Site) -> bool:
    """Whether each use is under a test of its own, such as `isinstance`, that may rule out the other."""
    keys = [{guard.key for guard in at.guards} for at in (first, second)]
    own = [
        [guard for guard in at.guards if guard.key not in other]
        for at, other in ((first, keys[1]), (second, keys[0]))
    ]
    return all(own) and not all(guard.is_setting for guards in own for guard in guards)


def _never_advanced(program: Program, use: KeyUse) -> Report | None:
    loops = use.at.loops
    if not loops or not use.sure:
        return None
    made = original(use.key).origin
    reseeded = made if made and made.op == ops.KEY_FROM_SEED and made.inside(loops[0]) else None
    loop = stuck_in(reseeded.first if reseeded else use.key, loops)
    if reseeded and not (loop and (trains(program, loop) or (use.how is Use.DRAW and repeats(loop)))):
        return None
    if not loop or runs_once(use.at, loop) or measures_time(loop) or is_fixed_on_purpose(use, loop):
        return None
    if (
        runs_for_one_item(use.at, loop)
        or only_predicts(program, use, loop)
        or may_fold_in_the_step(use, loop)
    ):
        return None
    if starts_a_run(program, loop) or _is_a_sweep(use, loop) or is_placeholder(use):
        return None
    if (
        shuffles_rows(use)
        and (
            isinstance(loop.at.node, ast.Call) or any(each is loop.item for each in ancestors(use.at.args[1]))
        )
        and not trains(program, loop)
    ):
        return None
    reach = before(use.at, lambda event: event is use.event or may_advance(event, use.key), within=loop)
    if reach.events != [use.event]:
        return None
    at = reseeded or _where_passed(use, loop)
    cause = "is made from the same seed" if reseeded else "is never advanced"
    return Report(
        at,
        f"{_name(use, at)} {cause} in the loop at {program.where(loop.at)}, so every iteration gets the same "
        "random numbers; split it on each iteration, or use fold_in with the step",
        [(loop.at, "the loop"), *([(use.at, f"{use.how.value} here")] if at is not use.at else [])],
    )


def _is_a_sweep(use: KeyUse, loop: Loop) -> bool:
    """Whether a function is tried with one key on each of a few listed settings."""
    through_a_call = use.how is not Use.DRAW or bool(use.at.invocations_within(loop))
    carries = any(not isinstance(old, Const) and old.op != ops.UNSTABLE for old, _ in loop.replaced)
    return (
        is_listed(loop)
        and through_a_call
        and not carries
        and isinstance(loop.at.node, ast.For)
        and use.at.loops[0] is not loop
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
    for old, new in _carried_pairs(loop.replaced):
        if identity(old) != identity(use.key) or identity(new) == identity(old):
            continue
        for first in by_key.get(identity(new), ()):
            if first.at.inside(loop) and not first.at.guards_within(loop)[1:]:
                if before(use.at, {first.event}.__contains__, within=loop).events:
                    later, earlier = branching_calls(use, first)
                    return _twice(program, first, use, earlier, later, " on the iteration before")
    return None


def _carried_pairs(replaced: Iterable[tuple[Value, Value]]) -> Iterator[tuple[Value, Value]]:
    for old, new in replaced:
        if isinstance(old, Tuple) and isinstance(new, Tuple):
            yield from _carried_pairs(zip(old.items, new.items, strict=False))
        else:
            yield old, new


def _returned_stale(use: KeyUse) -> Report | None:
    """With no caller in sight, a function that hands back a key that it has used up."""
    invocations = use.at.invocations
    outermost = invocations[-1] if invocations and use.at.entry.function else None
    if not outermost or not isinstance(outermost.result, Tuple) or not use.sure or use.at.guards:
        return None
    if identity(use.key) not in {identity(each) for each in outermost.result.items}:
        return None
    at = invocations[-2].at if len(invocations) > 1 else use.at
    return Report(
        at,
        f"{_name(use, at)} is {use.how.value} here and then returned by {outermost.function.name}(), so the "
        "caller will use it again; split it, use one subkey and return the other",
        cause=use.at,
    )


def _kept_stale(program: Program, use: KeyUse) -> Report | None:
    """With no caller in sight, a method that is made to be called again, and leaves `self.key` as it was."""
    method = use.at.entry.function
    if not method or not method.owner or not use.sure or use.how is Use.INIT:
        return None
    words = hints.words(method.name)
    invocations = use.at.invocations
    owner = invocations[-1].arguments.get("self") if invocations else None
    if (
        _CALLED_OFTEN.isdisjoint(words)
        or not hints.EVALUATION.isdisjoint(words)
        or not isinstance(owner, Object)
    ):
        return None
    if DATACLASS in owner.types or owner.is_duck:
        return None
    field = next((name for name, value in owner.vars.items() if value is original(use.key)), None)
    if not isinstance(field, str) or is_fixed_name(field):
        return None
    changes = (each for each in program.events(AttributeSet) if each.owner is owner and each.name == field)
    if (
        any(each.at.inside(invocations[-1]) for each in changes)
        or after(use.event, lambda event: may_advance(event, use.key)).events
    ):
        return None
    at = invocations[-2].at if len(invocations) > 1 else use.at
    return Report(
        at,
        f"self.{field} is {use.how.value} but never advanced, so every call of {method.name}() gets the same "
        f"random numbers; write self.{field}, subkey = jax.random.split(self.{field}) and use the subkey",
        cause=use.at,
    )
