"""What shape inference saw. Each note holds the shapes as they were at that moment."""

from __future__ import annotations

from dataclasses import dataclass

from flake8_mlbugs.core.flow.events import Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.domain.tensors import Shape


@dataclass(eq=False, repr=False)
class SizesClash(Note):
    """The library will refuse this operation. `problem` has a `{}` for each of the shapes."""

    at: Call
    problem: str
    shapes: tuple[Shape, ...]


@dataclass(eq=False, repr=False)
class ColumnMetVector(Note):
    """A tensor whose last axis is 1 was broadcast against one with an axis less."""

    at: Call
    column: Value
    vector: Value
    column_shape: Shape
    vector_shape: Shape


@dataclass(eq=False, repr=False)
class LossShapes(Note):
    """A loss was given two tensors of which something is known."""

    at: Call
    prediction: Shape
    target: Shape
    by_class: bool
    """The target may hold class numbers, and then lacks the prediction's class axis."""
    broadcasts: bool
    fit: Call | None = None
    """The `fit` that brought the target to a compiled loss."""


@dataclass(eq=False, repr=False)
class Reshaped(Note):
    """The same elements, in the same order, under other axes."""

    at: Call
    before: Shape
    after: Shape


@dataclass(eq=False, repr=False)
class AxisCompared(Note):
    """Softmax, argmax or the like weighed the entries along `shape.axes[axis]` against each other."""

    at: Call
    shape: Shape
    axis: int


@dataclass(eq=False, repr=False)
class SequenceRead(Note):
    """A recurrent or attention layer was called."""

    at: Call
    shape: Shape | None
    batch_first: bool
    result: Value
