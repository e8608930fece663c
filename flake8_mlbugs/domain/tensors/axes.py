"""The axes that the program has asked a tensor of unknown rank for."""

from __future__ import annotations

from flake8_mlbugs.core.values.graph import unwrapped
from flake8_mlbugs.core.values.kinds import Data, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.tensors.shapes import Axis, Shape

SAME_AXES = frozenset({ops.TO, ops.CAST, ops.COPY, ops.DETACH, ops.NUMPY})


def axis_key(place: int) -> str:
    """Where such a tensor keeps the size of an axis."""
    return f"<axis {place}>"


def known_axis(owner: Value, shape: Shape | None, place: int) -> Axis | None:
    if shape and not shape.guessed and -len(shape.axes) <= place < (0 if shape.open else len(shape.axes)):
        return shape.axes[place]
    owner = unwrapped(owner, SAME_AXES)
    return getattr(owner.vars.get(axis_key(place)), "axis", None) if isinstance(owner, Data) else None
