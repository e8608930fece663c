"""Fixes of axes. Each needs the same layout in every run of the code that it edits."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.core.values.sites import Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import SequenceRead
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.fixes.runs import layout_of, runs_agree, runs_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits


def drop_last_axis(program: Program, call: Call, column: Value, node: ast.expr | None) -> Fix | None:
    """`node` is the argument that gives `column`, whose library must have the method."""
    if node is None or not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        return None
    if not column.types or column.types[0] not in (roles.TENSOR, roles.NDARRAY, roles.JAX_ARRAY):
        return None
    same_line = [each for each in runs_of(program, call) if each.node is call.node]
    if len({tuple(map(layout_of, each.args)) for each in same_line}) > 1:
        return None
    squeezed = f"{edits.operand(call, node)}.squeeze(-1)"
    return edits.make_fix("Drop the last axis", edits.replace(call, node, squeezed))


def use_axis(program: Program, call: Call, axis: int) -> Fix | None:
    at = call.written_at
    if not isinstance(at, Call) or call.const("dim") != 0 or not runs_agree(program, call, layout_of):
        return None
    edit = edits.set_argument(at, "dim", str(axis)) if at["dim"] else None
    return edits.make_fix(f"Use axis {axis}", edit)


def name_the_axis(program: Program, call: Call, axis: str) -> Fix | None:
    if not call.is_method or len(call.inputs) != 1 or not runs_agree(program, call, layout_of):
        return None
    return edits.make_fix("Name the axis", edits.add_argument(call, axis))


def pass_batch_first(program: Program, call: Call, made: Site) -> Fix | None:
    """Not with a mask or an initial state, whose sizes were chosen for the old layout."""
    if (
        not isinstance(made, Call)
        or made.module is not program.module
        or not made.name.startswith("torch.nn.")
    ):
        return None
    reads = [
        each.at for each in program.events(SequenceRead) if each.at.written_at.node is call.written_at.node
    ]
    if len({layout_of(each.first) for each in reads}) > 1:
        return None
    for read in reads:
        sequences = 3 if made.name.endswith("MultiheadAttention") else 1 if read.op == ops.RNN else 2
        if len(read.args) > sequences or any("mask" in name or name == "hx" for name in read.keywords):
            return None
    return edits.make_fix("Pass batch_first=True", edits.set_argument(made, "batch_first", "True"))
