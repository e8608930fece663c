"""Which calls use up a random key, and what a use is for."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.flow.events import Event
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.definitions import Function
from flake8_mlbugs.core.values.kinds import Attribute, Const, Data, Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import KeyUsed, Use
from flake8_mlbugs.domain.identities import READS, determinants, identity, original, roots
from flake8_mlbugs.domain.streams import runs_without_noise, streams, streams_read
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.wording import receiver_text
from flake8_mlbugs.source.syntax import called_name, mentions

_KEY_PARAMETERS = frozenset({"key", "rng", "rngs", "seed", "rng_key", "prng_key", "random_key"})
_KEEPERS = frozenset(
    split(
        "save log replicate put append create replace write dump check checkpoint device shard print "
        "fold assert is to as set add extend validate restore info debug convert "
        "hash hashable not tracer tabulate"
    )
)
"""Words in the names of functions that store or inspect a key, and draw nothing."""
_NOT_CALLS = (Reason.DECORATOR, Reason.ITERATOR, Reason.MANAGER, Reason.CALLER, Reason.ORDER)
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

    @property
    def shuffles_rows(self) -> bool:
        """Whether it puts an array in an order, as opposed to drawing indices."""
        if self.at.name not in ("jax.random.permutation", "jax.random.choice") or len(self.at.args) < 2:
            return False
        rows = self.at.args[1]
        return not isinstance(rows, Const) and rows.op != ops.LEN and "builtins.int" not in rows.types

    def seen_beside(self, other: KeyUse) -> tuple[Site, Value | None]:
        """The call that leads here from the function that leads to both uses, and its result."""
        own = self.at.invocations_apart_from(other.at)
        return (own[-1].at, own[-1].result) if own else (self.at, self.at.result)


def _is_key(value: Value) -> bool:
    value = original(value)
    if value.op in READS:
        return any(each.op in _MAKE_KEYS for each in determinants(value))
    return value.op in _MAKE_KEYS


def uses_by_key(program: Program) -> dict[Hashable, list[KeyUse]]:
    """For each key's identity, its uses in the order of the run."""
    groups: dict[Hashable, list[KeyUse]] = {}
    for used in program.events(KeyUsed):
        groups.setdefault(identity(used.key), []).append(KeyUse(used, used.at, used.key, used.how))
    for unseen in program.events(Unseen):
        for use in _handed_over(unseen):
            if (which := identity(use.key)) in groups or _is_key(use.key):
                groups.setdefault(which, []).append(use)
    return {
        which: sorted(uses, key=lambda use: use.at.born)
        for which, uses in groups.items()
        if not _may_be_fresh(uses[0].key)
    }


def _may_be_fresh(key: Value) -> bool:
    """A property passes on an unknown object's attribute, which may split anew on each read."""
    key = original(key)
    readers = key.origin.invocations[:1] if isinstance(key, Attribute) and key.origin else ()
    return any(each.function.kind == "property" for each in readers)


def subkey_users(program: Program, split: KeyUse) -> list[Site]:
    """The calls that use up a subkey of a split, or are out of sight and given one."""
    return program.shared(_users_by_root).get(split.at.result, [])


def _users_by_root(program: Program) -> dict[Value | None, list[Site]]:
    given = [(each.at, each.key) for each in program.events(KeyUsed)]
    given += [(each.at, value) for each in program.events(Unseen) for value in each.at.inputs]
    users: dict[Value | None, list[Site]] = {}
    for at, value in given:
        for root in roots(value):
            users.setdefault(root, []).append(at)
    return users


def _handed_over(unseen: Unseen) -> Iterator[KeyUse]:
    call = unseen.at
    if unseen.reason in _NOT_CALLS or (len(call.args) <= call.is_method and not call.keywords):
        return
    name = called_name(call.node)
    words = hints.words(name)
    if name[:1].isupper() or not (_KEEPERS.isdisjoint(words) or words[:1] == ("sample",)):
        return
    if "apply" in words and runs_without_noise(call):
        return
    given = call.args[1:] if call.is_method else list(call.args)
    for keyword in filter(_KEY_PARAMETERS.__contains__, call.keywords):
        value = call.keywords[keyword]
        given += streams_read(value) if "apply" in words else streams(value)
    given += _closed_over(call)
    how = Use.INIT if "init" in words else Use.HANDED
    sure = not _CONSUMERS.isdisjoint(words) or (name == "step" and "env" in receiver_text(call, ""))
    if isinstance(unseen.callee, Function) and not sure:
        # A project function that was not followed shows by its parameters whether it takes a key.
        pairs = zip(unseen.callee.positional_parameters, call.args, strict=False)
        given = [value for parameter, value in pairs if parameter.arg in _KEY_PARAMETERS]
    for value in dict.fromkeys(given):
        if isinstance(value, Data):
            yield KeyUse(unseen, call, value, how, sure)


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
