from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.tensors import Shape
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import name_the_axis
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.shapes._wording import placed, shape_evidence


@rule("MLB014", Level.OPT_IN)
def bare_squeeze(program: Program) -> Iterator[Report]:
    """`squeeze()` without an axis also drops a batch of one.

    It removes every axis of size 1. The last batch of an epoch may hold one example, and then the result has
    an axis too few: a loss warns or raises, and `cat` and indexing fail, hours into the run.

    ## Example
    ```python
    from torch import nn

    head = nn.Linear(16, 1)


    def predict(features):
        return head(features).squeeze()
    ```

    ## Fix
    ```python
    from torch import nn

    head = nn.Linear(16, 1)


    def predict(features):
        return head(features).squeeze(-1)
    ```

    ## When to ignore
    When a batch never holds just one example, as with `drop_last=True`, or a single result is meant.
    """
    for call in program.calls(ops.SQUEEZE):
        shape = call.first.shape
        if shape and call.const("axis") is None and (units := _meant_axes(shape)):
            axis = str(units[0]) if len(units) == 1 else str(tuple(units))
            yield Report(
                call,
                f"squeeze() on {placed(program, shape)} also drops the batch axis when a batch holds one "
                f"example; name the axis: squeeze({axis})",
                [shape_evidence(shape)],
                name_the_axis(program, call, axis),
            )


def _meant_axes(shape: Shape) -> list[int]:
    """The axes of size 1, counted from the end, if the first axis may be a batch."""
    if not shape.axes or (not shape.open and isinstance(shape.axes[0].size, int)):
        return []
    return [place for place in range(-len(shape.axes), 0) if shape.axes[place].size == 1]
