"""What the columns of a model's features were made by: one-hot encodings, and other models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import (
    NONE,
    Attribute,
    Const,
    Data,
    Dict,
    Value,
    constant,
    contents_of,
    library_name,
    sequence_of,
)
from flake8_mlbugs.domain import keras_models, ops, roles
from flake8_mlbugs.domain.events import ModelFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.indexing import MASKS
from flake8_mlbugs.queries.rows.order.cells import KEEP_ORDER, Cells, column_names, lineage, row_key
from flake8_mlbugs.queries.rows.records import is_one_record
from flake8_mlbugs.queries.rows.tracer import Tracer
from flake8_mlbugs.queries.rows.uses import Use, evaluations, have_the_same_rows

_SIDE_BY_SIDE = frozenset(
    {ops.CAT, ops.CONCAT, ops.STACK, ops.EITHER, Op("numpy.column_stack"), Op("numpy.append"), Op(".join")}
    | {Op("scipy.sparse.hstack"), Op(".assign")}
)
_TO_ARRAYS = frozenset({ops.NUMPY, ops.TENSOR, ops.CAT, Op("numpy.column_stack"), Op("scipy.sparse.hstack")})
_SOME_ROWS = frozenset({ops.PART, ops.BATCH, ops.ELEMENT, ops.RESAMPLED, ops.SHUFFLE})
_FIXED_CATEGORIES = (
    "pandas.Categorical",
    "pandas.CategoricalDtype",
    "pandas.api.types.CategoricalDtype",
    "pandas.cut",
    "pandas.qcut",
    "set_categories",
)


class EncodedApart(NamedTuple):
    """The model of `fit` learnt the columns of `first`, and `use` gives it those of `second`."""

    first: Call
    second: Call
    fit: Use
    use: Use


class Stacked(NamedTuple):
    """`stacker` learns from what `prediction` made of the rows that `base` had learnt."""

    stacker: ModelFitted
    prediction: Use
    base: Use


def _columns_of(value: Value) -> Iterable[Value]:
    """The values whose columns it holds, all of them and as they were."""
    if sequence_of(value) is not None or isinstance(value, Dict):
        return contents_of(value)
    if isinstance(value, Attribute):
        return [value.owner] if value.name in ("values", "T", "iloc", "loc") else []
    made = value.origin if isinstance(value, Data) else None
    if made is None or not made.inputs:
        return []
    if made.op in _SIDE_BY_SIDE or library_name(made.first) == "numpy.c_":
        return made.inputs
    if made.op == ops.TRANSFORM:
        return made.args[1:] if roles.ENCODER not in made.first.types else []
    if made.op == ops.SETITEM:
        return made.args[::2]
    return [made.first] if made.op in KEEP_ORDER or made.op in _SOME_ROWS or made.op == ops.GETITEM else []


def encoded_apart(program: Program) -> Iterator[EncodedApart]:
    """Where a model gets one-hot columns from another encoding than the one that it was trained on."""
    if len(program.calls(ops.DUMMIES)) < 2 and not program.calls(Op("sklearn.preprocessing.OneHotEncoder")):
        return
    tracer = program.shared(Tracer)
    for use, fit in program.shared(evaluations):
        learnt, given = (_encodings(tracer, each.features) if each else {} for each in (fit, use))
        if not fit or not learnt or not given or not learnt.keys().isdisjoint(given):
            continue
        (first, ones), (second, others) = next(iter(learnt.items())), next(iter(given.items()))
        if second.op == ops.DUMMIES and not (_is_read_by_position(fit) or _is_read_by_position(use)):
            continue
        if tracer.trace(ones).rows is not tracer.trace(others).rows and not _has_fixed_categories(
            others, ones
        ):
            if not _has_columns_compared(program, first, second):
                yield EncodedApart(first, second, fit, use)


def _has_columns_compared(program: Program, first: Call, second: Call) -> bool:
    """The program looks for a difference itself, so none is silent."""

    def encodings(side: Value) -> set[Call | None]:
        names = (each for each in ancestors(side) if getattr(each, "name", "") == "columns")
        return {each.origin.first.origin for each in names if each.origin} & {first, second}

    return any(
        [*map(encodings, call.args)] in ([{first}, {second}], [{second}, {first}])
        for call in program.calls(ops.EQ, Op(".equals"))
    )


def _is_read_by_position(use: Use) -> bool:
    """scikit-learn and XGBoost compare the names of a frame's columns, and raise if they differ."""

    def unchecked(value: Value) -> Iterable[Value]:
        return () if value.op == ops.TRANSFORM else _columns_of(value)

    def holds_dummies(value: Value) -> bool:
        return any(each.op == ops.DUMMIES for each in ancestors(value, unchecked))

    kinds = use.model.types if use.model else ()
    ignores_names = keras_models.MODEL in kinds or any(each.startswith("lightgbm") for each in kinds)
    arrays = [
        each
        for each in ancestors(use.features, _columns_of)
        if each.op in _TO_ARRAYS or getattr(each, "name", "") == "values"
    ]
    return any(map(holds_dummies, [*arrays, use.features] if ignores_names else arrays))


