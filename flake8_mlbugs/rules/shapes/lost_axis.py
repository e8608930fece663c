from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import AxisCompared
from flake8_mlbugs.domain.tensors import Role
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import is_one_of_two_ways, may_be_avoided
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import operand_text
from flake8_mlbugs.queries.values import (
    COMPARISONS,
    Call,
    Const,
    Value,
    constant,
    tensor_uses,
)
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.shapes._wording import placed, shape_evidence

_STATISTICS = (
    ops.SUM,
    ops.MEAN,
    ops.MAX,
    ops.MIN,
    ops.AMAX,
    ops.STD,
    ops.VAR,
    ops.MEDIAN,
    ops.NORM,
    ops.LOGSUMEXP,
)
_UNARY = tensor_uses.CONVERSIONS | {ops.EXP, ops.LOG, ops.SQRT, ops.ABS, ops.SQUARE, ops.CLAMP, ops.POINTWISE}


@rule("MLB017", Level.ERROR, yields_to=("MLB028",))
def lost_axis(program: Program) -> Iterator[Report]:
    """Argmax runs over one column, or a reduced axis is dropped and then broadcast along the wrong one.

    The argmax of a single column is always 0, so every example gets the same class. A statistic of each row
    that has lost its axis lines up with the columns instead: that raises, unless the matrix happens to be
    square, and then each row is silently scaled by the other rows' statistics.

    ## Example
    ```python
    import torch

    scores = torch.rand(16, 16)
    weights = scores / scores.sum(dim=1)
    ```

    ## Fix
    ```python
    import torch

    scores = torch.rand(16, 16)
    weights = scores / scores.sum(dim=1, keepdim=True)
    ```

    ## When to ignore
    When the matrix is symmetric and its columns are meant. One that is made of a tensor and its own
    transpose is not reported.
    """
    for each in program.events(AxisCompared):
        call, axis = each.at, each.shape.axes[each.axis]
        picks = call.op.startswith("arg") or (
            call.op in (ops.MAX, ops.MIN) and tensor_uses.indices_of(program, call)
        )
        is_single = axis.size == 1 and axis.role is Role.FEATURE
        if picks and is_single and not may_be_avoided(call) and not is_one_of_two_ways(call):
            yield Report(
                call,
                f"{call.op} runs over the one column of {placed(program, each.shape, axis)}, so its index is "
                "always 0; compare the score with a threshold, or give the model one output for each class",
                [shape_evidence(each.shape, axis)],
                cause=axis.at,
            )
    reduced = {each.result: each for each in program.calls(*_STATISTICS) if _drops_inner_axis(each)}
    for call in program.calls(ops.SUB, ops.DIV, *COMPARISONS) if reduced else ():
        if len(call.args) != 2:
            continue
        whole, part = call.args
        statistic = next((reduced[each] for each in _sources(part) if each in reduced), None)
        if statistic and _is_taken_of(statistic, whole) and not may_be_avoided(call):
            if tensor_uses.is_symmetric(whole):
                continue
            name = operand_text(call, whole, "the tensor")
            shape = f" {placed(program, whole.shape)}" if whole.shape else ""
            keyword = (
                "keepdim"
                if (statistic.result and roles.TENSOR in statistic.result.types)
                or "dim" in statistic.keywords
                else "keepdims"
            )
            yield Report(
                call,
                f"{statistic.op} ({program.where(statistic)}) drops axis {statistic.const('axis')} of "
                f"{name}{shape}, so its result is broadcast along the wrong axis; pass {keyword}=True",
                [(statistic, "the axis is dropped here")],
                cause=call,
            )


def _drops_inner_axis(call: Call) -> bool:
    axis = call.const("axis")
    if type(axis) is not int or axis == 0 or call.const("keepdim", False) is not False:
        return False
    if len(call.args) > (3 if call.op == ops.NORM else 2):
        return False
    source = call.first
    # A sparse matrix keeps both axes, and an unknown may be one.
    is_array = (
        "dim" in call.keywords
        or source.op == ops.FORWARD
        or any(each in roles.ARRAYS for each in source.types)
    )
    if (shape := source.shape) is None or shape.open or shape.guessed:
        return is_array and axis > 0
    return (
        is_array
        and -len(shape.axes) <= axis < len(shape.axes)
        and any(each.size != 1 for each in shape.axes[:axis])
    )


def _sources(value: Value) -> Iterator[Value]:
    """The value, and what it is an entry-by-entry function of."""
    while True:
        yield value
        made = value.origin
        if made is None or not made.args:
            return
        takes_values = (
            made.op in (ops.GETITEM, ops.UNPACK)
            and constant(made.args[-1]) == 0
            and made.first.op in (ops.MAX, ops.MIN, ops.MEDIAN)
        )
        if (
            made.op in _UNARY
            or (takes_values and made.first.shape is None and roles.TENSOR in made.first.types)
            or (made.op in (ops.ADD, ops.POW) and isinstance(made.args[-1], Const))
        ):
            value = made.args[0]
        else:
            return


def _is_taken_of(statistic: Call, whole: Value) -> bool:
    return not set(_sources(statistic.first)).isdisjoint(_sources(whole))
