"""What becomes of a tensor. It shows whether a matrix of all pairs was meant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import is_read
from flake8_mlbugs.queries.values import (
    COMPARISONS,
    Call,
    Const,
    Tuple,
    Value,
    constant,
    descendants,
    unwrapped,
    users_of,
)

CONVERSIONS = frozenset({"copy", "cast", "to", "detach", "data", "numpy", "tensor", "identity", "carried"})
LAYOUT = CONVERSIONS | {"reshape", "flatten", "squeeze", "unsqueeze", "transpose"}
ELEMENTWISE = (
    CONVERSIONS
    | COMPARISONS
    | {"add", "sub", "mul", "div", "pow", "neg", "exp", "log", "log1p", "sqrt", "abs", "square", "pointwise"}
    | {"sin", "cos", "sign", "clamp", "where", "maximum", "minimum", "bitand", "bitor", "invert", "log_prob"}
    | {"relu", "sigmoid", "log_sigmoid", "tanh", "activation", "dropout", "masked_fill"}
)
REDUCTIONS = frozenset(
    {"sum", "mean", "prod", "max", "min", "amax", "argmax", "argmin", "any", "all", "std", "var", "median"}
    | {"norm", "logsumexp"}
)
CLASS_LOSSES = frozenset({"cross_entropy", "nll_loss"})
ELEMENT_LOSSES = frozenset({"mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"})
PRODUCTS = frozenset({"matmul", "dot", "einsum"})
_BY_AXIS = frozenset(
    {"softmax", "log_softmax", "triangle", "topk", "cumsum", "gather", "cat", "stack", "linear", "getitem"}
    | {"reshape", "flatten", "unsqueeze", "transpose", "expand", "repeat", "setitem", "overwrite"}
    | {
        f"{owner}.{name}"
        for owner in ("", "torch", "numpy")
        for name in ("diag", "diagonal", "argsort", "sort")
    }
)
_KEEPS_AXIS_0 = CONVERSIONS | {
    "embedding",
    "linear",
    "layer_norm",
    "batch_norm",
    "dropout",
    "relu",
    "tanh",
    "activation",
    "unpack",
}
_FOLLOWED = (
    ELEMENTWISE | REDUCTIONS | CLASS_LOSSES | ELEMENT_LOSSES | PRODUCTS | _BY_AXIS | {"squeeze", "unpack"}
)


def direct_uses(program: Program, value: Value | None) -> Sequence[Call]:
    return users_of(program, value, _FOLLOWED)


def uses_of(program: Program, start: Call, through: frozenset[str] = ELEMENTWISE) -> Iterator[Call]:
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
    while value.origin and value.op == "getitem" and value.shape and value.shape.sizes[-1:] == (1,):
        value = unwrapped(value.origin.args[0], LAYOUT)
    return value


def indices_of(program: Program, pair: Call) -> list[Call]:
    """Where the second result of `torch.max(x, dim)` is taken out and given a use or a name."""
    parts = direct_uses(program, pair.result)
    return [
        each
        for each in parts
        if each.op in ("getitem", "unpack") and constant(each.args[-1]) == 1
        if each.result and (direct_uses(program, each.result) or _may_be_read(each, each.result))
    ]


def _may_be_read(at: Call, value: Value) -> bool:
    is_variable = at.op == "unpack" and len(value.names) == 1
    return value.names != ("_",) and (
        not is_variable or not at.invocations or is_read(at.scope_node, value.names[0])
    )


def batch_behind(value: Value) -> Call | None:
    """Where a loader made the batch whose first axis this value, of unknown rank, still has."""
    made = unwrapped(value, _KEEPS_AXIS_0).origin
    return made if made and made.op == "batch" else None
