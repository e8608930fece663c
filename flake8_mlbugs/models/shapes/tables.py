"""pandas selections, and scikit-learn's data sets, splits, scalers and predictions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flake8_mlbugs.core.run.attributes import placeholder
from flake8_mlbugs.core.run.registry import attribute
from flake8_mlbugs.core.run.subscripts import SLICE
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import (
    ANY,
    Attribute,
    Const,
    Data,
    List,
    Tuple,
    Value,
    constant,
    sequence_of,
)
from flake8_mlbugs.domain import estimators, ops, roles
from flake8_mlbugs.domain.events import ModelFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Axis, Role, Shape, Size
from flake8_mlbugs.models.shapes.creation import list_length
from flake8_mlbugs.models.shapes.extents import axis_at, is_number, set_first_axis, size_of
from flake8_mlbugs.models.shapes.transfer import (
    holding,
    infers,
    is_absent,
    is_labelled,
    label,
    set_parts,
    table_shape,
    whole_number,
)

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

DATA_SETS = {
    "load_iris": (150, 4),
    "load_wine": (178, 13),
    "load_digits": (1797, 64),
    "load_diabetes": (442, 10),
    "load_breast_cancer": (569, 30),
    "fetch_california_housing": (20640, 8),
}
GENERATORS = {
    "make_classification": 20,
    "make_regression": 100,
    "make_blobs": 2,
    "make_moons": 2,
    "make_circles": 2,
}
"""The number of features that each gives by default."""
KEEP_A_COLUMN = ("LinearRegression", "KNeighborsRegressor")
"""Fitted on a column, these predict a column."""
FLATTEN_A_COLUMN = ("RandomForestRegressor", "GradientBoostingRegressor", "DecisionTreeRegressor", "SVR")
_DEFAULT_SAMPLES = 100
_KEEP_THE_TABLE = (
    *(ops.CAST, ops.COPY, ops.ABS, ops.ROUND, Op(".fillna"), Op(".ffill"), Op(".bfill")),
    *(Op(".replace"), Op(".rename"), Op(".clip"), Op(".shift"), Op(".diff"), Op(".pct_change")),
)
_NOT_COLUMNS = ("T", "columns", "index", "dtypes")
_ROWS_OF = "<rows of side {}>"


def _rows(table: Value, at: Call) -> Axis:
    rows = axis_at(table, 0)
    if rows.role is None and rows.at is None:
        rows.role, rows.at = Role.ROWS, at
    return rows


def _is_frame(value: Value) -> bool:
    """A reduction of a frame, or a column picked by a variable, is typed as a frame but is not one."""
    return roles.FRAME in value.types and value.op not in (
        ops.MEAN,
        ops.MEDIAN,
        ops.STD,
        ops.VAR,
        ops.MIN,
        ops.MAX,
        ops.SUM,
    )


@infers(ops.GETITEM)
def _selected(vm: Interpreter, call: Call) -> Shape | None:
    owner, key = call.args[0], call.args[-1]
    if isinstance(key, Const):
        if isinstance(key.value, str) and _is_frame(owner):
            return Shape([_rows(owner, call)], False, call)
        return None
    if not isinstance(key, (Tuple, List)):
        return None
    if isinstance(owner, Attribute) and owner.name in ("iloc", "loc"):
        if (
            isinstance(key, Tuple)
            and key.source is None
            and len(key.items) == 2
            and _is_everything(key.items[0])
        ):
            return _columns(call, owner.owner, key.items[1], by_place=owner.name == "iloc")
    elif (
        isinstance(key, Tuple)
        and key.source
        and isinstance(owner, Data)
        and (_is_frame(owner) or not owner.types)
    ):
        if shape := _columns(call, owner, key, by_place=False):
            assert call.result
            call.result.types = (roles.FRAME,)
            return shape
    return None


def _is_everything(index: Value) -> bool:
    return index.types == SLICE and index.origin is not None and all(map(is_absent, index.origin.args))


def _columns(call: Call, frame: Value, key: Value, *, by_place: bool) -> Shape | None:
    def names_one(each: Value) -> bool:
        return whole_number(each) is not None if by_place else isinstance(constant(each), str)

    if names_one(key):
        return Shape([_rows(frame, call)], False, call)
    if (sequence := sequence_of(key)) and sequence.items and all(map(names_one, sequence.flattened())):
        return Shape([_rows(frame, call), list_length(sequence, call)], False, call)
    if key.types != SLICE or not key.origin:
        return None
    start, stop, step = map(constant, key.origin.args)
    single = (
        by_place
        and step is None
        and isinstance(start, int)
        and (stop == start + 1 != 0 or (start == -1 and is_absent(key.origin.args[1])))
    )
    return Shape([_rows(frame, call), 1 if single else None], False, call)


@infers(ops.NUMPY, *_KEEP_THE_TABLE)
def _same_table(vm: Interpreter, call: Call) -> Shape | None:
    return table_shape(call.first) if is_labelled(call.first) else None


def _frame_of(column: Value) -> Value | None:
    """The frame of `df.price`."""
    if isinstance(column, Attribute) and column.name not in _NOT_COLUMNS and _is_frame(column.owner):
        return column.owner
    return None


@attribute(ANY, "values", op=ops.NUMPY)
def _column_values(vm: Interpreter, call: Call) -> Value | None:
    return vm.derive(call, (roles.NDARRAY,)) if _frame_of(call.first) else None


@infers(ops.NUMPY)
def _column(vm: Interpreter, call: Call) -> Shape | None:
    frame = _frame_of(call.first)
    return Shape([_rows(frame, call)], False, call) if frame else None


@infers(Op(".drop"), ops.SETITEM)
def _other_columns(vm: Interpreter, call: Call) -> Shape | None:
    frame = call.first
    by_column = "columns" in call.keywords or call.const("axis") in (1, "columns")
    if not _is_frame(frame) or not (
        by_column or (call.op == ops.SETITEM and frame.shape and frame.shape.rank == 2)
    ):
        return None
    return Shape([_rows(frame, call), None], False, call)


@infers(ops.PART, ops.RESAMPLED)
def _some_rows(vm: Interpreter, call: Call) -> Shape | None:
    """The parts that one call makes of its arrays have the same rows."""
    if len(call.args) < 2 or not isinstance(token := call.args[1], Data) or not isinstance(call.result, Data):
        return None
    key = _ROWS_OF.format(constant(call.args[-1]))
    held = token.vars.get(key) or token.vars.setdefault(
        key, holding(Shape([Axis(None, Role.ROWS, call)], False, call))
    )
    assert held.shape
    source, shape = call.args[0], table_shape(call.args[0])
    if source.origin is None and not source.names and source.types == (roles.NDARRAY,):
        return held.shape  # the row numbers of a fold
    if shape and shape.rank:
        return shape.having([*held.shape.axes, *shape.axes[1:]], shape.at)
    set_first_axis(call.result, held.shape.axes[0])
    return shape if shape and shape.open else None


@infers(ops.SHUFFLE)
def _shuffled(vm: Interpreter, call: Call) -> Shape | None:
    return Shape([size_of(call.first)], False, call) if is_number(call.first) else table_shape(call.first)


@infers(ops.TRANSFORM)
def _transformed(vm: Interpreter, call: Call) -> Shape | None:
    step, data = call.args
    if "sklearn.preprocessing.LabelEncoder" in step.types and call.result:
        call.result.types = (roles.NDARRAY,)
        return Shape([_rows(data, call)], False, call)
    if roles.SCALER not in step.types or not step.origin:
        return None
    shape = table_shape(data)
    return shape if shape and shape.rank == 2 else Shape([_rows(data, call), None], False, call)


@infers(ops.PREDICT)
def _predicted(vm: Interpreter, call: Call) -> Shape | None:
    model = call.args[0]
    last = estimators.final_estimator(model)
    if len(call.args) != 2 or call.keywords or not last or roles.ESTIMATOR not in last.types or last.is_duck:
        return None
    fitted = next((each for each in reversed(vm.notes.get(ModelFitted, ())) if each.model is model), None)
    target = table_shape(fitted.target) if fitted else None
    rows, kind = _rows(call.args[1], call), last.types[0].rpartition(".")[2]
    is_column = target is not None and target.rank == 2 and target.axes[1].size == 1
    single = target is not None and (target.rank == 1 or is_column)
    guessed = not target or target.guessed
    if roles.CLASSIFIER in last.types and (single or target is None):
        if call.name in ("predict_proba", "predict_log_proba"):
            return Shape([rows, Axis(None, Role.FEATURE, call)], False, call, guessed)
        return Shape([rows], False, call, guessed) if call.name == "predict" else None
    if (
        call.name != "predict"
        or not single
        or not kind.endswith(("Regressor", "Regression", "Ridge", "Lasso", "SVR"))
    ):
        return None
    if is_column and kind in KEEP_A_COLUMN:
        return Shape([rows, Axis(1, None, call)], False, call, guessed)
    return Shape([rows], False, call, guessed) if not is_column or kind in FLATTEN_A_COLUMN else None


@infers(ops.METRIC)
def _confusions(vm: Interpreter, call: Call) -> Shape | None:
    if call.name != "sklearn.metrics.confusion_matrix" or not call.result:
        return None
    call.result.types, classes = (roles.NDARRAY,), Axis(None, None, call)
    return Shape([classes, classes.size], False, call)


def _features_and_target(call: Call, rows: Size | None, columns: Size | None) -> list[Shape]:
    examples = Axis(rows, Role.ROWS, call)
    return [Shape([examples, columns], False, call), Shape([examples], False, call)]


@infers(*[Op(f"sklearn.datasets.{name}") for name in DATA_SETS])
def _loaded(vm: Interpreter, call: Call) -> None:
    if call.args or call.const("as_frame") or call["n_class"] or not isinstance(call.result, Data):
        return
    shapes, paired = _features_and_target(call, *DATA_SETS[label(call)]), call.const("return_X_y", False)
    if paired is True:
        set_parts(call, shapes, types=(roles.NDARRAY,))
    elif paired is False:
        for name, shape in zip(("data", "target"), shapes, strict=True):
            part = placeholder(vm, call.result, name, call.node)
            part.shape, part.types = shape, (roles.NDARRAY,)


@infers(*[Op(f"sklearn.datasets.{name}") for name in GENERATORS])
def _generated(vm: Interpreter, call: Call) -> None:
    if call.rest or call.const("n_targets", 1) != 1 or call.const("return_X_y") is False:
        return
    samples = call.args[0] if call.args else call["n_samples"] or Const(_DEFAULT_SAMPLES)
    width = call.args[1] if len(call.args) > 1 else call["n_features"] or Const(GENERATORS[label(call)])
    centres = call["centers"]
    rows = size_of(samples) if is_number(samples) else None
    shapes = _features_and_target(call, rows, None if centres and not is_number(centres) else size_of(width))
    set_parts(call, shapes, types=(roles.NDARRAY,))
