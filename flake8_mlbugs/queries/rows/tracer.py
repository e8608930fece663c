"""Works out the Trace of any value, once."""

from __future__ import annotations

import ast
import posixpath
from collections import defaultdict
from collections.abc import Hashable, Iterable

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import (
    STRING,
    Attribute,
    Const,
    Data,
    Dict,
    Object,
    Some,
    TooMany,
    Tuple,
    Value,
    constant,
    contents_of,
    sequence_of,
)
from flake8_mlbugs.domain import estimators, keras_models, ops, roles
from flake8_mlbugs.domain.events import FORWARD, ModelFitted, Resampled, RowsSplit, StepFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import hub_datasets, indexing, operations, sampling, stacking
from flake8_mlbugs.queries.rows.columns import Columns
from flake8_mlbugs.queries.rows.marks import Mark, Touch, merged, packed
from flake8_mlbugs.queries.rows.row_sets import Cut, Rows, side_named
from flake8_mlbugs.queries.rows.trace import Trace

_NOTHING = Trace()
_TRACED = (Data, Object, Tuple)
_STACK_DEPTH = 60
"""At this depth of recursion, a value's history is traced from its start instead."""
_NOT_ROWS = frozenset(
    {ops.LEN, ops.SHAPE, ops.SIZE, ops.FORMAT, ops.COUNTER, ops.SLICE, ops.NEW, ops.NEW_LIKE, ops.METRIC}
)
_NOT_COLUMNS = frozenset({"shape", "columns", "dtypes", "dtype", "size", "ndim"})
_SAME_ROWS = indexing.INDEXERS | {"values", "index", "indices", "str", "dt", "cat", "codes", "A"}
_SAME_ROW_STAGES = frozenset({"from_tensor_slices", "batch", "shuffle", "cache", "prefetch", "repeat"})
_ROW_WISE_LIBRARIES = ("numpy.", "pandas.", "sklearn.preprocessing.")
_PICKS_ROWS = tuple(split("choice take unique split sort where nonzero setdiff1d compress load txt"))


