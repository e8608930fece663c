"""Which pass through a shuffling source some rows came from. Only rows of one pass are in one order."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ORDERINGS, ancestors, inputs_of
from flake8_mlbugs.core.values.kinds import (
    Argument,
    Attribute,
    Const,
    Data,
    Dict,
    Object,
    Tuple,
    Value,
    constant,
    contents_of,
    sequence_of,
)
from flake8_mlbugs.domain import keras_models, ops, roles
from flake8_mlbugs.domain.events import (
    FORWARD,
    LAYER_CALL,
    AttributeSet,
    ItemSet,
    LoaderBuilt,
    MetricComputed,
    SeedSet,
)
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows.order.cells import KEEP_ORDER, row_key

_ROW_WISE = (
    KEEP_ORDER
    | ORDERINGS
    | {ops.ARGMAX, ops.ROUND, ops.WHERE, ops.SIGMOID, ops.SOFTMAX, ops.EXP, ops.MAX, ops.UNPACK, ops.TOPK}
    | {ops.ELEMENT, ops.CAT, ops.STACK, ops.EITHER, ops.MUL, ops.ADD, Op("numpy.append"), Op("numpy.rint")}
)
_STORED = frozenset({"classes", "labels", "targets", "filenames", "filepaths", "file_paths", "y", "dataset"})
"""What a source holds in the order of its files or rows, however it hands them out."""
_FLOWS = ("flow", "flow_from_directory", "flow_from_dataframe")
_MATRICES = (Op("tensorflow.math.confusion_matrix"), Op("pandas.crosstab"), ops.EQ, ops.NE)


class Pass(NamedTuple):
    """One run through `source`."""

    source: Value
    at: Call

    @property
    def key(self) -> Hashable:
        return self.at.node, self.at.context.region


class Shuffle(NamedTuple):
    at: Call
    each_pass: bool
    """False if it gives one order, which every pass repeats."""


class Apart(NamedTuple):
    """At `at`, the predictions of the pass `run` meet values that are in another order."""

    at: Call
    run: Pass
    shuffle: Shuffle
    second: Pass | None
    """The pass that gave the labels; None if they are in the stored order."""


def read_apart(program: Program) -> Iterator[Apart]:
    """Where the predictions of a shuffling source are paired with rows in another order."""
    if not program.events(LoaderBuilt) and program.libraries.isdisjoint({"keras", "tensorflow"}):
        return
    for at, one, other, must_be_related in _meetings(program):
        for predictions, labels in ((one, other), (other, one)):
            run = _predicted_in(predictions)
            shuffle = _shuffle_of(program, run) if run else None
            if not run or not shuffle:
                continue
            passes = _passes_behind(labels)
            if not passes and _is_stored(labels, run, shuffle, must_be_related):
                yield Apart(at, run, shuffle, None)
            elif passes and _is_another_pass(program, passes, run, shuffle):
                yield Apart(at, run, shuffle, passes[0])


def _meetings(program: Program) -> Iterator[tuple[Call, Value, Value, bool]]:
    """Where two arrays are paired row by row. Outside metrics, only data of the source itself counts."""
    for metric in program.events(MetricComputed):
        yield metric.at, metric.prediction, metric.truth, False
    for call in program.calls(*_MATRICES):
        if (
            len(call.args) > 1
            and FORWARD not in call.ambient
            and not any(isinstance(each, Const) for each in call.args[:2])
        ):
            yield call, call.args[0], call.args[1], call.op in (ops.EQ, ops.NE)
    for call in program.calls(ops.TABLE):
        columns = contents_of(call.first) if isinstance(call.first, Dict) else []
        for place, column in enumerate(columns):
            yield from ((call, column, each, True) for each in columns[:place])
    for write in program.events(ItemSet):
        if (
            roles.is_table(write.owner)
            and isinstance(write.at, Call)
            and isinstance(constant(write.index), str)
        ):
            yield write.at, write.value, write.owner, True


def _is_source(value: Value) -> bool:
    is_flow = value.origin is not None and value.origin.name in _FLOWS and not isinstance(value, Attribute)
    return is_flow or keras_models.DATASET in value.types or roles.LOADER in value.types


def _drawn(value: Value) -> Pass | None:
    made = value.origin
    if made is None or not isinstance(value, Data) or not made.args:
        return None
    if made.op in (ops.BATCH, ops.IDENTITY, ops.ELEMENT):
        source = made.args[-1]
    elif made.op == ops.PREDICT and made.name.startswith("predict") and made.inputs[1:]:
        source = made.inputs[1]
    else:
        return None
    return Pass(source, made) if _is_source(source) else None


def _predicted_in(value: Value) -> Pass | None:
    """The one pass over which a model gave these rows, if they are still in its order."""
    passes: list[Pass | None] = []
    for each in ancestors(value, _in_the_same_order):
        made = each.origin if isinstance(each, Data) else None
        if made and (given := _model_input(made)) is not None:
            passes += [drawn] if (drawn := _drawn(each)) else _passes_behind(given) or [None]
        elif not _in_the_same_order(each) and not _holds_no_rows(each):
            return None
    return passes[0] if len({each and each.key for each in passes}) == 1 else None


def _holds_no_rows(value: Value) -> bool:
    """A threshold, or the empty start of what a loop collects."""
    is_setting = isinstance(value, Argument) or (isinstance(value, Attribute) and not value.owner.types)
    is_empty = sequence_of(value) is not None or value.op in (ops.NEW, ops.UNSTABLE, ops.TENSOR)
    return isinstance(value, Const) or is_setting or is_empty


def _in_the_same_order(value: Value) -> list[Value]:
    """What it was made from row by row, back to a model's output."""
    if (sequence := sequence_of(value)) is not None:
        return list(sequence.flattened())
    if isinstance(value, Attribute):
        return [value.owner] if value.name in ("logits", "indices", "values") else []
    made = value.origin if isinstance(value, Data) else None
    if made is None or _model_input(made) is not None or _drawn(value):
        return []
    if made.op == ops.GETITEM:
        rows = row_key(made)
        is_in_order = rows is None or isinstance(rows, Const) or rows.op in (ops.SLICE, ops.COUNTER)
        return made.args[:1] if is_in_order else []
    return made.args[:1] if made.op in KEEP_ORDER else made.args if made.op in _ROW_WISE else []


