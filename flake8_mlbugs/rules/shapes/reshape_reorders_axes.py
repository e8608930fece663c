from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Reshaped
from flake8_mlbugs.domain.tensors import (
    Axis,
    Role,
    Size,
    cancelled,
    divided,
    joins_distant_axes,
    product,
    quotients_in,
    sole_unknown,
)
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import is_under_a_shape_test, may_be_avoided
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import (
    Call,
    applied_to,
    heads_cut_in_place,
    heads_left_ahead,
    is_attended,
    is_only_viewed_again,
    is_read_channels_first,
    own_axis_moved,
    tensor_uses,
    unwrapped,
    were_cut_together,
)
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.shapes._wording import placed, shape_evidence

_ARITHMETIC = (ops.ADD, ops.SUB, ops.MUL, ops.DIV)


@rule("MLB013", Level.ERROR, default_up_to=Extent.FUNCTION)
def reshape_reorders_axes(program: Program) -> Iterator[Report]:
    """`view` or `reshape` is used to move an axis.

    Both keep the elements in their order, and only cut that order up anew. The result has the wanted shape,
    but its rows are made of pieces of different examples, steps or channels.

    ## Example
    ```python
    import torch


    def split_heads(x: torch.Tensor, heads):
        batch, steps, width = x.shape
        return x.view(batch, heads, steps, width // heads)
    ```

    ## Fix
    ```python
    import torch


    def split_heads(x: torch.Tensor, heads):
        batch, steps, width = x.shape
        return x.view(batch, steps, heads, width // heads).transpose(1, 2)
    ```

    ## When to ignore
    When the axes that are passed all have the size 1, or trained weights rely on the mixed order. A
    finding is in preview if the input gets its shape behind a test of a shape, which may never hold.
    So is one on the result of `repeat`, or of a pooling that may leave one pixel. Where only the sizes show
    the move, and no heads, windows or layer's features, it is a default finding only on the file's own run.
    """
    asserted_units = tensor_uses.asserted_units(program)
    reported = set()
    for each in program.events(Reshaped):
        units = [1, *(size for at, size in asserted_units if at.born < each.at.born)]
        if (proved := _mixing(program, each, units)) and not tensor_uses.shifts_rows(program, each.at):
            reported.add(each.at.node)
            shaped, _ = evidence = shape_evidence(each.before)
            is_conditional = isinstance(shaped, Call) and is_under_a_shape_test(shaped)
            is_unproved = is_conditional or _may_have_nothing_to_mix(each)
            yield Report(
                each.at,
                f"{_name(each.at)} turns {placed(program, each.before)} into {each.after} without moving any "
                "element, so entries of different axes get mixed; use permute or transpose to move an axis, "
                "and reshape only to merge or split neighbours",
                [evidence],
                default_up_to=Extent.NONE if is_unproved else proved,
            )
    for call in program.calls(ops.RESHAPE):
        if call.node not in reported and (report := _misplaced_heads(program, call) or _misplaced_axis(call)):
            if not is_under_a_shape_test(call) and not tensor_uses.shifts_rows(program, call):
                reported.add(call.node)
                yield report


def _may_have_nothing_to_mix(reshaped: Reshaped) -> bool:
    """Copies may be cut anew to enlarge a map, and a pooling of unknown extent may leave one pixel."""
    source = unwrapped(reshaped.at.first, tensor_uses.CONVERSIONS)
    if source.op == ops.REPEAT:
        return True
    is_pooled = source.op == ops.POOL and len(reshaped.after.axes) == 2
    return is_pooled and not any(isinstance(each.size, int) for each in reshaped.before.axes[2:])


def _misplaced_heads(program: Program, call: Call) -> Report | None:
    """By the operations alone, for attention whose sizes are out of sight."""
    if move := heads_left_ahead(call):
        problem = (
            f"merges heads that still lie ahead of the steps ({program.where(move)}), so each row mixes "
            "several steps; move them back with transpose(1, 2) first"
        )
    elif move := heads_cut_in_place(program, call):
        problem = (
            "puts the heads ahead of the steps without moving any element, so each head mixes several steps; "
            f"cut the last axis and then transpose, as at {program.where(move)}"
        )
    else:
        return None
    return Report(call, f"{_name(call)} {problem}", [(move, "heads lie ahead of the steps from here")])


def _misplaced_axis(call: Call) -> Report | None:
    if (place := own_axis_moved(call)) is None or _has_no_order(call) or tensor_uses.cuts_padded_rows(call):
        return None
    return Report(
        call,
        f"{_name(call)} is given the size of axis {place} of its input at another place, but moves no "
        "element, so entries of different axes get mixed; use permute or transpose to move an axis",
        default_up_to=Extent.SCRIPT,
    )