def records_without_dummies(program: Program) -> Iterator[Call]:
    """`drop_first=True` on a single record, whose only category is the first."""
    for call in program.calls(ops.DUMMIES):
        record = call.first
        if call.const("drop_first") is True and is_one_record(record) and not _has_fixed_categories(record):
            fields = [each for each in ancestors(record, _fields_of) if not _fields_of(each)]
            if call["columns"] or not all(map(_is_a_number, fields)):
                yield call


def _fields_of(value: Value) -> list[Value]:
    made = value.origin if isinstance(value, Data) else None
    return made.args[:1] if made and made.op == ops.TABLE else contents_of(value)


def _is_a_number(field: Value) -> bool:
    asked = library_name(field).endswith(("number_input", "slider"))
    return asked or field.op == ops.ITEM or isinstance(constant(field), (int, float))


def _encodings(tracer: Tracer, features: Value) -> dict[Call, Value]:
    """The calls that chose the one-hot columns, with what each read; none if they were lined up since."""
    found: dict[Call, Value] = {}
    for value in ancestors(features, _columns_of):
        made = value.origin if isinstance(value, Data) else None
        if made and made.op == ops.DUMMIES:
            found[made] = made.first
        elif (
            made
            and made.op == ops.TRANSFORM
            and made.first.types[:1] == ("sklearn.preprocessing.OneHotEncoder",)
        ):
            fitted, built = tracer.fit_before(made.first, made), made.first.arguments
            if fitted and built and built["categories"] is None:
                found[fitted.at] = fitted.features
        elif (
            made
            and _lines_up_columns(made)
            and any(each.op in (ops.DUMMIES, ops.TRANSFORM) for each in ancestors(value, _columns_of))
        ):
            return {}
    return found


def _lines_up_columns(made: Call) -> bool:
    """Picking columns, or adding the missing ones."""
    if made.op == ops.SETITEM:
        return isinstance(made.args[2], Const) or not column_names(made.args[1])
    if made.op == ops.TABLE:
        return made["columns"] is not None and roles.is_table(made.first)
    if made.op != ops.GETITEM:
        return False
    rows = row_key(made)
    return rows is None or (rows.op not in MASKS and rows.op not in (ops.SLICE, ops.PART, ops.COUNTER))


def _has_fixed_categories(rows: Value, other_side: Value = NONE) -> bool:
    """A categorical column keeps all its categories in each part of the rows."""
    shared = set(ancestors(other_side))
    for each in ancestors(rows):
        made = each.origin
        if made and made.name in _FIXED_CATEGORIES:
            return True
        kinds = made.inputs[1:] if made and made.op == ops.CAST else ()
        if any(_is_categorical(kind, each in shared) for kind in kinds):
            return True
    return False


def _is_categorical(kind: Value, is_shared: bool) -> bool:
    is_borrowed = any(
        isinstance(each, Attribute) and each.name.startswith("dtype") for each in ancestors(kind)
    )
    spelled = [each.value for each in ancestors(kind) if isinstance(each, Const)]
    return is_borrowed or (is_shared and "category" in spelled)


def stacked_on_own_rows(program: Program) -> Iterator[Stacked]:
    """The models that learn a target from other models' predictions for their own training rows."""
    fits = program.events(ModelFitted)
    if len(fits) < 2:
        return
    own = {
        use.result: (use, fit)
        for use, fit in program.shared(evaluations)
        if fit and fit.target and use.result and use.target is None and have_the_same_rows(use, fit)
    }
    for stacker in fits if own else ():
        for value in ancestors(stacker.features, _columns_of):
            use, base = own.get(value, (None, None))
            if use and base and base.model is not stacker.model and _is_same_target(base, stacker):
                yield Stacked(stacker, use, base)
                break


def _is_same_target(base: Use, stacker: ModelFitted) -> bool:
    """A model of the residuals, of another column, or on top of an autoencoder is no stacker."""
    if base.target is None or stacker.target is None or base.target is base.features:
        return False
    ones, others = (list(lineage(Cells(each))) for each in (base.target, stacker.target))
    return ones[-1] == others[-1]
