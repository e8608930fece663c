"""The earlier mistake that a wrong shape follows from."""

from __future__ import annotations

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    ancestors,
)
from flake8_mlbugs.core.values.kinds import (
    Tuple,
    Value,
)
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import ColumnMetVector, LossShapes, SequenceRead
from flake8_mlbugs.domain.tensors import Shape, cannot_match
from flake8_mlbugs.queries.program import Program


def broadcast_behind(program: Program, call: Call) -> Call | None:
    """An earlier meeting of a column and a vector that this call's arguments came through."""
    met: set[Value | None] = {each.at.result for each in program.events(ColumnMetVector)}
    found = (
        next((each for each in ancestors(Tuple(tuple(call.inputs))) if each in met), None) if met else None
    )
    return found.origin if found else None


def regrouping_behind(shape: Shape) -> Site | None:
    """The `view(-1, k)` that made the first axis, if that changed the number of examples."""
    made = shape.axes[0].at if shape.axes else None
    return made if isinstance(made, Call) and made.op == ops.RESHAPE else None


def misread_behind(program: Program, loss: LossShapes) -> SequenceRead | None:
    """The layer whose batch axis the prediction runs over, while the target is as long as its time axis."""
    if not loss.prediction.rank or not loss.target.rank:
        return None
    rows, wanted = loss.prediction.axes[0], loss.target.axes[0]
    for read in program.events(SequenceRead) if cannot_match(rows.size, wanted.size) else ():
        if read.shape and read.shape.rank == 3:
            batch, time = read.shape.axes[not read.batch_first], read.shape.axes[read.batch_first]
            if rows.source is batch.source and wanted.size == time.size and batch.size != 1:
                return read
    return None