def _name(call: Call) -> str:
    return call.name.rpartition(".")[2]


def _mixing(program: Program, reshaped: Reshaped, units: list[Size]) -> Extent | None:
    """If it mixes axes, how far the sign of that has proved itself. Sizes alone also fit many a trick."""
    before = [axis for axis in reshaped.before.axes if axis.size not in units]
    after = [axis for axis in reshaped.after.axes if axis.size not in units]
    if not before or _only_flattens(before, after) or _may_keep_every_axis(reshaped):
        return None
    whole = not reshaped.before.open and not reshaped.after.open
    if whole and _cuts_for_nothing(program, reshaped, before, after):
        return None if _has_no_order(reshaped.at) or is_under_a_shape_test(reshaped.at) else Extent.ELSEWHERE
    has_meaning = _merges_heads_across_steps(program, reshaped, before, after) or (
        len(after) > 1
        and (
            (whole and len(before) == 4 and _splits_around(after, before))
            or _splits_around(before, after)
            or (reshaped.before.open and _folds_heads_into_batch(before[-1], after))
            or _moves_the_features(program, reshaped, before, after)
            or _makes_a_map_of_tokens(program, reshaped, before, after)
        )
    )
    if not (has_meaning or (len(after) > 1 and whole and _moves_a_known_axis(reshaped, before, after))):
        return None
    if (
        _has_no_order(reshaped.at)
        or tensor_uses.skews(reshaped)
        or _may_be_avoided(program, reshaped, before)
    ):
        return None
    return Extent.ELSEWHERE if has_meaning or is_attended(reshaped.at.first) else Extent.SCRIPT


def _moves_a_known_axis(reshaped: Reshaped, before: list[Axis], after: list[Axis]) -> bool:
    return (
        (_is_accounted_for(reshaped) and _moves_an_axis(before, after))
        or _is_permutation(before, after)
        or (len(before) > 2 and joins_distant_axes(before, after, _free_axis(reshaped), by_numbers=False))
    )


def _cuts_for_nothing(program: Program, reshaped: Reshaped, before: list[Axis], after: list[Axis]) -> bool:
    """Windows, patches or heads are cut out, and put together in another way with nothing moved between."""
    return (
        len(reshaped.before.axes) > max(3, len(reshaped.after.axes))
        and is_only_viewed_again(program, reshaped.at)
        and joins_distant_axes(before, after, _free_axis(reshaped), by_numbers=True)
    )


def _makes_a_map_of_tokens(
    program: Program, reshaped: Reshaped, before: list[Axis], after: list[Axis]
) -> bool:
    """`[batch, tokens, width]` to `[batch, width, rows, columns]`, where the count of tokens is unknown."""
    width = before[-1]
    if len(after) not in (4, 5) or reshaped.after.open:
        return False
    if len(before) != 3 and not (reshaped.before.open and len(before) == 1):
        return False
    channels, *grid = after[1:]
    if any(_elements(after[n:]) == width.size for n in range(1, len(after))):
        return False
    if len(before) == 3 and not isinstance(before[1].size, int) and before[1].size == _elements(grid):
        return before[0].size == after[0].size
    if width.role is not Role.FEATURE:
        return False
    if channels.size == width.size:
        return all(each.size != width.size for each in before[:-1])
    # A layer's width is fixed, so it is not what a grid that was measured at run time is cut from.
    is_measured = all(each.extent and not isinstance(each.size, int) for each in grid)
    return (
        _is_free(reshaped, channels)
        and len(before) == 3
        and (is_measured or reshaped.after.guessed)
        and (isinstance(width.size, int) or sole_unknown(width.size) is not None)
        and is_read_channels_first(program, reshaped.at)
    )


def _free_axis(reshaped: Reshaped) -> Axis | None:
    return next((each for each in reshaped.after.axes if _is_free(reshaped, each)), None)


def _may_be_avoided(program: Program, reshaped: Reshaped, before: list[Axis]) -> bool:
    """Attention that cuts its own heads lays them out in one way, whatever its callers give it."""
    if (
        len(before) == 4
        and were_cut_together(program, before[1], before[3])
        and is_attended(reshaped.at.first)
    ):
        return is_under_a_shape_test(reshaped.at)
    return may_be_avoided(reshaped.at, by_raising=False)


def _only_flattens(before: list[Axis], after: list[Axis]) -> bool:
    """The usual `[N, C, H, W]` to `[N, C * H * W]`, which is quick to tell."""
    return len(after) == 2 < len(before) and _is_same(before[0], after[0])


