"""What becomes of a tensor. It shows whether a matrix of all pairs was meant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import (
    COMPARISONS,
    ancestors,
    ancestors_through,
    operands_through,
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import (
    Const,
    Tuple,
    Value,
    constant,
    contents_of,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Reshaped
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Size
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values.users import descendants, users_of
from flake8_mlbugs.source.syntax import is_read

CONVERSIONS = frozenset(
    {ops.COPY, ops.CAST, ops.TO, ops.DETACH, ops.DATA, ops.NUMPY, ops.TENSOR, ops.IDENTITY, ops.CARRIED}
)
LAYOUT = CONVERSIONS | {ops.RESHAPE, ops.FLATTEN, ops.SQUEEZE, ops.UNSQUEEZE, ops.TRANSPOSE}
ELEMENTWISE = (
    CONVERSIONS
    | COMPARISONS
    | {
        ops.ADD,
        ops.SUB,
        ops.MUL,
        ops.DIV,
        ops.POW,
        ops.NEG,
        ops.EXP,
        ops.LOG,
        ops.LOG1P,
        ops.SQRT,
        ops.ABS,
        ops.SQUARE,
        ops.POINTWISE,
    }
    | {
        ops.SIN,
        ops.COS,
        ops.SIGN,
        ops.CLAMP,
        ops.WHERE,
        ops.MAXIMUM,
        ops.MINIMUM,
        ops.BITAND,
        ops.BITOR,
        ops.INVERT,
        ops.LOG_PROB,
    }
    | {ops.RELU, ops.SIGMOID, ops.LOG_SIGMOID, ops.TANH, ops.ACTIVATION, ops.DROPOUT, ops.MASKED_FILL}
)
REDUCTIONS = frozenset(
    {
        ops.SUM,
        ops.MEAN,
        ops.PROD,
        ops.MAX,
        ops.MIN,
        ops.AMAX,
        ops.ARGMAX,
        ops.ARGMIN,
        ops.ANY,
        ops.ALL,
        ops.STD,
        ops.VAR,
        ops.MEDIAN,
    }
    | {ops.NORM, ops.LOGSUMEXP}
)
CLASS_LOSSES = frozenset({ops.CROSS_ENTROPY, ops.NLL_LOSS})
ELEMENT_LOSSES = frozenset({ops.MSE_LOSS, ops.L1_LOSS, ops.SMOOTH_L1_LOSS, ops.HUBER_LOSS})
PRODUCTS = frozenset({ops.MATMUL, ops.DOT, ops.EINSUM})
_PAIRINGS = COMPARISONS | {ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.MATMUL}
_BY_AXIS = frozenset(
    {
        ops.SOFTMAX,
        ops.LOG_SOFTMAX,
        ops.TRIANGLE,
        ops.TOPK,
        ops.CUMSUM,
        ops.GATHER,
        ops.CAT,
        ops.STACK,
        ops.LINEAR,
        ops.GETITEM,
    }
    | {
        ops.RESHAPE,
        ops.FLATTEN,
        ops.UNSQUEEZE,
        ops.TRANSPOSE,
        ops.EXPAND,
        ops.REPEAT,
        ops.SETITEM,
        ops.OVERWRITE,
    }
    | {
        Op(f"{owner}.{name}")
        for owner in ("", "torch", "numpy")
        for name in ("diag", "diagonal", "argsort", "sort")
    }
)
_KEEPS_AXIS_0 = CONVERSIONS | {
    ops.EMBEDDING,
    ops.LINEAR,
    ops.LAYER_NORM,
    ops.BATCH_NORM,
    ops.DROPOUT,
    ops.RELU,
    ops.TANH,
    ops.ACTIVATION,
    ops.UNPACK,
}
_FOLLOWED = (
    ELEMENTWISE | REDUCTIONS | CLASS_LOSSES | ELEMENT_LOSSES | PRODUCTS | _BY_AXIS | {ops.SQUEEZE, ops.UNPACK}
)


def direct_uses(program: Program, value: Value | None) -> Sequence[Call]:
    return users_of(program, value, _FOLLOWED)


def uses_of(program: Program, start: Call, through: frozenset[Op] = ELEMENTWISE) -> Iterator[Call]:
    """The array operations that the result of `start` reaches, directly or by way of those in `through`."""
    return descendants(program, start, _FOLLOWED, through)


def minds_axes(call: Call) -> bool:
    """Whether an operation shows that its author knew of several axes."""
    if call.op in REDUCTIONS:
        axis = call["axis"]
        return isinstance(axis, Tuple) or (isinstance(axis, Const) and axis.value is not None)
    return call.op in _BY_AXIS or call.op in CLASS_LOSSES


def totals(call: Call) -> bool:
    """Whether an operation boils its input down to one number."""
    return call.op in ELEMENT_LOSSES or (call.op in REDUCTIONS and call["axis"] is None)


def root_of(value: Value) -> Value:
    """The tensor that this one is only another view or copy of."""
    value = unwrapped(value, LAYOUT)
    while value.origin and value.op == ops.GETITEM and value.shape and value.shape.sizes[-1:] == (1,):
        value = unwrapped(value.origin.args[0], LAYOUT)
    return value


def indices_of(program: Program, pair: Call) -> list[Call]:
    """Where the second result of `torch.max(x, dim)` is taken out and given a use or a name."""
    parts = direct_uses(program, pair.result)
    return [
        each
        for each in parts
        if each.op in (ops.GETITEM, ops.UNPACK) and constant(each.args[-1]) == 1
        if each.result and (direct_uses(program, each.result) or _may_be_read(each, each.result))
    ]


def _may_be_read(at: Call, value: Value) -> bool:
    is_variable = at.op == ops.UNPACK and len(value.names) == 1
    return value.names != ("_",) and (
        not is_variable or not at.invocations or is_read(at.scope_node, value.names[0])
    )


def batch_behind(value: Value) -> Call | None:
    """Where a loader made the batch whose first axis this value, of unknown rank, still has."""
    made = unwrapped(value, _KEEPS_AXIS_0).origin
    return made if made and made.op == ops.BATCH else None


def skews(reshaped: Reshaped) -> bool:
    """Cutting padded rows anew shifts each by one more, as relative positions and local attention need."""
    return len(reshaped.before.axes) == len(reshaped.after.axes) and cuts_padded_rows(reshaped.at)


def cuts_padded_rows(reshape: Call) -> bool:
    """Whether it reshapes what was just padded, or follows such a reshape once the padding is dropped."""
    made = unwrapped(reshape.first, CONVERSIONS).origin
    if made is None:
        return False
    if made.op == ops.GETITEM and (earlier := made.first.origin) and earlier.op == ops.RESHAPE:
        return cuts_padded_rows(earlier)
    parts = contents_of(made.first) if made.op == ops.CAT else ()
    return made.op == ops.PAD or any(
        unwrapped(each, CONVERSIONS).op in (ops.NEW, ops.NEW_LIKE, ops.NEW_SIZED) for each in parts
    )


def shifts_rows(program: Program, reshape: Call) -> bool:
    """Whether it is one of two reshapes with the first row dropped between them, as in a relative shift."""
    before = unwrapped(reshape.first, CONVERSIONS).origin
    while before and before.op in (ops.GETITEM, ops.RESHAPE):
        if _drops_the_first_row(before):
            return True
        # A diagonal is dropped by cutting the rows anew once more.
        before = before.first.origin
    if any(
        cuts_padded_rows(each)
        for padded in descendants(program, reshape, (ops.CAT, ops.PAD), ())
        for each in users_of(program, padded.result, (ops.RESHAPE,))
    ):
        # The rows may also be padded and cut anew only after this reshape.
        return True
    return any(
        _drops_the_first_row(each) and any(descendants(program, each, (ops.RESHAPE, ops.RESHAPE_AS), ()))
        for each in users_of(program, reshape.result, (ops.GETITEM,))
    )


def _drops_the_first_row(call: Call) -> bool:
    if call.op != ops.GETITEM or call.first.op != ops.RESHAPE:
        return False
    index = call.args[-1]
    parts = index.items if isinstance(index, Tuple) else (index,)
    starts = [each.origin.args[0] for each in parts if each.origin and each.op == ops.SLICE]
    return len(starts) == len(parts) and 1 in map(constant, starts)


def asserted_units(program: Program) -> list[tuple[Call, Size]]:
    """The sizes that an `assert` says are 1, as that of the steps is in decoding."""
    found = []
    for call in program.calls(ops.ASSERT):
        for test in operands_through(call.first, (ops.AND,)):
            if test.origin and test.op == ops.EQ and constant(test.origin.args[-1]) == 1:
                if axis := getattr(test.origin.first, "axis", None):
                    found.append((call, axis.size))
    return found


def is_symmetric(matrix: Value) -> bool:
    """Whether it is made, entry by entry, of a tensor and its own transpose."""
    sources = [each for each in ancestors(matrix, _entrywise_inputs) if not _entrywise_inputs(each)]
    return any(map(_meets_its_transpose, sources)) and all(
        _meets_its_transpose(each) or not (each.shape or each.types) for each in sources
    )


def _entrywise_inputs(value: Value) -> Sequence[Value]:
    is_entrywise = value.op in ELEMENTWISE or value.op == ops.EITHER
    return value.origin.args if value.origin and is_entrywise and not _meets_its_transpose(value) else ()


def _meets_its_transpose(value: Value) -> bool:
    if not value.origin or value.op not in _PAIRINGS or len(value.origin.args) != 2:
        return False
    left, right = value.origin.args
    return _turns(left, right) or _turns(right, left)


def _turns(turned: Value, plain: Value) -> bool:
    return turned.op == ops.TRANSPOSE and plain in ancestors_through(turned, ELEMENTWISE | {ops.TRANSPOSE})
