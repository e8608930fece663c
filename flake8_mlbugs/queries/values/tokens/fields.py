"""Finds what a field of a row or a batch was made of."""

from __future__ import annotations

from flake8_mlbugs.core.run.subscripts import SLICE
from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.graph import (
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import (
    Attribute,
    Data,
    Tuple,
    Value,
    constant,
    entries_of,
    exact_items,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import (
    COLLATED,
)
from flake8_mlbugs.domain.ops import Op

CONVERSIONS = frozenset(
    {ops.TO, ops.CAST, ops.COPY, ops.DETACH, ops.DATA, ops.TENSOR, ops.NUMPY, ops.TOLIST, ops.IDENTITY}
    | {Op(f".{name}") for name in ("copy", "pin_memory", "type")}
)
RESHAPES = frozenset(
    {ops.RESHAPE, ops.FLATTEN, ops.SQUEEZE, ops.UNSQUEEZE, ops.EXPAND, ops.REPEAT, ops.REARRANGE}
)
_SAME_FIELDS = frozenset({ops.TO, ops.BATCH, ops.COPY, ops.CARRIED, ops.MOVE_MODULE})


def key_of(value: Value) -> str | None:
    """The name under which it was read from a mapping."""
    made = value.origin
    if isinstance(value, Attribute):
        return value.name
    is_read = made and len(made.args) > 1 and made.op in (ops.GETITEM, Op(".get"), Op(".pop"))
    key = constant(made.args[1]) if made and is_read else None
    return key if isinstance(key, str) else None


def whole_of(field: Value) -> Value:
    """The mapping that a field was read from, before it was moved or batched."""
    return unwrapped(field.origin.first, _SAME_FIELDS) if field.origin else field


def sources_of(part: Value) -> list[Value]:
    """What was put into a field or a place of a batch. Empty if that is not known."""
    made = part.origin
    if made is None or not made.args:
        return []
    if source := made.keywords.get("source"):
        return [source]
    if isinstance(part, Data) and COLLATED in part.vars:
        return [part.vars[COLLATED]]
    whole, key = whole_of(part), key_of(part)
    if key is not None:
        held = [entries_of(each).get(key) for each in whole.options()]
    elif made.op in (ops.UNPACK, ops.GETITEM) and isinstance(whole, Data) and COLLATED in whole.vars:
        held = [_item(each, constant(made.args[1])) for each in whole.vars[COLLATED].options()]
    else:
        return []
    return [each for each in held if each] if all(held) and part not in held else []


def _item(sequence: Value, place: object) -> Value | None:
    items = exact_items(sequence) or ()
    return items[place] if isinstance(place, int) and -len(items) <= place < len(items) else None


def is_slice(index: Value) -> bool:
    return index.types == SLICE and index.origin is not None


def bounds_of(index: Value) -> tuple[Value, Value, Value]:
    assert index.origin
    start, stop, step = index.origin.args
    return start, stop, step


def takes_all(index: Value) -> bool:
    """`:`, `...` or `None`."""
    if is_slice(index):
        return all(constant(each, UNKNOWN) is None for each in bounds_of(index))
    return constant(index, UNKNOWN) in (None, Ellipsis)


def indices_of(index: Value) -> tuple[Value, ...]:
    return index.items if isinstance(index, Tuple) else (index,)


def swaps_first_axes(call: Call) -> bool:
    """For a transpose or a permutation."""
    axes = [constant(each) for each in exact_items(call.args[-1]) or call.args[1:]]
    return axes in ([], [0, 1], [1, 0], [1, 0, 2])