def _may_keep_every_axis(reshaped: Reshaped) -> bool:
    """Whether the last axes stay in place, if sizes that cannot be compared are equal.

    An axis of 1 may be asked for by a variable, and a broadcast may have lost the name of a size.
    """
    old, new = reshaped.before.axes, reshaped.after.axes
    if len(new) < 3 or len(old) < len(new):
        return False
    pairs = list(zip(old[::-1], new[::-1], strict=False))
    changed = [(was, now) for was, now in pairs if was.size != now.size and not _is_free(reshaped, now)]
    if len(old) == len(new) and changed and all(_is_said_to_be_one(*each) for each in changed):
        return True
    if len(changed) != 1:
        return False
    was, now = changed[0]
    if was.size == 1:
        return len(old) == len(new) and not isinstance(now.size, int)
    is_lost = isinstance(was.at, Call) and was.at.op in _ARITHMETIC and was.source is was
    return is_lost and _is_free(reshaped, new[0])


def _is_said_to_be_one(was: Axis, now: Axis) -> bool:
    return now.size == 1 and sole_unknown(was.size) is not None


def _elements(axes: Sequence[Axis]) -> Size:
    return cancelled(product(each.size for each in axes))


def _is_same(one: Axis, other: Axis) -> bool:
    return one.source is other.source if isinstance(one.size, int) else one.size == other.size


def _moves_an_axis(before: list[Axis], after: list[Axis]) -> bool:
    """Whether an axis is found again with other things before it and after it."""
    for axis in before:
        if any(_is_same(axis, each) for each in after):
            pairs = list(itertools.product(_surroundings(before, axis.size), _surroundings(after, axis.size)))
            if all(old[0] != new[0] and old[1] != new[1] for old, new in pairs):
                if any(_has_passed(old, new, before[0].size == after[0].size) for old, new in pairs):
                    return True
    return False


def _surroundings(axes: list[Axis], size: Size) -> list[tuple[Size, Size]]:
    """For each axis of this size, the product of the sizes before it and that of those after it."""
    return [
        (_elements(axes[:n]), _elements(axes[n + 1 :])) for n, each in enumerate(axes) if each.size == size
    ]


def _is_accounted_for(reshaped: Reshaped) -> bool:
    """Whether `-1`, if there is one, comes out even. If not, the sizes are related in a way out of sight."""
    made = (each.size for each in reshaped.after.axes if _is_free(reshaped, each))
    return not any(map(quotients_in, made))


def _has_passed(old: tuple[Size, Size], new: tuple[Size, Size], same_start: bool) -> bool:
    """Whether what is gone from one side of an axis is on the other, and is not a 1 that was dropped."""
    for (ahead, behind), (other_ahead, other_behind) in ((old, new), (new, old)):
        if gone := divided(ahead, other_ahead):
            # Plain numbers have no room for an unknown size, unless that is 1.
            has_room = isinstance(gone, int) or not isinstance(other_behind, int)
            if (same_start and has_room) or divided(other_behind, gone):
                return True
        if (gone := divided(behind, other_behind)) and divided(other_ahead, gone):
            return True
        # `[batch * heads, steps, width // heads]` to `[batch, steps, width]`.
        if (gone := divided(ahead, other_ahead)) and gone != 1 and cancelled(behind * gone) == other_behind:
            return True
    return False


def _is_permutation(before: list[Axis], after: list[Axis]) -> bool:
    """The same sizes in another order, as from channels first to channels last."""
    old, new = [each.size for each in before], [each.size for each in after]
    meaningful = len(old) > 2 or any(each.role for each in before)
    return (
        meaningful
        and old != new
        and len(old) == len(new)
        and all(old.count(each) == new.count(each) for each in old)
    )


def _splits_around(narrow: list[Axis], wide: list[Axis]) -> bool:
    """Whether the last axis of `narrow` is the product of two of `wide` that have another between them."""
    if len(wide) != 4 or len(narrow) > 3:
        return False
    width = narrow[-1].size
    if any(_elements(wide[n:]) == width for n in range(4)) or _elements([wide[1], wide[3]]) != width:
        return False
    return narrow[-1].role is Role.FEATURE or (len(narrow) == 3 and narrow[1].size == wide[2].size)


