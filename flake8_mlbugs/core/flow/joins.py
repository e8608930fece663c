"""Joins the values that different paths give to one variable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.flow.guards import opaque_guard
from flake8_mlbugs.core.values import ops
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    Alternative,
    Choice,
    Const,
    Data,
    Some,
    TooMany,
    Tuple,
    Value,
    forgetting,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.values.sites import Site

_FEW = 8
"""Past this many tensors or constants, what they share says as much as the list of them."""
_MAX_GUARDS = 64
"""Of one alternative. The older ones become a condition that nothing is known of."""
MAX_ITEMS = 96
_NONE_KEY = type(None), None


def join(alternatives: Sequence[Alternative], at: Site) -> Value:
    """The one value, if all are the same; else a Choice, or past its limit a Data with the shared facts."""
    first = alternatives[0][1]
    for _, value in alternatives:
        if value is not first:
            break
    else:
        return first
    if type(first) is Tuple and (joined := _join_tuples(alternatives, at)):
        return joined
    distinct: dict[object, Alternative] = {}
    for guards, value in alternatives:
        for inner, option in value.alternatives if type(value) is Choice else (((), value),):
            both = inner + guards
            if len(both) > _MAX_GUARDS:
                both = (opaque_guard(), *both[1 - _MAX_GUARDS :])
            key = (type(option.value), option.value) if isinstance(option, Const) else option
            if key in distinct:
                both = tuple(filter(both.__contains__, distinct[key][0]))
            distinct[key] = both, option
    flat = tuple(distinct.values())
    if len(flat) == 1:
        return flat[0][1]
    origin = Call(at.node, at.context, at.previous, ops.EITHER, [value for _, value in flat])
    result: Data = Choice(origin, flat)
    if isinstance(result, Choice) and len(flat) > (limits.ALTERNATIVES if result.holds_objects else _FEW):
        result = TooMany(origin) if result.holds_objects else Data(origin)
        if type(result) is TooMany:
            at.entry.overflows.append(result)
    distinct.pop(_NONE_KEY, None)
    _share_facts(result, list(distinct.values()))
    return result


def _share_facts(result: Data, alternatives: Sequence[Alternative]) -> None:
    types, scaled, shape = alternatives[0][1].types, None, None
    for _, each in alternatives:
        if each.types != types:
            types = tuple(filter(each.types.__contains__, types))
        if each.scales:
            scaled = each.scales[0]
        shape = shape or each.shape
    # The bounds of a slice are read from its origin, which a join does not keep.
    result.types = () if types == ("builtins.slice",) else types
    if shape:
        result.shape = shape.join([each.shape for _, each in alternatives])
    if scaled:
        result.scales = scaled.join(alternatives)


def _join_tuples(alternatives: Sequence[Alternative], at: Site) -> Tuple | None:
    """Tuples of one known length join item by item."""
    tuples = [value for _, value in alternatives if isinstance(value, Tuple) and value.exact]
    if len(tuples) < len(alternatives) or len({len(each.items) for each in tuples}) > 1:
        return None
    guards = [each for each, _ in alternatives]
    columns = zip(*(each.items for each in tuples), strict=True)
    return Tuple(tuple(join([*zip(guards, column, strict=True)], at) for column in columns), tuples[0].source)


def shared_prefix(sequences: Sequence[Tuple]) -> int:
    """How many leading items all of the sequences have in common."""
    count = 0
    for column in zip(*(each.items for each in sequences), strict=False):
        if any(item is not column[0] for item in column):
            break
        count += 1
    return count


def join_contents(alternatives: Sequence[Alternative], at: Site) -> Value:
    """Join what one list holds on several paths: what only some paths added becomes optional."""
    if joined := _join_tuples(alternatives, at):
        return joined
    guarded = [(guards, value) for guards, value in alternatives if isinstance(value, Tuple)]
    if len(guarded) < len(alternatives):
        return join(alternatives, at)
    first = guarded[0][1]
    shared = shared_prefix([value for _, value in guarded])
    extras = [
        Some(each.items[shared:], guards or (opaque_guard(),))
        for guards, each in guarded
        if each.items[shared:]
    ]
    return bounded(Tuple((*first.items[:shared], *extras), first.source))


def bounded(sequence: Tuple) -> Tuple:
    """Past a limit, keep the ends of a sequence and forget the middle."""
    items = sequence.items
    if len(items) <= MAX_ITEMS:
        return sequence
    keep = MAX_ITEMS // 4
    return Tuple((*items[:keep], Some((forgetting(items[keep:-keep]),)), *items[-keep:]), sequence.source)
