from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Backward
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.domain.tensors import Scale
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.autograd import EXP_LIMIT, RESHAPES, SIGMOID_LIMIT, magnitude, may_overflow
from flake8_mlbugs.queries.fixes import fuse_log_softmax
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import (
    Call,
    Value,
    applied_to,
    constant,
    second_operand,
    tensor_uses,
    unwrapped,
)
from flake8_mlbugs.rules.base import Report, rule

_SELECTS = RESHAPES | {ops.GETITEM, ops.GATHER, ops.ELEMENT, ops.IDENTITY, ops.DETACH}
_MENDS = tuple(
    Op(f"{owner}.{name}") for owner in ("", "torch", "numpy") for name in ("isinf", "isneginf", "isfinite")
)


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
        if _is_mended(program, call):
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


def _is_mended(program: Program, log: Call) -> bool:
    """Infinite entries are looked for or replaced. That does not mend a gradient."""
    near = [log, *tensor_uses.uses_of(program, log, frozenset({ops.MUL, ops.SUB, ops.NEG}))]
    return not program.events(Backward, log.entry) and any(
        each.name.endswith("nan_to_num")
        or applied_to(program, each.result, *_MENDS)
        or _is_masked(program, log, each)
        for each in near
    )


def _is_masked(program: Program, log: Call, use: Call) -> bool:
    """As in `where(p > 0, p * p.log(), 0)`."""
    tests = (each.first.origin for each in program.calls(ops.WHERE) if use.result in each.args[1:])
    return any(each and log.first in each.args for each in tests)


def _unstable_form(source: Value, made: Call) -> tuple[str, str, Call] | None:
    if (made.op == ops.SOFTMAX and 2 * magnitude(made.first) > EXP_LIMIT) or (
        made.op == ops.DIV and source.scale is Scale.SOFTMAX and may_overflow(made.first)
    ):
        return "a softmax", "log_softmax", made
    if (
        _is_sigmoid(source, EXP_LIMIT)
        and not made.name.startswith("scipy")
        and roles.NDARRAY not in source.types
    ):
        # In NumPy's float64 this form holds up to scores of 700.
        return "a sigmoid", "logsigmoid", made
    if made.op == ops.SUB and constant(made.first) == 1:
        complement = unwrapped(second_operand(made), _SELECTS)
        if complement.origin and _is_sigmoid(complement, SIGMOID_LIMIT):
            better = "-logaddexp(0, scores)" if roles.NDARRAY in complement.types else "logsigmoid(-scores)"
            return "1 - sigmoid", better, complement.origin
    is_total = made.op == ops.SUM or (made.op == ops.MEAN and roles.NDARRAY not in source.types)
    if is_total and may_overflow(made.first):
        return "a sum of exponentials", "logsumexp", made
    return None


def _is_sigmoid(value: Value, limit: float) -> bool:
    call = value.origin
    if call is None or value.scale is not Scale.SIGMOID:
        return False
    if call.op == ops.DIV and (bottom := call.args[-1].origin):
        return any(map(may_overflow, bottom.args))
    is_bounded = call.first.op in (ops.CLAMP, ops.ARANGE, ops.LINSPACE) or magnitude(call.first) <= limit
    return call.op == ops.SIGMOID and not is_bounded