def _merges_heads_across_steps(
    program: Program, reshaped: Reshaped, before: list[Axis], after: list[Axis]
) -> bool:
    """`[batch, heads, steps, part]` loses its axis of heads, where some of the sizes are out of sight."""
    if reshaped.before.open or len(before) != 4 or not after:
        return False
    batch, heads, steps, part = before
    width = after[-1]
    if len(after) == 4 and _is_same(heads, after[2]) and _is_same(part, width):
        is_passed = heads.size not in (steps.size, after[1].size) and not reshaped.after.open
        return is_passed and were_cut_together(program, heads, part) and is_attended(reshaped.at.first)
    if width.size in (part.size, _elements(before[1:]), _elements(before[2:])):
        return False
    if len(after) == 3 and divided(after[1].size, heads.size) and not _is_same(after[1], steps):
        return False
    were_one = were_cut_together(program, heads, part)
    if reshaped.after.open:
        return len(after) == 1 and were_one and is_attended(reshaped.at.first)
    keeps_batch = len(after) == 3 and (_is_same(batch, after[0]) or (batch.is_batch and after[0].is_batch))
    if were_one and keeps_batch and any(_is_same(steps, each) for each in after[1:]):
        return True
    # With one query, as in pooling or decoding, `[batch, width]` needs nothing moved.
    has_steps = len(after) > 2 or after[0].size == batch.size * steps.size
    if not has_steps or not is_attended(reshaped.at.first):
        return False
    is_the_whole = not _is_free(reshaped, width) and (
        width.size in (heads.size * part.size, _elements([heads, part]))
        or any(each.top == width.size for each in quotients_in(part.size))
    )
    return is_the_whole or (were_one and keeps_batch and not _is_free(reshaped, after[1]))


def _folds_heads_into_batch(width: Axis, after: list[Axis]) -> bool:
    """`[..., heads * part]` viewed as `[batch * heads, steps, part]`."""
    if len(after) != 3 or width.role is not Role.FEATURE or isinstance(after[0].size, int):
        return False
    first, steps, part = (each.size for each in after)
    heads = next((each.bottom for each in quotients_in(part) if each.top == width.size), None)
    heads = heads or divided(width.size, part)
    return heads not in (None, 1) and bool(heads and divided(first, heads) and not divided(steps, heads))


def _moves_the_features(program: Program, reshaped: Reshaped, before: list[Axis], after: list[Axis]) -> bool:
    """With other sizes out of sight, the layer that made a tensor still tells where its features lie."""
    features = next((each for each in before if each.role is Role.FEATURE), None)
    made = features.at if features else None
    if features is None or not isinstance(made, Call):
        return False
    if reshaped.at.first.op in (ops.RNN_STATE, ops.RNN_MEMORY):
        # `[layers, batch, hidden]` to `[batch, layers * hidden]`.
        layers, first = before[0].size, after[0].size
        joins = after[-1].size == layers * features.size or (
            _is_free(reshaped, after[-1]) and not isinstance(first, int)
        )
        return len(before) == 3 and len(after) == 2 and isinstance(layers, int) and joins
    if made.op == ops.CONV and _takes_anchors_last(reshaped, features, before, after):
        return True
    if len(after) != 3 or _is_free(reshaped, after[0]):
        return False
    if made.op == ops.CONV:
        # `[batch, channels, length]` to `[batch, length, channels]`.
        behind = before[before.index(features) + 1 :]
        # A map of one pixel has nothing to mix, and then the two leading sizes only split the batch.
        is_length = _is_free(reshaped, after[1]) or after[1].size == _elements(behind)
        return (
            after[2].size == features.size != after[1].size
            and (
                is_length
                or before[0].size == after[0].size
                or any(isinstance(each.size, int) for each in behind)
            )
            and bool(behind)
            and all(each.size != features.size for each in behind)
            and not _is_free(reshaped, after[2])
        )
    # `[batch, steps, width]` to `[batch, width, steps]`, for a convolution.
    return (
        made.op == ops.EMBEDDING
        and features is before[-1]
        and after[1].size == features.size != after[2].size
        and bool(applied_to(program, reshaped.at.result, ops.CONV))
    )


def _takes_anchors_last(reshaped: Reshaped, channels: Axis, before: list[Axis], after: list[Axis]) -> bool:
    """`[batch, anchors * classes, rows, columns]` to `[batch, -1, classes]`."""
    behind, last = before[before.index(channels) + 1 :], after[-1]
    if (
        len(after) > 3
        or len(behind) < 2
        or not _is_free(reshaped, after[-2])
        or isinstance(channels.size, int)
    ):
        return False
    is_a_factor = divided(channels.size, last.size) not in (None, 1)
    return is_a_factor and not divided(_elements(behind), last.size)


def _is_free(reshaped: Reshaped, axis: Axis) -> bool:
    """Whether it is the axis of the `-1`."""
    return axis.at is reshaped.at and axis.source is axis


def _has_no_order(reshape: Call) -> bool:
    """Noise, constants, free weights and a demonstration's `arange` lose nothing by being cut up anew."""
    source = unwrapped(reshape.first, tensor_uses.LAYOUT | {ops.REPEAT, ops.TRIANGLE})
    return source.op in (ops.NEW, ops.NEW_LIKE, ops.NEW_SIZED, ops.ARANGE, ops.EYE, ops.NEW_PARAMETER) or (
        source.op == ops.RANDOM and not source.names
    )
