"""How the axes of attention came about: heads cut from features, and batches folded together."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise

from flake8_mlbugs.core.values.call import UNKNOWN, Call
from flake8_mlbugs.core.values.graph import JOINS, ancestors_through, operands_through, unwrapped
from flake8_mlbugs.core.values.kinds import Argument, Some, Value, constant, sequence_of
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.tensors import Axis
from flake8_mlbugs.domain.tensors.axes import known_axis
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.tensor_uses import CONVERSIONS

_SAME_ENTRIES = CONVERSIONS | JOINS | {ops.DROPOUT, ops.MUL, ops.ADD, ops.MASKED_FILL}
_SAME_WEIGHTS = _SAME_ENTRIES | {ops.SOFTMAX, ops.DIV}
_SAME_LEADING_AXES = CONVERSIONS | {ops.EMBEDDING, ops.LINEAR, ops.LAYER_NORM, ops.DROPOUT}
_INTO_A_SHAPE = frozenset({ops.ELEMENT, ops.GETITEM, ops.TOLIST})


def is_attended(value: Value) -> bool:
    """Whether it is what attention gives, with the axes where attention leaves them."""
    return any(map(_attends, operands_through(value, _SAME_ENTRIES)))


def _attends(value: Value) -> bool:
    if value.origin is None or value.op not in (ops.MATMUL, ops.EINSUM):
        return value.op == ops.SCALED_DOT_PRODUCT_ATTENTION
    weights = value.origin.args[:1] if value.op == ops.MATMUL else value.origin.args[1:]
    return any(each.op == ops.SOFTMAX for one in weights for each in operands_through(one, _SAME_ENTRIES))


def attentions_behind(value: Value) -> Iterator[tuple[Value | None, Value]]:
    """The queries, if in sight, and the values of each attention whose result this may be."""
    for each in operands_through(value, _SAME_ENTRIES):
        if (made := each.origin) is None:
            continue
        if made.op == ops.SCALED_DOT_PRODUCT_ATTENTION and (values := made["value"]):
            yield made["query"], values
        elif made.op == ops.MATMUL and len(made.args) == 2:
            scores = (one.origin for one in operands_through(made.first, _SAME_WEIGHTS))
            yield next((one.first for one in scores if one and one.op == ops.MATMUL), None), made.args[1]


def were_cut_together(program: Program, heads: Axis, part: Axis) -> bool:
    """Whether a reshape laid the two axes side by side, as it does in cutting features into heads."""
    return (heads.source, part.source) in program.shared(_neighbours)


def _neighbours(program: Program) -> set[tuple[object, object]]:
    return {
        (one.source, other.source)
        for call in program.calls(ops.RESHAPE, ops.UNFLATTEN)
        if call.result and (shape := call.result.shape) and (shape.open or len(shape.axes) > 3)
        for one, other in pairwise(shape.axes[not shape.open :])
        if one.at is call or other.at is call
    }


def folds_leading_axes(value: Value) -> Call | None:
    """The `x.view(-1, *x.shape[-2:])` that made the value, if `x` has its axes as the caller gave them.

    Whether they start with batch and time or with time and batch, the batch is then part of axis 0.
    """
    made = value.origin
    if not made or made.op != ops.RESHAPE:
        return None
    source = unwrapped(made.first, _SAME_LEADING_AXES)
    if not isinstance(source, Argument) and source.op not in (ops.BATCH, ops.UNPACK, ops.INPUT):
        return None
    listed = sequence_of(made.args[1]) if len(made.args) == 2 and not made.rest else None
    first, *kept = (listed.items if listed else (*made.args[1:], *made.rest)) or (value,)
    if constant(first) != -1 or not kept:
        return None
    before, after = made.first.shape, value.shape
    if before and before.rank and not before.guessed:
        keeps_two = after is not None and after.rank == 3 and before.axes[-2:] == after.axes[1:]
        return made if keeps_two and before.rank > 3 else None
    return made if _is_tail_of_shape(kept, made) else None


def _is_tail_of_shape(sizes: list[Value], reshape: Call) -> bool:
    """Whether the sizes are `shape[2:]` or `shape[-2:]` of the tensor that is reshaped."""
    if len(sizes) == 2:
        # The items of `shape[-2:]` are the axes themselves.
        tail = [known_axis(reshape.first, reshape.first.shape, place) or Axis() for place in (-2, -1)]
        return [getattr(each, "axis", None) for each in sizes] == tail and any(
            isinstance(each, ast.Slice) for each in ast.walk(reshape.node)
        )
    if len(sizes) != 1 or not isinstance(run := sizes[0], Some) or not run.items:
        return False
    steps = [each.origin for each in ancestors_through(run.items[0], _INTO_A_SHAPE) if each.origin]
    cuts = [[constant(bound, UNKNOWN) for bound in each.args] for each in steps if each.op == ops.SLICE]
    is_own = any(each.op == ops.SHAPE and each.first is reshape.first for each in steps)
    return is_own and cuts in ([[2, None, None]], [[-2, None, None]])
