from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import AxisCompared
from flake8_mlbugs.domain.tensors import Role
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import use_axis
from flake8_mlbugs.queries.paths import may_be_avoided
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import (
    Call,
    tensor_uses,
)
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.shapes._wording import placed, shape_evidence

_PICKS = (ops.ARGMAX, ops.ARGMIN, ops.MAX, ops.MIN)
_TO_A_LOSS = tensor_uses.CONVERSIONS | {ops.GETITEM, ops.LOG}


@rule("MLB015", Level.ERROR)
def across_the_batch(program: Program) -> Iterator[Report]:
    """Softmax, argmax or normalize runs over the batch axis.

    The examples of a batch then compete with each other, where the classes of one example should. Each
    result depends on what else is in the batch, and for a single example it is constant.

    ## Example
    ```python
    import torch
    from torch import nn

    policy = nn.Sequential(nn.Linear(4, 3), nn.Softmax(dim=0))
    probabilities = policy(torch.randn(32, 4))
    ```

    ## Fix
    ```python
    import torch
    from torch import nn

    policy = nn.Sequential(nn.Linear(4, 3), nn.Softmax(dim=-1))
    probabilities = policy(torch.randn(32, 4))
    ```

    ## When to ignore
    When the rows are meant to compete, as the instances of one bag do in attention pooling.
    """
    for each in program.events(AxisCompared):
        classes = _class_axis(each)
        if classes is not None and _is_about_examples(program, each) and not may_be_avoided(each.at):
            at = each.at.written_at
            yield Report(
                at,
                f"{each.at.op} runs over axis {each.axis} of {placed(program, each.shape)}, which is the "
                f"batch, so the examples compete with each other; use axis {classes}",
                [shape_evidence(each.shape)],
                use_axis(program, each.at, classes),
                cause=at,
            )
    for call in program.calls(ops.SOFTMAX, ops.LOG_SOFTMAX, ops.NORMALIZE, ops.ARGMAX):
        if call.const("dim") != 0:
            continue
        rank_unknown = call.first.shape is None or call.first.shape.open
        if sign := (_sign_of_a_batch(program, call) if rank_unknown else None) or _pooled_over_steps(
            program, call
        ):
            at = call.written_at
            yield Report(
                at,
                f"{call.op} runs over axis 0, which {program.where(sign)} shows to be the batch, so the "
                "examples compete with each other; use axis 1",
                [(sign, "axis 0 is the batch here")],
                use_axis(program, call, 1),
                cause=at,
            )


def _class_axis(compared: AxisCompared) -> int | None:
    """Where a layer's outputs lie, if the axis that was used is the batch."""
    shape, axis = compared.shape, compared.shape.axes[compared.axis]
    outputs = [n for n, each in enumerate(shape.axes) if each.role is Role.FEATURE and each.size != 1]
    if not outputs or shape.open or axis.role in (Role.TIME, Role.FEATURE):
        return None
    leads = compared.axis == 0 and outputs[0] == 1 and shape.rank in (2, 4) and not shape.guessed
    return outputs[-1] if axis.counts_examples or leads else None


def _is_about_examples(program: Program, compared: AxisCompared) -> bool:
    """Whether the result is taken as one for each example. The best example of a class is a fair question."""
    call = compared.at
    if call.op not in _PICKS:
        uses = list(tensor_uses.uses_of(program, call))
        pools = any(use.op == ops.EINSUM or (use.op == ops.SUM and use.const("axis") == 0) for use in uses)
        return not pools and not any(use.op == ops.TRANSPOSE for use in uses) and not _has_twin(program, call)
    picks = [call] if call.op.startswith("arg") else tensor_uses.indices_of(program, call)
    for pick in picks:
        labelled = any(
            use.op in (ops.EQ, ops.NE) for use in tensor_uses.uses_of(program, pick, tensor_uses.LAYOUT)
        )
        if labelled or (compared.shape.axes[compared.axis].is_batch and call.op == ops.ARGMAX):
            return True
    return False


def _has_twin(program: Program, call: Call) -> bool:
    """Whether the same scores are also normalised along another axis."""
    siblings = tensor_uses.direct_uses(program, call.first)
    return any(each.op == call.op and each.const("dim") != call.const("dim") for each in siblings)


def _sign_of_a_batch(program: Program, call: Call) -> Call | None:
    """With the rank unknown: the loader that made the input, or the count or loss that takes the result."""
    shape = call.first.shape
    is_scores = shape and shape.axes and shape.axes[-1].role is Role.FEATURE and shape.axes[-1].size != 1
    if is_scores and (batch := tensor_uses.batch_behind(call.first)):
        return batch
    if call.op == ops.ARGMAX:
        matches = (
            use for use in tensor_uses.uses_of(program, call, tensor_uses.CONVERSIONS) if use.op == ops.EQ
        )
        counts = (
            use for each in matches for use in tensor_uses.uses_of(program, each, tensor_uses.CONVERSIONS)
        )
        return next((use for use in counts if use.op in (ops.SUM, ops.MEAN)), None) if is_scores else None
    for use in tensor_uses.uses_of(program, call, _TO_A_LOSS):
        if use.op == ops.NLL_LOSS and not (
            (target := use["target"]) and target.shape and target.shape.rank == 0
        ):
            return use
    return None


def _pooled_over_steps(program: Program, call: Call) -> Call | None:
    """One score for each step weights the steps, which are then summed along axis 1."""
    shape = call.first.shape
    if (
        call.op != ops.SOFTMAX
        or not shape
        or not shape.axes
        or not (shape.open or shape.guessed or shape.rank == 3)
    ):
        return None
    if shape.axes[-1].size != 1 or shape.axes[-1].role is not Role.FEATURE:
        return None
    sums = [
        use
        for use in tensor_uses.uses_of(program, call, tensor_uses.CONVERSIONS | {ops.MUL})
        if use.op == ops.SUM
    ]
    return sums[0] if sums and all(each.const("axis") == 1 for each in sums) else None
