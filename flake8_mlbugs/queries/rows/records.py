"""Tables of a single record, such as a request that a service predicts on."""

from __future__ import annotations

from flake8_mlbugs.core.values.kinds import Const, Data, Dict, Value, constant, entries_of, exact_items
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.ops import Op

_SAME_COUNT = frozenset(
    {ops.COPY, ops.CAST, ops.NUMPY, ops.SETITEM, ops.CARRIED, ops.DUMMIES, Op(".fillna"), Op(".drop")}
)


def is_one_record(value: Value) -> bool:
    """`DataFrame([form])`, `DataFrame(fields, index=[0])` or `array([[a, b]])`, or columns of these."""
    while isinstance(value, Data) and (made := value.origin):
        picks_columns = made.op == ops.GETITEM and roles.is_table(made.first)
        if made.op == ops.TABLE and roles.FRAME in value.types:
            listed = made.keywords.get("index") or next(iter(entries_of(made.first).values()), made.first)
            return len(exact_items(listed) or ()) == 1
        if made.op == ops.RESHAPE:
            return [constant(each) for each in exact_items(made.args[-1]) or made.args[1:]] == [1, -1]
        if made.op not in _SAME_COUNT and made.op != ops.TENSOR and not picks_columns:
            return False
        value = made.first
    rows = exact_items(value) or ()
    return len(rows) == 1 and not isinstance(rows[0], (Const, Dict)) and exact_items(rows[0]) is not None
