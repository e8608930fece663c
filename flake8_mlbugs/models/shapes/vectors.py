"""Tensors of unknown shape that show, by how they were made, that they hold one number for each example."""

from __future__ import annotations

from itertools import islice

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import operands_through, unwrapped
from flake8_mlbugs.core.values.kinds import Value, constant
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Axis, Role, Shape
from flake8_mlbugs.domain.tensors.axes import SAME_AXES
from flake8_mlbugs.models.shapes.transfer import is_absent, shape_of

_WIDEN_ONLY = SAME_AXES | {ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.NEG, ops.EXP, ops.LOG, ops.CLAMP}
_SAME_RANK = SAME_AXES | {ops.ADD, ops.SUB}
_SUMMARIES = (ops.SUM, ops.MEAN, ops.AMAX, ops.NORM, ops.LOGSUMEXP)
_MAX_OPERANDS = 24


def vector_in(value: Value | None, use: Op, *, is_loss: bool = False) -> Shape | None:
    """The shape of an operand that has lost its last axis. Broadcasting cannot turn that into a column.

    Only a loss shows that any such operand is meant to go entry by entry with what it meets. A product may
    be that of a gate and pooled features.
    """
    for each in islice(operands_through(value, _WIDEN_ONLY), _MAX_OPERANDS) if value else ():
        shape = shape_of(each)
        if (made := each.origin) and not (shape and shape.rank):
            if (
                _totals_log_probabilities(made)
                or ((is_loss or use in (ops.ADD, ops.SUB)) and _is_the_best_of_a_row(made))
                or (is_loss and _drops_the_last_axis(made))
            ):
                return Shape([Axis(None, Role.ROWS, made)], False, made, guessed=True)
    return None


def _totals_log_probabilities(made: Call) -> bool:
    return (
        made.op == ops.SUM and _reduces(made, -1, 1) and unwrapped(made.first, _SAME_RANK).op == ops.LOG_PROB
    )


def _is_the_best_of_a_row(made: Call) -> bool:
    """`q.max(1)[0]`."""
    best = made.first.origin if made.op in (ops.GETITEM, ops.UNPACK, ops.ATTRIBUTE) and made.args else None
    if best is None or best.op != ops.MAX or not _reduces(best, -1, 1) or best.first.op == ops.STACK:
        return False
    return made.name == "values" or constant(made.args[-1]) == 0


def _drops_the_last_axis(made: Call) -> bool:
    if made.op == ops.SQUEEZE:
        return is_absent(made["axis"]) or made.const("axis") == -1
    return made.op == ops.COSINE_SIMILARITY or (made.op in _SUMMARIES and _reduces(made, -1))


def _reduces(made: Call, *axes: int) -> bool:
    return made.const("axis") in axes and len(made.args) < 3 and made.const("keepdim", False) is False


def is_a_column(shape: Shape | None) -> bool:
    """Whether it is one score for each example, with the examples on the one axis that is out of sight."""
    if shape is None or not shape.axes or shape.axes[-1].size != 1 or len(shape.axes) > 2:
        return False
    return shape.axes[-1].role is Role.FEATURE or shape.rank == 2
