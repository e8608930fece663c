"""Fixes of code that reads pictures and lists their files."""

from __future__ import annotations

import ast

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.domain import roles
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits

_LISTS = ("os.listdir", "glob.glob")
"""`sorted` gives a list too, so nothing changes but the order."""


def _runs_of(program: Program, call: Call) -> list[Call]:
    return [each for each in program.calls(call.op) if each.node is call.node]


def subtract_as_floats(program: Program, difference: Call) -> Fix | None:
    """Only where the first operand is a NumPy array on every run."""
    node = difference.node
    if not isinstance(node, ast.BinOp) or not all(
        roles.NDARRAY in each.first.types for each in _runs_of(program, difference)
    ):
        return None
    cast = f"{edits.operand(difference, node.left)}.astype(float)"
    return edits.make_fix("Cast to float first", edits.replace(difference, node.left, cast))


def take_the_nearest(program: Program, resize: Call) -> Fix | None:
    """For `cv2.resize` with the default method, on a line that resizes nothing else."""
    module = getattr(getattr(resize.node, "func", None), "value", None)
    if resize.name != "cv2.resize" or not isinstance(module, ast.Name) or _is_given(resize):
        return None
    if len(resize.args) > 2 or resize["interpolation"] or len(_runs_of(program, resize)) > 1:
        return None
    nearest = f"interpolation={module.id}.INTER_NEAREST"
    return edits.make_fix(f"Pass `{nearest}`", edits.add_argument(resize, nearest))


def _is_given(resize: Call) -> bool:
    """A helper that is handed its picture may be handed photographs elsewhere."""
    return any(resize.first.born < each.born for each in resize.invocations[:1])


def sort_listings(program: Program, listings: list[Call]) -> Fix | None:
    if not all(each.module is program.module and each.name in _LISTS for each in listings):
        return None
    by_node = {each.node: each for each in listings}
    return edits.make_fix(
        "Sort the names", *(edits.wrap(each, node, "sorted") for node, each in by_node.items())
    )