def _model_input(made: Call) -> Value | None:
    """What the model was given, for a call that is a model's or lies inside one."""
    if made.op == ops.PREDICT:
        return Tuple(tuple(made.inputs[1:2]))
    running = made.ambient.get(FORWARD) or made.ambient.get(LAYER_CALL)
    if running:
        return Tuple(tuple(running.root.at.inputs[1:] or running.root.at.inputs))
    return Tuple(tuple(made.inputs)) if made.op == ops.FORWARD else None


def _sources_of(value: Value) -> Iterable[Value]:
    is_stored = isinstance(value, Attribute) and value.name in _STORED and _is_source(value.owner)
    return (
        () if is_stored or _drawn(value) or _is_source(value) or value.op == ops.COUNTER else inputs_of(value)
    )


def _passes_behind(value: Value) -> list[Pass | None]:
    """None stands for rows that left a source in a way that is not followed."""
    return [_drawn(each) for each in ancestors(value, _sources_of) if _drawn(each) or _is_source(each)]


def _is_stored(labels: Value, run: Pass, shuffle: Shuffle, must_be_related: bool) -> bool:
    """For values that came from no pass: whether they are rows in an order of their own."""
    behind = [each for each in ancestors(labels, _sources_of) if isinstance(each, (Data, Object))]
    own = {each for each in ancestors(run.source, _parts) if isinstance(each, (Data, Object))}
    if any(each in own or (isinstance(each, Attribute) and each.owner in own) for each in behind):
        return True
    # Nothing but `predict` sees the order of its pass.
    is_private = run.at.op == ops.PREDICT and shuffle.each_pass and bool(behind)
    is_older = any(
        (each.types or isinstance(each, Argument)) and each.born < shuffle.at.born for each in behind
    )
    return not must_be_related and (is_private or is_older)


def _is_another_pass(program: Program, passes: list[Pass | None], run: Pass, shuffle: Shuffle) -> bool:
    """Over the same source, which mixes its rows anew, and with no seed set in between."""
    second = passes[0]
    if second is None or not shuffle.each_pass or any(each is None or each.key == run.key for each in passes):
        return False
    first, last = sorted((run.at.born, second.at.born))
    if any(first < each.at.born < last for each in program.events(SeedSet)):
        return False
    return _shuffle_of(program, second) == shuffle


def _parts(value: Value) -> Iterable[Value]:
    """What a source was built from."""
    return [*inputs_of(value), *contents_of(value)] if isinstance(value, Object) else inputs_of(value)


def _shuffle_of(program: Program, run: Pass) -> Shuffle | None:
    """What mixes the rows of a source."""
    stage, is_cached = run.source, False
    while (made := stage.arguments or stage.origin) and _is_source(stage):
        if any(each.owner is stage and each.name == "shuffle" for each in program.events(AttributeSet)):
            return None
        if roles.LOADER in stage.types:
            sampler = made["sampler"]
            draws = sampler is not None and any(name.endswith("RandomSampler") for name in sampler.types)
            is_mixed = draws or made.const("shuffle") is True
            return Shuffle(made, made["generator"] is None) if is_mixed else None
        if made.op == ops.DATASET_SHUFFLE:
            is_mixed = made.const("buffer_size") != 1
            anew = made.const("reshuffle_each_iteration") in (None, True)
            return Shuffle(made, anew and not is_cached) if is_mixed else None
        if made.name in _FLOWS or made.name.endswith("_dataset_from_directory"):
            # With both subsets, Keras leaves the second in order.
            is_mixed = made.const("shuffle", True) is True and made.const("subset") != "both"
            may_pass_it = len(made.args) >= (5 if made.name == "flow" else 8)
            return Shuffle(made, not is_cached) if is_mixed and not may_pass_it else None
        if not made.is_method:
            return None
        stage, is_cached = made.first, is_cached or made.op == ops.DATASET_CACHE
    return None
