"""When two immutable values are the same one, and whether a loop moves on from a value."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Choice,
    Const,
    Data,
    Dict,
    List,
    Tuple,
    Value,
    contents_of,
)
from flake8_mlbugs.core.values.sites import Loop
from flake8_mlbugs.domain import ops

_MAX_PATH = 6
_COPIES = (ops.CARRIED, ops.TRACER)
READS = frozenset({ops.ATTRIBUTE, ops.GETITEM, ops.UNPACK, ops.KEY_FOLD_IN})
"""The operations that may give the same value each time."""


def original(value: Value) -> Value:
    """The value itself, for the stand-in or the loop-carried copy of one."""
    while (call := value.origin) and call.op in _COPIES and not isinstance(value, (List, Dict)):
        value = call.args[0]
    return value


def _steps(value: Value) -> tuple[Hashable, list[Value]] | None:
    """How a value follows from others, if reading it again is sure to give the same."""
    call = value.origin
    if call is None or call.op not in READS:
        return None
    if isinstance(value, Attribute):
        return value.name, [value.owner]
    if call.op != ops.ATTRIBUTE and len(call.args) == 2:
        index = original(call.args[1])
        fixed = isinstance(index, Const) and index.value is not None
        if fixed or index.op == ops.COUNTER or isinstance(index, Argument):
            return call.op == ops.KEY_FOLD_IN, call.args
    return None


def identity(value: Value, depth: int = 0) -> Hashable:
    """Equal for two reads of `keys[0]`, `state.key` or `fold_in(key, step)`."""
    value = original(value)
    if isinstance(value, Const):
        return (value.value,)
    steps = _steps(value) if depth < _MAX_PATH else None
    return (steps[0], *[identity(each, depth + 1) for each in steps[1]]) if steps else value


def determinants(value: Value) -> Iterator[Value]:
    """A value, and all that it was read from."""

    def sources(each: Value) -> Iterable[Value]:
        steps = _steps(each)
        return map(original, steps[1]) if steps else ()

    return ancestors(original(value), sources)


def roots(value: Value) -> list[Value]:
    """The values that settle which one `value` is."""
    value = original(value)
    parts = determinants(value) if _steps(value) else (value,)
    return [each for each in parts if not isinstance(each, Const) and not _steps(each)]


def held(value: Value, *, surely: bool = False) -> set[Hashable]:
    """The identities of a value and of what it holds; with `surely`, on every path."""
    if isinstance(source := original(value), Data) and not isinstance(source, Choice):
        return {identity(source)}

    def contents(each: Value) -> Iterable[Value]:
        return (
            ()
            if surely and isinstance(each, Choice)
            else contents_of(original(each) if isinstance(each, Data) else each)
        )

    return {identity(each) for each in ancestors(value, contents)}


def moves_on(loop: Loop, value: Value) -> bool:
    """Whether the next iteration finds another value where this one found `value`."""
    parts = {identity(each) for each in determinants(value) if not isinstance(each, Const)}
    fields = [each for each in determinants(value) if isinstance(each, Attribute)]
    for old, new in carried_pairs(loop.replaced):
        found = parts & held(old)
        if found and not found <= held(new, surely=True):
            if not any(original(each.owner) is original(old) and _keeps(new, each) for each in fields):
                return True
    return False


def carried_pairs(replaced: Iterable[tuple[Value, Value]]) -> Iterator[tuple[Value, Value]]:
    """What an iteration finds and what it leaves in its place, with tuples taken apart."""
    for old, new in replaced:
        if isinstance(old, Tuple) and isinstance(new, Tuple) and len(old.items) == len(new.items):
            yield from carried_pairs(zip(old.items, new.items, strict=True))
        else:
            yield old, new


def _keeps(record: Value, field: Attribute) -> bool:
    """Whether on every path a record is the field's owner, or a copy in which only others were replaced."""
    owner = original(field.owner)

    def sources(each: Value) -> list[Value]:
        made = each.origin
        if each is owner or made is None:
            return []
        if isinstance(each, Choice):
            return [*map(original, each.options())]
        is_copy = (
            made.op == ops.UPDATED_COPY and made.name in ("replace", "_replace") and not made.open_keywords
        )
        return [original(made.first)] if is_copy and field.name not in made.keywords else []

    return all(each is owner or sources(each) for each in ancestors(original(record), sources))


def hands_back(result: Value, value: Value) -> bool:
    """Whether a result surely holds the value: in a tuple, or in a copy with other fields replaced."""

    if isinstance(result, Choice):
        return all(hands_back(each, value) for each in result.options())

    def parts(each: Value) -> Iterable[Value]:
        is_open = isinstance(each, Tuple) or each.op == ops.UPDATED_COPY
        return contents_of(each) if is_open else ()

    field = original(value)
    return any(
        identity(each) == identity(value)
        or (isinstance(field, Attribute) and each.op == ops.UPDATED_COPY and _keeps(each, field))
        for each in ancestors(result, parts)
    )


def stuck_in(value: Value, loops: Iterable[Loop]) -> Loop | None:
    """The first of these loops, innermost first, whose every iteration starts from this same value."""
    sources = roots(value)
    if any(isinstance(each, Tuple) and each is not original(value) for each in sources):
        # An item of a tuple of unknown length may have been made at any time.
        return None
    for loop in loops:
        if any(loop.spans(each.born) or _numbers_the_rounds(each, loop) for each in sources):
            return None
        if not moves_on(loop, value):
            return loop
    return None


def _numbers_the_rounds(value: Value, loop: Loop) -> bool:
    """The counter of `enumerate` over a known list is made with the list, ahead of the loop."""
    items = loop.iterable
    return value.op == ops.COUNTER and items is not None and value in ancestors(items, contents_of)


def stands_for_many(value: Value, loops: Iterable[Loop], now: int) -> bool:
    """Whether a finished loop made a value on each iteration, as a generator or comprehension does."""
    sources = roots(value)
    for loop in loops:
        if not loop.spans(now) and any(loop.spans(each.born) for each in sources):
            parts = {identity(each) for each in determinants(value) if not isinstance(each, Const)}
            if all(parts.isdisjoint(held(new)) for _, new in loop.replaced):
                return True
    return False
