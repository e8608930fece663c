"""How the shape rules name tensors, say where their shapes came from, and repair them."""

from __future__ import annotations

from flake8_mlbugs.domain.tensors import Axis, Shape
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.fixes import drop_last_axis
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import operand_node, operand_text
from flake8_mlbugs.queries.values import Call, Value, nested_in


def placed(program: Program, shape: Shape, axis: Axis | None = None) -> str:
    """A shape, and the line that gave it or gave one of its axes: `[B, 1] (line 12)`."""
    return f"{shape} ({program.where(origin_of(shape, axis))})"


def named_and_placed(program: Program, call: Call, shape: Shape) -> str:
    """The input of a call that has the shape: `x [B, 8] (line 12)`, or with no size known its rank."""
    holders = (each for given in call.inputs for each in nested_in(given) if each.shape is shape)
    name = next((operand_text(call, each, "") for each in holders), "")
    if shape.rank and all(str(each) == "?" for each in shape.axes):
        rank = "1 axis" if shape.rank == 1 else f"{shape.rank} axes"
        return f"{name or 'a tensor'} ({rank}, {program.where(origin_of(shape))})"
    # A call that spells out the sizes would only say them twice.
    return (
        placed(program, shape)
        if not name or (name.endswith(")") and None not in shape.sizes)
        else f"{name} {placed(program, shape)}"
    )


def origin_of(shape: Shape, axis: Axis | None = None) -> Site:
    return (axis.at if axis and axis.at else shape.at).written_at


def shape_evidence(shape: Shape, axis: Axis | None = None) -> tuple[Site, str]:
    return origin_of(shape, axis), f"the shape {shape} comes from here"


def squeeze_fix(program: Program, call: Call, column: Value) -> Fix | None:
    return drop_last_axis(program, call, column, operand_node(call, column))
