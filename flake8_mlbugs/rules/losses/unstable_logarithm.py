from __future__ import annotations

import math
from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import fuse_log_softmax
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import (
    Call,
    Value,
    ancestors_through,
    constant,
    inputs_of,
    second_operand,
    unwrapped,
)
from flake8_mlbugs.rules.base import Report, rule
from flake8_mlbugs.rules.losses._magnitude import magnitude
from flake8_mlbugs.rules.losses._scales import RESHAPES

_SELECTS = RESHAPES | {ops.GETITEM, ops.GATHER, ops.ELEMENT, ops.IDENTITY, ops.DETACH}
_SIGN = frozenset({ops.NEG})
_BOUNDS = frozenset(
    {"max", "amax", "min", "clamp", "normalize", "cosine_similarity", "tanh", "abs", "log_softmax", "log"}
    | {"arange", "linspace"}
)
_ARITHMETIC = RESHAPES | {
    ops.ADD,
    ops.SUB,
    ops.MUL,
    ops.DIV,
    ops.NEG,
    ops.MATMUL,
    ops.GETITEM,
    ops.UNPACK,
    ops.DETACH,
    ops.EXPAND,
    ops.ATTRIBUTE,
    ops.CAT,
    ops.ELEMENT,
}
# The scores at which float32 gives out.
_EXP_LIMIT = 88
_COMPLEMENT_LIMIT = 16


@rule("MLB025", Level.WARNING)
def unstable_logarithm(program: Program) -> Iterator[Report]:
    """The logarithm of a softmax, a sigmoid or a sum of exponentials is taken in two steps.

    Once scores are about 100 apart, a float32 probability is exactly 0 and an exponential overflows; for
    `1 - sigmoid`, a score of 17 is enough. The loss becomes infinite and the gradients NaN. The fused
    functions give the exact answer.

    ## Example
    ```python
    import torch

    log_probabilities = torch.log(torch.softmax(scores, dim=1))
    ```

    ## Fix
    ```python
    import torch

    log_probabilities = torch.log_softmax(scores, dim=1)
    ```

    ## When to ignore
    When the scores are known to stay small. An epsilon, a clamp or a subtracted maximum is not reported.
    """
    for call in program.calls(ops.LOG):
        source = unwrapped(call.first, _SELECTS)
        made = source.origin
        if made is None or not (found := _unstable_form(source, made)):
            continue
        form, better, inner = found
        if call.name.startswith(("jax", "tensorflow", "keras")):
            better = better.replace("logsigmoid", "log_sigmoid")
        yield Report(
            call,
            f"log of {form} ({program.where(inner.written_at)}) becomes infinite for large scores, and what "
            f"follows NaN; use {better}",
            [(inner.written_at, "saturates or overflows here")],
            fuse_log_softmax(program, call, inner),
        )


def _unstable_form(source: Value, made: Call) -> tuple[str, str, Call] | None:
    if (made.op == ops.SOFTMAX and 2 * magnitude(made.first) > _EXP_LIMIT) or (
        made.op == ops.DIV and source.scale is Scale.SOFTMAX and _overflows(made.first)
    ):
        return "a softmax", "log_softmax", made
    if (
        _is_sigmoid(source, _EXP_LIMIT)
        and not made.name.startswith("scipy")
        and roles.NDARRAY not in source.types
    ):
        # In NumPy's float64 this form holds up to scores of 700.
        return "a sigmoid", "logsigmoid", made
    if made.op == ops.SUB and constant(made.first) == 1:
        complement = unwrapped(second_operand(made), _SELECTS)
        if complement.origin and _is_sigmoid(complement, _COMPLEMENT_LIMIT):
            better = "-logaddexp(0, scores)" if roles.NDARRAY in complement.types else "logsigmoid(-scores)"
            return "1 - sigmoid", better, complement.origin
    is_total = made.op == ops.SUM or (made.op == ops.MEAN and roles.NDARRAY not in source.types)
    if is_total and _overflows(made.first):
        return "a sum of exponentials", "logsumexp", made
    return None


def _is_sigmoid(value: Value, limit: float) -> bool:
    call = value.origin
    if call is None or value.scale is not Scale.SIGMOID:
        return False
    if call.op == ops.DIV and (bottom := call.args[-1].origin):
        return any(map(_overflows, bottom.args))
    is_bounded = call.first.op in (ops.CLAMP, ops.ARANGE, ops.LINSPACE) or magnitude(call.first) <= limit
    return call.op == ops.SIGMOID and not is_bounded


def _overflows(value: Value) -> bool:
    """Whether the value is the exponential of something that nothing in sight bounds."""
    if value.origin is None or value.op != ops.EXP:
        return False
    exponent = value.origin.first
    factors = inputs_of(exponent) if exponent.op in (ops.MUL, ops.DIV) else (exponent,)
    if any(unwrapped(each, _SIGN).op == ops.CLAMP or each.op == ops.SUB for each in factors):
        return False
    if math.isfinite(largest := magnitude(exponent)):
        return largest > _EXP_LIMIT and not (exponent.origin and exponent.origin.name == "double")
    near = ancestors_through(exponent, _ARITHMETIC)
    return not any((each.op or "").rpartition(".")[2] in _BOUNDS for each in near)