class Tracer:
    """Use through `program.shared`."""

    def __init__(self, program: Program) -> None:
        self._known: dict[Value, Trace] = {}
        self._depth = 0
        self.stored_rows: dict[Hashable, Rows] = {}
        """The rows of data that is loaded by name."""
        self._splits = {each.at: each for each in program.events(RowsSplit)}
        self._resamplings = {each.at: each for each in program.events(Resampled)}
        self._fits: defaultdict[Value, list[StepFitted]] = defaultdict(list)
        for each in program.events(StepFitted):
            self._fits[each.step].append(each)
        self._trainings = program.events(ModelFitted)
        self._tables = {
            call.first for call in program.calls(Op(".drop"), Op(".dropna"), Op(".fillna"), Op(".groupby"))
        }
        self._shuffled_lists: defaultdict[Value, list[Call]] = defaultdict(list)
        for call in program.calls(ops.SHUFFLE):
            made = call.args[-1].origin if call.args else None
            if isinstance(rows := call.first, Tuple) and rows.source and made and "sklearn" not in made.name:
                if made.name.endswith("shuffle"):
                    self._shuffled_lists[rows.source].append(made)

    def split_at(self, call: Call | None) -> RowsSplit | None:
        return self._splits.get(call) if call else None

    def resampling_at(self, call: Call | None) -> Resampled | None:
        return self._resamplings.get(call) if call else None

    def fit_before(self, step: Value, call: Call) -> StepFitted | None:
        earlier = (each for each in reversed(self._fits.get(step, ())) if each.at.born <= call.born)
        return next((each for each in earlier if compatible(each.at.guards, call.guards)), None)

    def inputs(self, call: Call) -> list[Trace]:
        return [self.trace(each) for each in call.inputs]

    def trace(self, value: Value) -> Trace:
        if known := self._known.get(value):
            return known
        if not isinstance(value, _TRACED):
            return _NOTHING
        if self._depth and self._depth % _STACK_DEPTH == 0:
            self._trace_oldest_first(value)
        # A list may hold something that was made from itself.
        self._known[value] = _NOTHING
        self._depth += 1
        found = self._made(value)
        self._depth -= 1
        if found.rows and (call := value.origin) and call.args:
            is_kept = found.rows is self._known.get(call.first, _NOTHING).rows
            if is_kept and (found.tabular or call.op == Op("numpy.delete")) and operations.picks_rows(call):
                found = found._replace(rows=found.rows.child(Cut.FILTER, call, call))
        if (history := packed(found.history)) is not found.history:
            found = found._replace(history=history)
        self._known[value] = found = _with_own_facts(found, value, value in self._tables)
        return found

    def _trace_oldest_first(self, value: Value) -> None:
        """A notebook changes one frame hundreds of times; this keeps the recursion shallow."""

        def untraced(each: Value) -> Iterable[Value]:
            return () if each in self._known else inputs_of(each)

        self._depth += 1
        older = [each for each in ancestors(value, untraced) if each.origin and each is not value]
        for each in sorted(older, key=lambda each: each.origin.born if each.origin else 0):
            self.trace(each)
        self._depth -= 1

    def _made(self, value: Value) -> Trace:
        call = value.origin
        if not isinstance(value, Data):
            return self._held(value)
        if call is None:
            return Trace(Rows(), columns=Columns(value), order=())
        if isinstance(value, Attribute):
            return self._attribute(value, call)
        op = call.op
        if op in _NOT_ROWS or value.types == STRING or call.ambient.get(FORWARD):
            return _NOTHING
        if type(value) is TooMany or _is_any_entry(call):
            # Nothing tells which of them goes with which branch or key.
            return Trace(Rows(Cut.UNSEEN, at=call))
        if op == ops.EITHER:
            return self._either(call)
        if op in operations.UNCHANGED:
            found = self.trace(call.first) if call.inputs else _NOTHING
            if op == ops.TABLE and found.tabular and "columns" in call.keywords:
                return found._replace(columns=None)
            return found._replace(solid=True) if found.rows and not found.solid else found
        if transfer := operations.TRANSFERS.get(op):
            return transfer(self, call)
        if op == ops.READ:
            return Trace(
                Rows(at=call), columns=Columns(value), order=(), called=side_named(_file_name(call.first))
            )
        if op == ops.PREDICT:
            return self._predicted(call)
        inputs = self.inputs(call)
        row_wise = op.startswith(_ROW_WISE_LIBRARIES) and not op.endswith(_PICKS_ROWS)
        if any(each.solid for each in inputs) and (row_wise or (call.is_method and inputs[0].tabular)):
            return operations.combined(inputs)._replace(columns=None, grouped=False)
        found = operations.unseen(call, inputs)
        return found._replace(columns=Columns(value)) if found.rows else found

    def _predicted(self, call: Call) -> Trace:
        """A Keras network gives a row for each row: the features of the next model, if it is an encoder."""
        is_network = keras_models.MODEL in call.first.types and call.name.startswith("predict")
        given = self.trace(call["x"] or Data()) if is_network else _NOTHING
        if given.rows is None:
            return _NOTHING
        window = (*given.window, call.first)
        return Trace(given.rows, called=given.called, solid=True, opaque=True, window=window)

    def _attribute(self, value: Attribute, call: Call) -> Trace:
        owner = self.trace(value.owner) if isinstance(value.owner, Data) else _NOTHING
        if value.name in _NOT_COLUMNS:
            return _NOTHING
        if value.name == "feature_importances_":
            return self._importances(estimators.itself(value.owner), call)
        if value.name == "dt":
            # The time since the first date only moves the origin of the calendar.
            owner = owner._replace(
                history=tuple(each for each in owner.marks if each.touch is not Touch.STATISTIC)
            )
        if value.name in _SAME_ROWS and (owner.rows or owner.statistics):
            tabular = value.name == "iloc" or (owner.tabular and value.name != "values")
            return owner._replace(tabular=tabular, solid=True)
        if value.name == "T":
            return operations.unseen(call, [owner])
        if owner.tabular:
            return owner.select(frozenset({value.name}))
        return Trace(Rows(at=call), columns=Columns(value), order=(), called=owner.called)

    def _importances(self, model: Value, read: Call) -> Trace:
        fit = next(
            (each for each in reversed(self._trainings) if each.model is model and each.at.born < read.born),
            None,
        )
        if fit is None:
            return _NOTHING
        label = f"{estimators.label_of(model, 'the model')}, whose importances pick the columns,"
        return Trace(statistics=(Mark(Touch.SELECTED, fit.at, label, self.trace(fit.features).bare),))

    def _either(self, call: Call) -> Trace:
        """Marks of any path count. The rows are the widest that the paths have, if one path has them all."""
        traces = self.inputs(call)
        main = operations.main_of(traces)
        others = [each for each in traces if each.rows and each.solid >= main.solid]
        for each in others:
            if each.rows and main.rows and each.rows.covers(main.rows):
                main = each
        # An unknown that a path swaps for an object only named that object, and holds no rows.
        is_replaced = not main.solid and any(isinstance(each, Object) for each in call.args)
        if main.rows and (
            is_replaced or not all(each.rows and main.rows.covers(each.rows) for each in others)
        ):
            main = Trace(Rows(Cut.UNSEEN, at=call), solid=main.solid, tabular=main.tabular)
        columns = main.columns if all(each.columns == main.columns for each in others) else None
        return main._replace(
            history=merged(*(each.history for each in traces)),
            statistics=merged(*(each.statistics for each in traces)),
            columns=columns,
            order=main.order if all(each.order == main.order for each in others) else None,
        )

    def _held(self, value: Value) -> Trace:
        """Lists of rows, datasets, loaders, and iterators over them."""
        if isinstance(value, Dict):
            return operations.combined([self.trace(each) for each in contents_of(value)])._replace(
                columns=None
            )
        if roles.HUB_DATA in value.types and value.origin:
            return hub_datasets.trace_of(self, value.origin)
        if keras_models.DATASET in value.types and value.origin:
            return self._stage(value.origin)
        if isinstance(value, Object) and not {roles.DATASET, roles.LOADER}.isdisjoint(value.types):
            return self._dataset(value)
        sequence = sequence_of(value)
        if sequence is None or roles.MODULE in value.types:
            lazy = value.origin and value.origin.name.startswith(("builtins.", "tqdm.")) and value.origin.args
            return self.trace(value.origin.args[0]) if value.origin and lazy else _NOTHING
        if sequence is not value:
            return self.trace(sequence)
        return self._listed(sequence)

    def _listed(self, sequence: Tuple) -> Trace:
        values = list(sequence.flattened())
        items = [self.trace(each) for each in values]
        found = operations.combined(items)._replace(columns=None)
        made = next((each.origin for each in reversed(values) if each.origin), None)
        runs = [] if sequence.exact else [run for each in items if (run := _collected(each, sequence))]
        if runs and made:
            several = len({each.held_out for each in runs}) > 1
            found = operations.union(runs, made) if several else found._replace(rows=runs[0].rows, solid=True)
            if stacking.has_variants(values):
                found = found.marked(Mark(Touch.COPIED, made, "augmentation"))
        elif not found.statistics and not (sequence.exact and found.solid):
            found = Trace(Rows(), found.history, order=(), solid=not sequence.exact)
        if sequence.source:
            shuffles = tuple(map(sampling.shuffle_key, self._shuffled_lists.get(sequence.source, ())))
            order = None if found.order is None else found.order + shuffles
            found = found._replace(order=order, called=side_named(sequence.source.names) or found.called)
        return found

    def _stage(self, call: Call) -> Trace:
        """A stage of a `tf.data` pipeline."""
        name = call.op.removeprefix("dataset_")
        arrays = sequence_of(call.first) if name == "from_tensor_slices" else None
        whole = self.trace(arrays.items[0] if arrays and arrays.items else call.first)
        if whole.rows is None:
            return Trace(Rows(at=call), solid=True)
        if name in _SAME_ROW_STAGES:
            return whole._replace(solid=True, columns=None)
        if name == "map":
            # The same rows, but what was done to them is not followed.
            return Trace(whole.rows, whole.history, called=whole.called, solid=True, opaque=True)
        if name in ("take", "skip"):
            return whole._replace(rows=whole.rows.child(Cut.SLICE, call, call), solid=True)
        return operations.unseen(call, [whole])

    def _dataset(self, value: Object) -> Trace:
        made = value.origin if value.cls else value.arguments or value.origin
        if made is None:
            return _NOTHING
        kind = value.types[0].rpartition(".")[2] if not value.cls else ""
        if kind == "ConcatDataset":
            return operations.union([self.trace(each) for each in contents_of(made.first)], made)
        whole = self.trace(made.first)
        picked = made["indices"] if kind == "Subset" else None
        if kind == "DataLoader":
            picked = made["sampler"] or made["batch_sampler"]
        if picked and not isinstance(picked, Const):
            if (
                isinstance(picked, Object)
                and picked.origin
                and picked.origin.name.endswith("SubsetRandomSampler")
            ):
                picked = picked.origin.first
            return indexing.select_rows(self, whole, picked, made)._replace(order=None)
        if kind in ("TensorDataset", "DataLoader") and whole.rows:
            return whole._replace(solid=True)
        held = [self.trace(each) for each in contents_of(value) if isinstance(each, Data)]
        found = operations.unseen(made, [*self.inputs(made), *held])
        return found.marked(*merged(*(each.history for each in held)))._replace(solid=True)


