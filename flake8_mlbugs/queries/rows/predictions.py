"""Tells a model's predictions from the truth."""

from __future__ import annotations

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    ORDERINGS,
    ancestors,
    inputs_of,
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import (
    Data,
    Value,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FORWARD
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.rows.operations import UNCHANGED

_RESHAPING = UNCHANGED | {ops.GETITEM}
_DECIDING = ORDERINGS | {ops.ARGMAX, ops.ROUND, ops.WHERE, ops.SIGMOID, ops.SOFTMAX, ops.EXP}


def without_reshaping(value: Value) -> Value:
    return unwrapped(value, _RESHAPING)


def _made_from(value: Value) -> list[Value]:
    call = value.origin
    if not isinstance(value, Data):
        return list(inputs_of(value))
    if call is None or call.op == ops.PREDICT or call.ambient.get(FORWARD):
        return []
    if call.op == Op(".inverse_transform") or call.op == ops.SETITEM:
        return call.args[-1:]
    if call.op in (ops.EITHER, ops.CAT, ops.STACK, Op("numpy.append")):
        return call.args
    passes = (
        call.op in _RESHAPING
        or call.op in _DECIDING
        or call.op in (ops.ELEMENT, ops.UNPACK, ops.MAX)
        or call.name.endswith("expm1")
    )
    return call.args[:1] if passes else []


def prediction_behind(value: Value) -> Call | None:
    """The call of a model whose output this is, after reshaping, collecting or thresholding."""
    for each in ancestors(value, _made_from):
        if (call := each.origin) and isinstance(each, Data):
            if call.op in (ops.PREDICT, Op("sklearn.model_selection.cross_val_predict")):
                return call
            if forward := call.ambient.get(FORWARD):
                made: Call = forward.root.at
                return made
    return None


def is_given_with_the_input(value: Value, prediction: Call) -> bool:
    """Whether it was collected from the batches that a model was run on, as labels are."""
    items = {loop.item for loop in prediction.loops}
    return any(each.op == ops.BATCH or each in items for each in ancestors(value, _made_from))
