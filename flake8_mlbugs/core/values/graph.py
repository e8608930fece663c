"""Walks the value graph: from a value back through the operations that made it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator

from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.effort import spend
from flake8_mlbugs.core.values.kinds import Choice, Const, Data, Dict, List, Tuple, Value, contents_of
from flake8_mlbugs.core.values.ops import Op

_LOOKS_AT_ONCE = 128
_CONTAINERS = frozenset({Tuple, List, Dict})
ORDERINGS = frozenset({ops.LT, ops.LE, ops.GT, ops.GE})
COMPARISONS = ORDERINGS | {ops.EQ, ops.NE}
JOINS = frozenset({ops.EITHER, ops.CARRIED})
"""Operations that the analysis inserts where paths or iterations meet. They change nothing."""


def inputs_of(value: Value) -> Iterable[Value]:
    """What a value was made from; for a container, what it holds."""
    if type(value) in _CONTAINERS:
        return contents_of(value)
    call = value.origin
    if call is None:
        return ()
    return call.inputs if call.keywords or call.rest else call.args


def ancestors(value: Value, inputs: Callable[[Value], Iterable[Value]] = inputs_of) -> Iterator[Value]:
    """The value and all that it was made from, nearest first. `inputs` decides where the walk goes on."""
    yield value
    seen = {value}
    queue = [value]
    for each in queue:
        for source in inputs(each):
            if source not in seen:
                seen.add(source)
                if type(source) is not Const:
                    queue.append(source)
                if not len(seen) % _LOOKS_AT_ONCE:  # most walks are given up before their end
                    spend(_LOOKS_AT_ONCE)
                yield source
    spend(len(seen) % _LOOKS_AT_ONCE)


def new_ancestors(
    values: Iterable[Value], seen: set[Value], inputs: Callable[[Value], Iterable[Value]] = inputs_of
) -> Iterator[Value]:
    """As `ancestors`, less those in `seen`, which grows. Walks that share it cost one walk together."""
    queue = [each for each in dict.fromkeys(values) if each not in seen]
    seen.update(queue)
    for each in queue:
        yield each
        if type(each) is not Const:
            for source in inputs(each):
                if source not in seen:
                    seen.add(source)
                    queue.append(source)


def second_operand(call: Call) -> Value:
    """`b` in `a / b`, `div(a, b)` or `div(a, other=b)`; an unknown if the call has none."""
    return call.args[1] if len(call.args) > 1 else call.keywords.get("other") or Data()


def unwrapped(value: Value, through: frozenset[Op]) -> Value:
    """Go back through the first input for as long as the operation is one of `through`."""
    while value.origin and value.origin.op in through and value.origin.args:
        value = value.origin.args[0]
    return value


def ancestors_through(value: Value, through: Collection[Op]) -> Iterator[Value]:
    """As `ancestors`, but the walk goes on only through these operations."""
    return ancestors(value, lambda each: inputs_of(each) if each.op in through else ())


def operands_through(value: Value, through: Collection[Op]) -> Iterator[Value]:
    """As `ancestors_through`, less keyword arguments: the parts of a condition or a formula."""
    return ancestors(value, lambda each: each.origin.args if each.origin and each.op in through else ())


def ancestors_up_to(value: Value, ends: Collection[Value | None]) -> Iterator[Value]:
    """As `ancestors`, but the walk does not go on behind these values."""
    return ancestors(value, lambda each: () if each in ends else inputs_of(each))


def nested_in(value: Value) -> Iterator[Value]:
    """The value, and all that it holds through plain containers and choices."""
    return ancestors(
        value, lambda each: contents_of(each) if isinstance(each, (Tuple, List, Dict, Choice)) else ()
    )
