"""How the shape rules name tensors, say where their shapes came from, and repair them."""

from __future__ import annotations

import ast

from flake8_mlbugs.domain.tensors import Axis, Shape
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.fixes import drop_last_axis
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of, quote
from flake8_mlbugs.queries.values import Call, Value


def placed(program: Program, shape: Shape, axis: Axis | None = None) -> str:
    """A shape, and the line that gave it or gave one of its axes: `[B, 1] (line 12)`."""
    return f"{shape} ({program.where(origin_of(shape, axis))})"


def origin_of(shape: Shape, axis: Axis | None = None) -> Site:
    return (axis.at if axis and axis.at else shape.at).written_at


def shape_evidence(shape: Shape, axis: Axis | None = None) -> tuple[Site, str]:
    return origin_of(shape, axis), f"the shape {shape} comes from here"


def operand_node(call: Call, value: Value) -> ast.expr | None:
    """The expression that was written for one of a call's or operator's arguments."""
    node = call.node
    if isinstance(node, ast.BinOp):
        nodes = [node.left, node.right]
    elif isinstance(node, ast.Compare) and len(node.comparators) == 1:
        nodes = [node.left, *node.comparators]
    elif isinstance(node, ast.AugAssign):
        nodes = [node.target, node.value]
    else:
        return next((call.node_of(name) for name in call.signature if call[name] is value), None)
    return next((each for each, held in zip(nodes, call.args, strict=False) if held is value), None)


def operand_text(call: Call, value: Value, fallback: str) -> str:
    return quote(operand_node(call, value), name_of(value, fallback))


def squeeze_fix(program: Program, call: Call, column: Value) -> Fix | None:
    return drop_last_axis(program, call, column, operand_node(call, column))
