"""Arguments that the shape functions do not model, and that may change a shape all the same."""

from __future__ import annotations

import re

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Const, Value, constant, sequence_of
from flake8_mlbugs.domain import ops

_SUBARRAY_TYPE = re.compile(r"\s*[(\d]")
_RESHAPING_KEYWORDS = {
    ops.NEW_LIKE: ("shape",),
    ops.TENSOR: ("shape", "ndmin", "ndmax"),
    ops.REPEAT: ("total_repeat_length",),
    ops.MATMUL: ("axes",),
    ops.ONE_HOT: ("axis",),
}
_MOST_BY_POSITION = {ops.NEW_LIKE: 2, ops.TENSOR: 2, ops.MATMUL: 2, ops.DOT: 2, ops.OUTER: 2, ops.ONE_HOT: 2}
"""Later places hold a shape, an axis or an output array in some library."""
_MANY_OPERANDS = (ops.EINSUM, ops.NEW, ops.NEW_LIKE)
_TYPE_PLACES = {
    ops.NEW: 1,
    ops.NEW_LIKE: 1,
    ops.TENSOR: 1,
    ops.CAST: 1,
    ops.EYE: 3,
    ops.ARANGE: 3,
    ops.LINSPACE: 5,
}
"""The first place where NumPy may take a `dtype`."""


def has_unmodelled_argument(call: Call) -> bool:
    if call.layer or (len(call.args) < 2 and not call.keywords and not call.open_keywords):
        return False
    if call.name.startswith("torch."):
        return False
    op = call.op
    if call.name.startswith(("numpy.", "scipy.")) and _fills_an_array(call):
        return True
    if any(_is_given(call[name]) for name in _RESHAPING_KEYWORDS.get(op, ())):
        return True
    if op in _MOST_BY_POSITION:
        extra = call.args[_MOST_BY_POSITION[op] + call.name.endswith("full_like") :]
        if any(map(_is_given, extra)):
            return True
    if op not in _TYPE_PLACES:
        return False
    return any(map(_may_add_axes, [*call.args[_TYPE_PLACES[op] :], call.keywords.get("dtype")]))


def _fills_an_array(call: Call) -> bool:
    """NumPy's elementwise functions broadcast to `out`, which may follow their operands, and to `where`."""
    if _is_given(call.keywords.get("out")) or _is_given(call.keywords.get("where")):
        return True
    modelled = len({place for place, _ in call.signature.values()} - {None})
    return (
        modelled > 0
        and any(each.shape and each.shape.axes for each in call.args[modelled:])
        and call.op not in _MANY_OPERANDS
    )


def _is_given(value: Value | None) -> bool:
    return value is not None and not (isinstance(value, Const) and value.value is None)


def _may_add_axes(dtype: Value | None) -> bool:
    """NumPy's `(float, 2)` and `"2f8"` make each entry an array."""
    if dtype is not None and dtype.origin and dtype.origin.name == "numpy.dtype":
        return _may_add_axes(dtype.origin.first)
    text = constant(dtype)
    return sequence_of(dtype) is not None or (isinstance(text, str) and bool(_SUBARRAY_TYPE.match(text)))