def _is_any_entry(call: Call) -> bool:
    """The join of the different things that a mapping was given under unknown keys."""
    return call.op == ops.EITHER and isinstance(call.node, ast.Subscript) and type(call.node.ctx) is ast.Store


def _collected(item: Trace, collected: Tuple) -> Trace | None:
    """The rows of a list, if a loop put in an item for each of some rows."""
    one = next((each for each in item.rows.upwards() if each.cut is Cut.ONE), None) if item.rows else None
    if one is None or one.parent is None or one.at is None:
        return None
    if _takes_all(one.at, collected):
        return item._replace(rows=one.parent)
    return item._replace(rows=one.parent.child(Cut.SLICE, (one, collected.source or collected), one.at))


def _takes_all(item: Call, collected: Tuple) -> bool:
    """Whether a loop went over every row, and kept something of each."""
    runs = [each for each in collected.items if isinstance(each, Some)]
    optional = any(not run.repeated or Some in map(type, run.items) for run in runs)
    # An item that is older than the list came from a generator, of which only a part may have been taken.
    fills_it = collected.source is None or collected.source.born < item.born
    return item.op == ops.ELEMENT and not isinstance(item.node, ast.Call) and fills_it and not optional


def _with_own_facts(found: Trace, value: Value, used_as_table: bool) -> Trace:
    if found.rows is None:
        return found._replace(tabular=True) if roles.is_table(value) else found
    if value.names and (called := side_named(value.names)) and called is not found.called:
        found = found._replace(called=called)
    if used_as_table or roles.is_table(value):
        if found.tabular and found.solid and found.columns:
            return found
        return found._replace(tabular=True, solid=True, columns=found.columns or Columns(value))
    if value.types and value.types[0] in roles.ARRAYS and (found.tabular or not found.solid):
        return found._replace(tabular=False, solid=True)
    return found


def _file_name(path: Value) -> tuple[str, ...]:
    """The last constant piece of a path, without its folders."""
    while path.origin and path.origin.args and path.op in (ops.ADD, ops.DIV, ops.FORMAT, Op("os.path.join")):
        path = path.origin.args[-1]
    text = constant(path)
    return (posixpath.basename(text),) if isinstance(text, str) else ()
