from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Reshaped, SizesClash
from flake8_mlbugs.domain.tensors import Role, product
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.modes import is_sure_to_clash
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import broadcast_behind, tensor_uses
from flake8_mlbugs.rules.base import Extent, Report, rule
from flake8_mlbugs.rules.shapes._wording import named_and_placed, placed, shape_evidence


@rule(
    "MLB012",
    Level.ERROR,
    yields_to=("MLB010", "MLB013", "MLB016", "MLB017"),
    raises=["RuntimeError", "ValueError", "TypeError", "IndexError"],
    default_up_to=Extent.SCRIPT,
)
def sizes_cannot_match(program: Program) -> Iterator[Report]:
    """An operation or layer is given sizes that it will refuse.

    The run fails when it gets there, which may be after the data has loaded or the job has waited for a GPU.
    The usual case is a linear layer after convolutions, and the message gives the size that fits.

    ## Example
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Conv2d(3, 8, 5), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8 * 16 * 16, 10))
    scores = model(torch.randn(4, 3, 32, 32))
    ```

    ## Fix
    ```python
    import torch
    from torch import nn

    model = nn.Sequential(nn.Conv2d(3, 8, 5), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8 * 14 * 14, 10))
    scores = model(torch.randn(4, 3, 32, 32))
    ```

    ## When to ignore
    When code out of sight changes the layer before it runs. Only a clash on one plain path is reported: not
    one in a branch of a function that was handed the tensor, in one of several networks that a setting picks
    from, or behind layers that a loop built. Nor is an error that a short `try` catches on purpose.
    """
    for clash in program.events(SizesClash):
        call = clash.at
        if not is_sure_to_clash(program, call, clash.shapes):
            continue
        message = clash.problem.format(*(named_and_placed(program, call, each) for each in clash.shapes))
        evidence = [shape_evidence(each) for each in clash.shapes]
        made = call.written_at
        if made is not call:
            evidence.append((made, "the layer is made here"))
        in_container = made is not call and call.layer is not None and not call.layer.names
        yield Report(
            made if in_container else call, message, evidence, cause=broadcast_behind(program, call) or made
        )
    for reshaped in program.events(Reshaped):
        row = _row_that_fits(program, reshaped)
        if row and is_sure_to_clash(program, reshaped.at, [reshaped.before]):
            yield Report(
                reshaped.at,
                f"{placed(program, reshaped.before)} is cut into rows of {reshaped.after.axes[1]} for a "
                f"linear layer, so the rows are no longer the examples; the size that fits is {row}",
                [shape_evidence(reshaped.before)],
                cause=reshaped.at,
            )


def _row_that_fits(program: Program, reshaped: Reshaped) -> int | None:
    """`view(-1, k)` between a convolution and a linear layer, where one image does not hold k numbers."""
    before, after = reshaped.before, reshaped.after
    if before.rank != 4 or after.rank != 2 or before.guessed or before.axes[1].role is not Role.FEATURE:
        return None
    row, width = product(each.size for each in before.axes[1:]), after.axes[1].size
    if not isinstance(row, int) or not isinstance(width, int) or width == row:
        return None
    # The maps of single channels, or their lines, may be rows on purpose.
    if (
        any(width == product(each.size for each in before.axes[n:]) for n in (2, 3))
        or width == before.axes[1].size
    ):
        return None
    return row if any(use.op == ops.LINEAR for use in tensor_uses.uses_of(program, reshaped.at)) else None
