"""The order of classes. scikit-learn sorts them, in reports, in confusion matrices and in `predict_proba`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors_through, unwrapped
from flake8_mlbugs.core.values.kinds import Attribute, Const, Tuple, Value, constant, sequence_of
from flake8_mlbugs.domain import estimators, ops, roles
from flake8_mlbugs.domain.events import MetricComputed, ModelFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.order.cells import Cells, lineage, source_of
from flake8_mlbugs.queries.values import descendants, users_of

_LISTINGS = (Op(".unique"), Op("pandas.unique"), Op(".value_counts"), Op(".drop_duplicates"))
_SAME_NAMES = frozenset({ops.TOLIST, ops.CAST, ops.TENSOR, ops.NUMPY, ops.COPY, Op(".to_list"), Op(".keys")})
_SAME_CLASSES = frozenset(
    {ops.DIV, ops.MUL, ops.CAST, ops.ROUND, ops.TRANSPOSE, ops.TENSOR, ops.TABLE, Op("numpy.around")}
)
_ONE_ROW = frozenset({ops.GETITEM, ops.ELEMENT, ops.FLATTEN, ops.SQUEEZE, ops.TOLIST})
_LOOK_UPS = (ops.GETITEM, ops.ELEMENT, ops.ITEM)
_DISPLAY = "sklearn.metrics.ConfusionMatrixDisplay"
_PICTURES = tuple(
    Op(f"{owner}.{name}") for owner in ("matplotlib.pyplot", "") for name in ("imshow", "matshow")
)
_ONE_FIGURE = 15
"""Lines. Ticks that are set further from a picture may belong to another figure."""
_HEATMAP = Op("seaborn.heatmap")
_TICKS = {
    **{Op(f"matplotlib.pyplot.{axis}ticks"): 1 for axis in "xy"},
    **{Op(f".set_{axis}ticklabels"): 1 for axis in "xy"},
    **{Op(f".set_{axis}ticks"): 2 for axis in "xy"},
    Op(".set_ticklabels"): 1,
}
"""The calls that name the rows or columns of the last picture, with the place of the names."""


class Misnamed(NamedTuple):
    """At `at`, sorted classes get names that `listed` gave in another order."""

    at: Call
    listed: Call
    order: str


def misordered_names(program: Program) -> Iterator[Misnamed]:
    """Where the distinct values of the label column, unsorted, name what scikit-learn has sorted."""
    if not program.calls(*_LISTINGS, Op("builtins.set"), ops.TOLIST) or "sklearn" not in program.libraries:
        return
    for at, names, labels in _namings(program):
        found = _listing(program, names) if names and labels else None
        if found and labels and _are_one_column(found[1], labels):
            order = {"builtins.set": "no fixed order", "value_counts": "order of frequency"}
            yield Misnamed(at, found[0], order.get(found[0].name, "order of appearance"))


def _namings(program: Program) -> Iterator[tuple[Call, Value | None, Value | None]]:
    """Each call that names classes, with the names and the labels whose sorted classes they stand for."""
    for metric in program.events(MetricComputed):
        if (
            metric.label == "classification_report"
            and metric.at["labels"] is None
            and len(metric.at.args) < 3
        ):
            yield metric.at, metric.at["target_names"], metric.truth
    for call in program.calls(Op(_DISPLAY)):
        yield call, call["display_labels"], _sorted_labels(program, call["confusion_matrix"] or call.first)
    for name, place in (("from_predictions", 0), ("from_estimator", 2)):
        for call in program.calls(Op(f"{_DISPLAY}.{name}")):
            if call["labels"] is None and len(call.args) > place:
                yield call, call["display_labels"], call.args[place]
    for call in program.calls(_HEATMAP, ops.TABLE):
        names = call["xticklabels"] or call["yticklabels"] or call["columns"] or call["index"]
        if names := names or (call.args[1] if call.op == ops.TABLE and call.args[1:] else None):
            yield call, names, _sorted_labels(program, unwrapped(call["data"] or call.first, _ONE_ROW))
    pictures = program.calls(_HEATMAP, *_PICTURES)
    for call in program.calls(*_TICKS) if pictures else ():
        place = _TICKS[call.op]
        names = call.args[place] if call.args[place:] else call["labels"]
        drawn = [each for each in pictures if each.born < call.born and each.invocations == call.invocations]
        if names and drawn and drawn[-1].args and 0 <= call.line - drawn[-1].line <= _ONE_FIGURE:
            yield call, names, _sorted_labels(program, drawn[-1].args[-1])
    for call in program.calls(Op("builtins.zip")):
        for names, figures in permutations(call.args, 2):
            yield call, names, _sorted_labels(program, unwrapped(figures, _ONE_ROW))
    for best in program.calls(ops.ARGMAX):
        labels = _sorted_labels(program, unwrapped(best.first, _ONE_ROW))
        for read in descendants(program, best, _LOOK_UPS, (ops.ELEMENT, ops.ITEM)) if labels else ():
            if read.op == ops.GETITEM:
                yield read, read.first, labels


def _sorted_labels(program: Program, table: Value) -> Value | None:
    """The labels whose sorted classes are the columns of a confusion matrix, or of probabilities."""
    for each in ancestors_through(table, _SAME_CLASSES | {ops.EITHER}):
        made = each.origin
        if made and made.op == ops.METRIC and made["labels"] is None and len(made.args) < 3:
            by_class = made.name.endswith("confusion_matrix") or made.const("average", "") is None
            return made["y_true"] if by_class else None
        if made and made.op == ops.PREDICT and made.name == "predict_proba":
            model = estimators.itself(made.first)
            fits = [
                fit for fit in program.events(ModelFitted) if fit.model is model and fit.at.born < made.born
            ]
            return fits[-1].target if fits else None
    return None


def _listing(program: Program, names: Value) -> tuple[Call, Value] | None:
    """The call that listed the names, and the column that it read. None if they were sorted since."""
    value: Value | None = names
    is_text = True
    while value:
        sequence = sequence_of(value)
        value = sequence.source or value if sequence else value
        made = value.origin
        if made is None or made.name == "builtins.sorted" or _is_sorted_in_place(program, value):
            return None
        if made.name == "builtins.set":
            # A set of small numbers comes out sorted, and numbers are made text to serve as names.
            return (made, made.first) if made.args and is_text else None
        if isinstance(value, Attribute):
            value = value.owner if value.name in ("index", "values") else None
        elif made.op in _LISTINGS:
            return made, made.first
        elif sequence and made.name not in ("builtins.list", "builtins.tuple"):
            items = list(sequence.flattened())
            item = unwrapped(items[0], frozenset({ops.FORMAT})).origin if len(items) == 1 else None
            value, is_text = item.first if item and item.op == ops.ELEMENT else None, False
        else:
            value = made.first if sequence or made.op in _SAME_NAMES else None
    return None


def _is_sorted_in_place(program: Program, value: Value) -> bool:
    return any(each.first is value for each in program.calls(Op(".sort")))


def _are_one_column(listed: Value, labels: Value) -> bool:
    """Whether the labels are that column, perhaps numbered in sorted order, and it was never sorted."""
    steps = list(lineage(Cells(listed)))
    if any(each.value.op == Op(".sort_values") for each in steps):
        return False
    wanted, cells = _decoded(steps[-1]), _decoded(source_of(Cells(labels)))
    return wanted == cells and not isinstance(wanted.value, Const)


def _decoded(cells: Cells) -> Cells:
    """Behind the encodings that number classes in sorted order. `factorize` and `map` are not among them."""
    while made := cells.made:
        value = cells.value
        if made.op == ops.TRANSFORM and roles.ENCODER in made.first.types and _sorts(made.first):
            plain = made.args[1]
        elif made.op in (ops.ONE_HOT, ops.DUMMIES, ops.ARGMAX):
            plain = made.first
        elif isinstance(value, Attribute) and value.name == "codes" and isinstance(value.owner, Attribute):
            plain = value.owner.owner
        else:
            break
        cells = source_of(Cells(plain))
    return cells


def _sorts(encoder: Value) -> bool:
    return encoder.types[0].startswith("sklearn.") and not (
        encoder.arguments and encoder.arguments["categories"]
    )


def first_class_column(program: Program, metric: MetricComputed) -> Call | None:
    """The subscript that gives a metric the probability of the first class, where it wants the second."""
    call = metric.at
    if call["pos_label"] is not None or call["labels"] is not None or _may_be_inverted(metric.truth):
        return None
    steps = list(lineage(Cells(metric.prediction)))
    made = steps[-1].made
    if (
        made is None
        or not _gives_a_column_for_each_class(program, made)
        or _is_recoded(program, metric.truth)
    ):
        return None
    picks = [each.made for each in steps if each.made and each.made.op == ops.GETITEM]
    if len(picks) != 1 or any(
        each.first is not metric.result for each in users_of(program, metric.result, (ops.SUB,))
    ):
        return None
    key, table = picks[0].args[1], picks[0].first
    if isinstance(key, Tuple) and key.source is None and len(key.items) == 2:
        return picks[0] if constant(key.items[1]) == 0 else None
    by_row = table.op in (ops.ELEMENT, ops.TRANSPOSE)
    return picks[0] if by_row and constant(key) == 0 else None


def _gives_a_column_for_each_class(program: Program, made: Call) -> bool:
    if made.op == Op("sklearn.model_selection.cross_val_predict"):
        return made.const("method") == "predict_proba"
    if made.op != ops.PREDICT or made.name != "predict_proba":
        return False
    model = estimators.final_estimator(estimators.itself(made.first))
    if model is not None and roles.CLASSIFIER in model.types:
        return True
    # The `predict_proba` of an old Keras model gives the one column of its sigmoid.
    return "sklearn" in program.libraries and program.libraries.isdisjoint({"keras", "tensorflow", "torch"})


def _is_recoded(program: Program, truth: Value) -> bool:
    """Labels that the code works out, and that no model was fitted on, may number the classes in any way."""
    source = source_of(Cells(truth))
    if any(each.target and source_of(Cells(each.target)) == source for each in program.events(ModelFitted)):
        return False
    if source.made is None:
        return sequence_of(source.value) is not None or len(source.value.options()) > 1
    return source.column is None and source.made.op not in (ops.READ, ops.UNPACK)


def _may_be_inverted(truth: Value) -> bool:
    """`y == 0`, `1 - y`, and the first column of one-hot labels all make the first class the positive one."""
    steps = list(lineage(Cells(truth)))
    keys = [each.made.args[1] for each in steps if each.made and each.made.op == ops.GETITEM]
    has_columns = any(
        isinstance(key, Tuple) and constant(key.items[-1]) == 0
        for key in keys
        if sequence_of(key) and key.weight > 1
    )
    return has_columns or steps[-1].value.op in (
        ops.EQ,
        ops.NE,
        ops.SUB,
        ops.INVERT,
        ops.DUMMIES,
        ops.ONE_HOT,
    )
