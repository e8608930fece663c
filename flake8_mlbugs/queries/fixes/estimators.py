"""Fixes of splits, preprocessing steps and metrics."""

from __future__ import annotations

from flake8_mlbugs.core.flow.notes import Unpacked
from flake8_mlbugs.core.run.subscripts import SLICE
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Value, constant, exact_items
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.estimators import steps_in
from flake8_mlbugs.domain.events import StepFitted
from flake8_mlbugs.domain.roles import ENCODER
from flake8_mlbugs.findings import Fix
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import edits
from flake8_mlbugs.source.syntax import called_name

_FIT_ONLY = ("TSNE", "MDS", "SpectralEmbedding")
_KEEP_COLUMNS = frozenset({ops.CAST, ops.COPY, ops.TENSOR, ops.NUMPY, ops.LOG, ops.LOG1P, ops.SQRT, ops.ABS})
_KEEP_COLUMNS_METHODS = frozenset({"values", "to_numpy", "toarray", "fillna", "copy", "reset_index"})


def transform_only(program: Program, at: Call, step: Value | None) -> Fix | None:
    """Where the step's last fit surely ran, and was on the same columns."""
    fits = program.events(StepFitted)
    here = [each for each in fits if each.at.node is at.node]
    earlier = [each for each in fits if each.step is step and each.at.born < at.born]
    if called_name(at.node) != "fit_transform" or len(at.inputs) != 2 or len(here) != 1 or not earlier:
        return None
    last = earlier[-1]
    # An encoder raises on a category that it has not seen.
    if last.label in _FIT_ONLY or any(ENCODER in each.types for each in steps_in(last.step)):
        return None
    if last.at.loops != at.loops or not all(each in at.guards for each in last.at.guards):
        return None
    if not _have_same_columns(last.features, here[0].features):
        return None
    return edits.make_fix("Call transform", edits.rename_callee(at, "transform"))


def _have_same_columns(one: Value, other: Value) -> bool:
    """Whether both are rows of one table, or have gone through the same selections since."""
    while one is not other:
        a, b = one.origin, other.origin
        if a is None or b is None or (a.op, a.name) != (b.op, b.name) or not a.args or not b.args:
            return False
        place = int(a.op == ops.TRANSFORM)
        if a.op == ops.GETITEM and _are_equal(a.args[1], b.args[1]) and _names_columns(a.args[1]):
            return True
        if a.op == ops.PART or (a.op == ops.GETITEM and _picks_rows(a.args[1]) and _picks_rows(b.args[1])):
            pass
        elif a.op == ops.TRANSFORM:
            if a.first is not b.first:
                return False
        elif a.op not in _KEEP_COLUMNS and a.name not in _KEEP_COLUMNS_METHODS:
            is_selection = a.op in (ops.GETITEM, ops.RESHAPE) or a.name in ("drop", "iloc", "loc")
            alike = len(a.inputs) == len(b.inputs) and all(map(_are_equal, a.inputs[1:], b.inputs[1:]))
            if not (is_selection and alike):
                return False
        one, other = a.args[place], b.args[place]
    return True


def _are_equal(one: Value, other: Value) -> bool:
    if isinstance(one, Const) and isinstance(other, Const):
        return one.value == other.value
    these, those = _parts(one), _parts(other)
    return one is other or (0 < len(these) == len(those) and all(map(_are_equal, these, those)))


def _parts(value: Value) -> list[Value]:
    return value.origin.args if value.origin and value.types == SLICE else list(exact_items(value) or ())


def _names_columns(index: Value) -> bool:
    return all(isinstance(constant(each), str) for each in exact_items(index) or (index,))


def _picks_rows(index: Value) -> bool:
    return index.types == SLICE or index.op == ops.PART


def swap_truth_and_prediction(call: Call) -> Fix | None:
    """In a helper, the mistake may be that of one caller."""
    if call.invocations:
        return None
    return edits.make_fix(
        "Swap the arguments", *edits.swap(call, call.node_of("y_true"), call.node_of("y_pred"))
    )


def reorder_split(note: Unpacked) -> Fix | None:
    _, second, third, _ = getattr(note.at.node, "elts", [])
    names = [edits.source_of(note.at, each) for each in (second, third)]
    return edits.make_fix(f"Swap {names[0]} and {names[1]}", *edits.swap(note.at, second, third))
