from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import LossShapes, SequenceRead
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import pass_batch_first
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import (
    SLICE,
    Call,
    Object,
    Tuple,
    Value,
    constant,
    exact_items,
    folds_leading_axes,
    misread_behind,
    tensor_uses,
    unwrapped,
)
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.shapes._wording import placed, shape_evidence

_KEEPS_THE_LAYOUT = tensor_uses.CONVERSIONS | {
    ops.LINEAR,
    ops.LAYER_NORM,
    ops.DROPOUT,
    ops.RELU,
    ops.TANH,
    ops.ACTIVATION,
}
_SAME_LAYOUT = tensor_uses.ELEMENTWISE | {ops.LINEAR, ops.LAYER_NORM}


@rule("MLB016", Level.ERROR)
def sequence_layout(program: Program) -> Iterator[Report]:
    """A recurrent or attention layer takes the batch axis for time, and time for the batch.

    PyTorch's layers expect `[time, batch, features]` unless they are made with `batch_first=True`. Given the
    other layout they raise nothing: they run from one example to the next, and never see a sequence.

    ## Example
    ```python
    import torch
    from torch import nn

    batch_size = 32
    lstm = nn.LSTM(8, 16)
    states, _ = lstm(torch.randn(batch_size, 50, 8))
    ```

    ## Fix
    ```python
    import torch
    from torch import nn

    batch_size = 32
    lstm = nn.LSTM(8, 16, batch_first=True)
    states, _ = lstm(torch.randn(batch_size, 50, 8))
    ```

    ## When to ignore
    When the rows of a batch really are consecutive steps.
    """
    for read in program.events(SequenceRead):
        call, shape, time = read.at, read.shape, int(read.batch_first)
        if (
            shape
            and shape.rank == 3
            and (shape.axes[1 - time].counts_examples or shape.axes[1 - time].holds_batch)
        ):
            continue
        if shape and shape.rank == 3 and shape.axes[time].is_batch and not _is_one_sequence(read):
            sign, evidence = (
                f"is given {placed(program, shape)}, whose axis {time} is the batch",
                shape_evidence(shape),
            )
        elif shape and shape.rank == 3 and shape.axes[time].holds_batch and shape.axes[1 - time].size != 1:
            sign, evidence = (
                f"is given {placed(program, shape)}, whose axis {time} has the batch folded into it",
                shape_evidence(shape),
            )
        elif not time and (fold := folds_leading_axes(unwrapped(call.first, _KEEPS_THE_LAYOUT))):
            sign = f"the leading axes of its input are folded into axis 0 ({program.where(fold)})"
            evidence = fold, "the batch is among the axes that are folded here"
        elif not time and (not shape or shape.open) and (batch := tensor_uses.batch_behind(call.first)):
            sign, evidence = (
                f"is given a loader's batch ({program.where(batch)})",
                (batch, "axis 0 is the batch"),
            )
        elif (shape is None or shape.rank in (3, None)) and (use := _read_as_time(program, read)):
            sign = f"its output is read with axis {1 - time} as time ({program.where(use)})"
            evidence = use, f"axis {1 - time} is taken to be time here"
        elif not time and (not shape or shape.guessed) and (earlier := _batch_major_source(program, call)):
            sign = f"is given the output of a batch_first layer ({program.where(earlier)})"
            evidence = earlier, "axis 0 is the batch here"
        elif not time and (not shape or shape.rank != 2) and (added := _positions_added(call)):
            sign = f"positions are added along axis 1 of its input ({program.where(added)})"
            evidence = added, "axis 1 is taken to be time here"
        elif loss := next(
            (each.at for each in program.events(LossShapes) if misread_behind(program, each) is read), None
        ):
            sign = f"the targets ({program.where(loss)}) have one entry for each of its steps"
            evidence = loss, "these count the examples"
        else:
            continue
        made = _constructor(call)
        yield Report(
            call,
            f"{call.name.rpartition('.')[2]} ({program.where(made)}) takes axis {time} for time but {sign}, "
            f"so it mixes the examples of a batch; {'drop' if time else 'pass'} batch_first=True, or "
            "transpose the input",
            [(made, "the layer is made here"), evidence],
            None if time else pass_batch_first(program, call, made),
            cause=call.written_at,
        )


def _is_one_sequence(read: SequenceRead) -> bool:
    """`[1, B, F]` with `batch_first`, or an unrolled episode: a batch of one whose steps were collected."""
    assert read.shape
    return read.batch_first and read.shape.axes[0].size == 1


def _batch_major_source(program: Program, call: Call) -> Call | None:
    source = unwrapped(call.first, _KEEPS_THE_LAYOUT)
    return next(
        (each.at for each in program.events(SequenceRead) if each.batch_first and each.at.result is source),
        None,
    )


def _positions_added(call: Call) -> Call | None:
    """Where a table of positions, `[steps, width]` or `[1, steps, width]`, is added to the input."""
    added = unwrapped(call.first, _KEEPS_THE_LAYOUT).origin
    return added if added and added.op == ops.ADD and any(map(_is_table_of_positions, added.args)) else None


def _is_table_of_positions(value: Value) -> bool:
    made = _without_a_leading_unit(value).origin
    if made and made.op == ops.EMBEDDING:
        return _without_a_leading_unit(made.first).op == ops.ARANGE
    # `table[:, :steps]`
    index = exact_items(made.args[-1]) if made and made.op == ops.GETITEM else None
    cuts = [each.origin.args for each in index or () if each.origin and each.types == SLICE]
    if not index or len(cuts) != len(index) or len(cuts) < 2:
        return False
    return all(constant(each, 0) is None for each in cuts[0]) and hasattr(cuts[1][1], "axis")


def _without_a_leading_unit(value: Value) -> Value:
    """`x`, for `x[None]` and `x.unsqueeze(0)`."""
    value = unwrapped(value, tensor_uses.CONVERSIONS)
    if (
        value.origin
        and value.op in (ops.GETITEM, ops.UNSQUEEZE)
        and value.shape
        and value.shape.sizes[:1] == (1,)
    ):
        return unwrapped(value.origin.first, tensor_uses.CONVERSIONS)
    return value


def _read_as_time(program: Program, read: SequenceRead) -> Call | None:
    """Where the last step is taken, or the steps are pooled, along the layer's batch axis."""
    batch = int(not read.batch_first)
    if read.shape and read.shape.rank == 3 and read.shape.axes[batch].size == 1:
        return None
    if read.batch_first and (read.shape is None or read.shape.rank != 3):
        # With one sequence and no batch, axis 0 is time in either layout.
        return None
    for use in tensor_uses.uses_of(program, read.at, _SAME_LAYOUT):
        if use.op == ops.MEAN and use.const("axis") == batch and not read.batch_first:
            return use
        if use.op == ops.GETITEM:
            index = use.args[-1]
            indices = index.items if isinstance(index, Tuple) else (index,)
            picked = (-1,) if read.at.op == ops.RNN or read.batch_first else (-1, 0)
            if len(indices) > batch and constant(indices[batch]) in picked:
                if all(each.types == SLICE for n, each in enumerate(indices) if n != batch):
                    return use
    return None


def _constructor(call: Call) -> Site:
    """Where `batch_first` belongs: for a stack of transformer layers, on the layer that it copies."""
    block = call["encoder_layer"] or call["decoder_layer"]
    return block.origin if isinstance(block, Object) and block.origin else call.written_at
