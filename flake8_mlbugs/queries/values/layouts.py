"""Where the heads and the features of a tensor lie, from the operations around it where sizes are unknown."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS, ancestors, inputs_of, operands_through, unwrapped
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Const,
    Data,
    Some,
    Value,
    constant,
    exact_items,
    sequence_of,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.identities import identity
from flake8_mlbugs.domain.tensors import ATTENTION_RANK, Role
from flake8_mlbugs.domain.tensors.axes import known_axis
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.attention import attentions_behind
from flake8_mlbugs.queries.values.tensor_uses import CONVERSIONS, ELEMENTWISE, PRODUCTS
from flake8_mlbugs.queries.values.users import descendants, users_of

_MAX_RANK = 5
_MOVES = frozenset({ops.TRANSPOSE, ops.PERMUTE})
_NEW_LAYOUT = _MOVES | PRODUCTS | {ops.LINEAR, ops.CONV, ops.REARRANGE, ops.SIZE, ops.SHAPE, ops.SQUEEZE}
_READ_CHANNELS = frozenset({ops.CONV, ops.CONV_TRANSPOSE, ops.BATCH_NORM, ops.INTERPOLATE})
_STEPS_BEHIND_HEADS = ([1, 2], [2, 1], [-3, -2], [-2, -3], [0, 2, 1, 3], [2, 0, 3, 1, 4])
_HEADS_FIRST = re.compile(
    r"(\w+) (?P<steps>\w+) \((\w+ )?(?P<heads>\w+) (?P<part>\w+)\)"
    r" ?-> ?(\w+ )?\1 (?P=heads) (?P=steps) (?P=part)"
)
_ATTENDING = PRODUCTS | {ops.SCALED_DOT_PRODUCT_ATTENTION}
_SAME_LAYOUT = ELEMENTWISE | {ops.CAT}


def written_sizes(call: Call) -> Sequence[Value]:
    """The sizes of a reshape or the order of a permute, if their number is known."""
    given = [*call.args[1:], *call.rest] or list(call.keywords.values())
    listed = sequence_of(given[0]) if len(given) == 1 else None
    sizes = listed.items if listed else given
    return () if Some in map(type, sizes) else sizes


def _is_same(one: Value, other: Value) -> bool:
    axes = [getattr(each, "axis", None) for each in (one, other)]
    if axes[0] and axes[1]:
        return bool(axes[0].size == axes[1].size)
    if any(axis and axis.source is size for axis, size in zip(axes, (other, one), strict=True)):
        return True
    return identity(one) == identity(other) and constant(one) != -1


def _is_one(size: Value) -> bool:
    return constant(size) == 1


class _Cut(NamedTuple):
    """Features were cut into heads by `at`, and `move` put the heads ahead of the steps."""

    at: Call
    move: Call
    steps: Value | None
    heads: Value
    part: Value | None


def heads_left_ahead(merge: Call) -> Call | None:
    """What put heads ahead of steps, if the result of attention is merged without undoing that."""
    sizes = written_sizes(merge)
    if len(sizes) != 3 or _is_one(sizes[1]) or sizes[0].op == ops.MUL:
        return None
    for query, value in attentions_behind(merge.first):
        cuts = list(_cuts_behind(query)) if query else []
        if any(cut.steps and _is_one(cut.steps) for cut in cuts):
            continue  # one query needs nothing moved
        for cut in cuts or _cuts_behind(value):
            if _keeps_the_heads(sizes, cut) or _has_one_head(cut):
                continue
            is_written = cut.steps is not None and constant(cut.steps) != -1
            if cut.steps and _is_same(sizes[1], cut.steps):
                return cut.move
            if not is_written and hasattr(sizes[1], "axis"):
                return cut.move
            if cuts and (not is_written or constant(sizes[1]) == -1) and _is_whole_width(sizes[2], cut):
                return cut.move
    return None


def heads_cut_in_place(program: Program, reshape: Call) -> Call | None:
    """The transpose of a sibling projection, if this one is viewed as `[batch, heads, steps, part]`."""
    sizes = written_sizes(reshape)
    if len(sizes) != 4 or any(map(_is_one, sizes[1:3])) or not reshape.invocations:
        return None
    if not (made := _maker_of(reshape.first)) or (made.op != ops.LINEAR and not made.unseen):
        return None
    moves = program.calls_in(reshape.invocations[0], *_MOVES)
    for cut in (
        cut for move in moves if move.invocations[0] is reshape.invocations[0] for cut in _cuts_of(move)
    ):
        sibling = _maker_of(cut.at.first)
        if not sibling or (sibling.op == ops.LINEAR) != (made.op == ops.LINEAR) or not cut.steps:
            continue
        if _is_one(cut.steps) or _is_same(cut.heads, sizes[2]) or not _is_same(cut.heads, sizes[1]):
            continue
        if cut.part and (_is_same(cut.part, sizes[3]) or _is_same(cut.steps, sizes[2])):
            if made.args[-1:] == sibling.args[-1:] or users_of(program, reshape.result, _ATTENDING):
                return cut.move
    return _sibling_by_pattern(program, reshape, made, sizes)


def _maker_of(value: Value) -> Call | None:
    """Of a tensor that only some branches scale or mask, what made it before that."""
    value = unwrapped(value, CONVERSIONS)
    sources = {
        unwrapped(each.origin.first if each.origin and each.op == ops.MUL else each, CONVERSIONS)
        for each in value.options()
    }
    is_optional = len(sources) == 1 < len(value.options())
    return (sources.pop() if is_optional else value).origin


def _sibling_by_pattern(program: Program, reshape: Call, made: Call, sizes: Sequence[Value]) -> Call | None:
    """The `rearrange` that cuts as many heads from another projection of the same input."""
    steps = known_axis(reshape.first, reshape.first.shape, 1)
    if made.op != ops.LINEAR or not steps or getattr(sizes[2], "axis", None) is not steps:
        return None
    for call in program.calls_in(reshape.invocations[0], ops.REARRANGE):
        sibling = _maker_of(call.first)
        if sibling and sibling.op == ops.LINEAR and sibling.first is made.first:
            if any(
                _is_same(cut.heads, sizes[1]) and not _is_one(cut.heads) for cut in _cuts_by_pattern(call)
            ):
                return call
    return None


def _keeps_the_heads(sizes: Sequence[Value], cut: _Cut) -> bool:
    factors = operands_through(sizes[1], (ops.MUL,))
    return any(_is_same(each, cut.heads) for each in factors) or bool(
        cut.part and _is_same(sizes[2], cut.part)
    )


def _has_one_head(cut: _Cut) -> bool:
    """For good, as opposed to a setting that is 1 for this layer."""
    node = cut.heads.node if isinstance(cut.heads, Const) and cut.heads.value == 1 else None
    return node is not None and node in ast.walk(cut.at.scope_node or node)


def _is_whole_width(width: Value, cut: _Cut) -> bool:
    """Whether it is `heads * part`, as one of the two was worked out from the other."""
    if width.origin and width.op == ops.MUL:
        return any(_is_same(each, cut.heads) for each in width.origin.args)
    quotient = cut.part.origin if cut.part else None
    return quotient is not None and quotient.op == ops.FLOORDIV and _is_same(quotient.first, width)


def _sources(value: Value) -> Iterable[Value]:
    """Rotations, norms and caches leave the axes where they are, also where they are out of sight."""
    made = value.origin
    folds = made is not None and made.op == ops.RESHAPE and 0 < len(written_sizes(made)) < ATTENTION_RANK
    return () if folds or value.op in _NEW_LAYOUT else inputs_of(value)


def _cuts_behind(value: Value) -> Iterator[_Cut]:
    for each in islice(ancestors(value, _sources), limits.CHAIN):
        if each.origin and each.op in _MOVES:
            yield from _cuts_of(each.origin)
        elif each.origin and each.op == ops.REARRANGE:
            yield from _cuts_by_pattern(each.origin)
        elif isinstance(each, Argument) and each.shape and each.shape.rank == ATTENTION_RANK:
            heads, steps, part = (axis.extent for axis in each.shape.axes[1:])
            if heads and steps and isinstance(measured := each.shape.at, Call):
                yield _Cut(measured, measured, steps, heads, part)


def _cuts_of(move: Call) -> Iterator[_Cut]:
    """`view(batch, steps, heads, part).transpose(1, 2)`, with anything between that moves no axis."""
    if [constant(each) for each in written_sizes(move)] not in _STEPS_BEHIND_HEADS:
        return
    for each in islice(
        ancestors(move.first, lambda one: () if _as_cut(one, move) else _sources(one)), limits.CHAIN
    ):
        if cut := _as_cut(each, move):
            yield cut


def _as_cut(value: Value, move: Call) -> _Cut | None:
    made = value.origin
    if made and made.op == ops.RESHAPE and len(sizes := written_sizes(made)) in (4, 5):
        return _Cut(made, move, sizes[1], sizes[-2], sizes[-1])
    if made and made.op == ops.UNFLATTEN and made.const("dim") in (2, -1):
        parts = exact_items(made["sizes"]) or ()
        return _Cut(made, move, None, parts[-2], parts[-1]) if len(parts) in (2, 3) else None
    return None


def _cuts_by_pattern(call: Call) -> Iterator[_Cut]:
    pattern = call.const("pattern")
    found = _HEADS_FIRST.fullmatch(" ".join(pattern.split())) if isinstance(pattern, str) else None
    if found:
        yield _Cut(
            call, call, None, call.keywords.get(found["heads"]) or Data(), call.keywords.get(found["part"])
        )


def own_axis_moved(reshape: Call) -> int | None:
    """The place of an axis of a tensor of unknown rank whose size the reshape writes on the wrong side."""
    sizes, tensor = written_sizes(reshape), reshape.first
    if len(sizes) < 3 or (tensor.shape and not tensor.shape.open and not tensor.shape.guessed):
        return None
    measured = {
        place: axis for place in range(-1, _MAX_RANK) if (axis := known_axis(tensor, tensor.shape, place))
    }
    written = [getattr(each, "axis", None) for each in sizes]
    places = [
        next((n for n, axis in measured.items() if axis is each and each.size != 1), None) for each in written
    ]
    leading = [each for each in places if each is not None and each >= 0]
    if len(set(leading)) == len(leading) and leading != sorted(leading):
        return next(one for one, other in pairwise(leading) if one > other)
    if places[0] != 0 or any(map(_is_one, sizes)):
        return None
    if places[1:] == [None, 1] and (max(measured) > 1 or _is_a_map(tensor)):
        return 1
    return -1 if places[1:] == [-1, None, None] and -1 not in map(constant, sizes) else None


def _is_a_map(tensor: Value) -> bool:
    """Whether it has a convolution's channels, and more than one entry behind them."""
    axes = tensor.shape.axes if tensor.shape and not tensor.shape.guessed else ()
    made = axes[0].at if axes and axes[0].role is Role.FEATURE else None
    is_convolved = isinstance(made, Call) and made.op in (ops.CONV, ops.CONV_TRANSPOSE)
    return is_convolved and any(each.size != 1 for each in axes[1:])


def is_only_viewed_again(program: Program, reshape: Call) -> bool:
    """Whether its input is a view that the same function made for nothing else, so that it does nothing."""
    made = unwrapped(reshape.first, CONVERSIONS - JOINS).origin
    if made is None or made.op != ops.RESHAPE or made.invocations[:1] != reshape.invocations[:1]:
        return False
    return not users_of(program, made.result, _MOVES | PRODUCTS | {ops.GETITEM, ops.SUM, ops.MEAN})


def is_read_channels_first(program: Program, reshape: Call) -> bool:
    """Whether PyTorch's layers for maps take axis 1 of the result for its channels."""
    users = descendants(program, reshape, _SAME_LAYOUT | _READ_CHANNELS, _SAME_LAYOUT)
    return any(each.op in _READ_CHANNELS and each.name.startswith("torch.") for each in users)
