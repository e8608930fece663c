"""Which calls use up a random key."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import KeyUsed, Unseen, Use
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Event, Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import called_name, mentions, receiver_text
from flake8_mlbugs.queries.values import (
    READS,
    Call,
    Data,
    Dict,
    Function,
    Value,
    contents_of,
    determinants,
    identity,
    original,
    split,
)

_KEY_PARAMETERS = frozenset({"key", "rng", "rngs", "seed", "rng_key", "prng_key", "random_key"})
_KEEPERS = frozenset(
    split(
        "save log replicate put append create replace write dump check checkpoint device shard print "
        "fold assert is to as set add extend validate restore info debug convert "
        "hash hashable not tracer tabulate"
    )
)
"""Words in the names of functions that store or inspect a key, and draw nothing."""
_MAKE_KEYS = frozenset({ops.KEY_FROM_SEED, ops.KEY_SPLIT, ops.KEY_FOLD_IN, ops.KEY_FRESH})
_CONSUMERS = frozenset({"sample", "rsample", "reset", "init", "apply", "generate", "dropout"})


class KeyUse(NamedTuple):
    """A key was used up by `at`, which is `event` in the flow graph."""

    event: Event
    at: Call
    key: Value
    how: Use
    sure: bool = True
    """False for unseen code, which may only derive other keys from it with `fold_in`."""


def is_key(value: Value) -> bool:
    value = original(value)
    if value.op in READS:
        return any(each.op in _MAKE_KEYS for each in determinants(value))
    return value.op in _MAKE_KEYS


def uses_by_key(program: Program) -> list[list[KeyUse]]:
    """For each key, its uses in the order of the run."""
    groups: dict[Hashable, list[KeyUse]] = {}
    for used in program.events(KeyUsed):
        groups.setdefault(identity(used.key), []).append(KeyUse(used, used.at, used.key, used.how))
    if groups or program.calls(ops.KEY_FROM_SEED, ops.KEY_FOLD_IN):
        drawn = set(groups)
        for escape in program.events(Unseen):
            for use in _handed_over(escape):
                if (which := identity(use.key)) in drawn or is_key(use.key):
                    groups.setdefault(which, []).append(use)
    return [
        sorted(uses, key=lambda use: use.at.born)
        for uses in groups.values()
        if len(uses) > 1 or uses[0].at.invocations or uses[0].at.loops
    ]


def _handed_over(escape: Unseen) -> Iterator[KeyUse]:
    call = escape.at
    if len(call.args) <= call.is_method and not call.keywords:
        return
    name = called_name(call.node)
    words = hints.words(name)
    if name[:1].isupper() or not _KEEPERS.isdisjoint(words):
        return
    given = call.args[1:] if call.is_method else list(call.args)
    for keyword in filter(_KEY_PARAMETERS.__contains__, call.keywords):
        value = call.keywords[keyword]
        given += contents_of(value) if isinstance(value, Dict) else [value]
    given += _closed_over(call)
    how = Use.INIT if "init" in words else Use.HANDED
    sure = not _CONSUMERS.isdisjoint(words) or (name == "step" and "env" in receiver_text(call, ""))
    if isinstance(escape.callee, Function) and not sure:
        # A project function that was not followed shows by its parameters whether it takes a key.
        pairs = zip(escape.callee.positional_parameters, call.args, strict=False)
        given = [value for parameter, value in pairs if parameter.arg in _KEY_PARAMETERS]
    for value in dict.fromkeys(given):
        if isinstance(value, Data):
            yield KeyUse(escape, call, value, how, sure)


def may_advance(event: Event, key: Value) -> bool:
    """Whether unseen code got at the object that keeps the key, and may have replaced it."""
    if not isinstance(event, Unseen):
        return False
    if any(identity(each) == identity(key) for each in event.at.inputs):
        return False
    return event.reaches(original(key))


def branching_calls(first: KeyUse, second: KeyUse) -> tuple[Site, Site]:
    """The two calls, in one function, that lead to the two uses."""

    def outermost(use: KeyUse, other: KeyUse) -> Site:
        own = use.at.invocations_apart_from(other.at)
        return own[-1].at if own else use.at

    return outermost(first, second), outermost(second, first)


def _closed_over(call: Call) -> list[Value]:
    """The key parameters that a nested function takes along, as a loss does that is handed to a trainer."""
    found = []
    for function in call.inputs:
        if isinstance(function, Function) and (caller := next(iter(function.at.invocations), None)):
            for name in filter(_KEY_PARAMETERS.__contains__, caller.arguments):
                key = caller.arguments[name]
                own = {each.arg for each in function.positional_parameters}
                if function.closure.vars.get(name) is key and name not in own:
                    if mentions(function.node, name):
                        found.append(key)
    return found
