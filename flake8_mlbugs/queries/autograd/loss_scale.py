"""Whether a loss is multiplied or divided on its way to `backward`."""

from __future__ import annotations

from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Const, Value
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Backward, LossComputed
from flake8_mlbugs.queries.autograd.objectives import PASSES_ON, REDUCTIONS, summands
from flake8_mlbugs.queries.program import Program

_KEEPS_SCALE = PASSES_ON | REDUCTIONS | {ops.ADD, ops.SUB, ops.NEG, ops.EITHER, ops.SCALER_SCALE}
_ELEMENTWISE_ERRORS = frozenset({ops.POW, ops.SQUARE, ops.ABS, ops.LOG})


def may_be_scaled(program: Program, backward: Backward) -> bool:
    """No only if every term is seen to be a library's loss, or an error written by hand, left as it is."""
    if "gradient" in backward.at.keywords or backward.loss in backward.at.args[:-1]:
        return True  # backward(weight)
    computed = {each.at for each in program.events(LossComputed)}

    def parts(value: Value) -> list[Value]:
        if not value.origin or value.origin in computed:
            return []
        if value.op in REDUCTIONS:
            return value.origin.args[:1]
        return summands(value) if value.op in _KEEPS_SCALE else []

    return any(
        each.origin not in computed and each.op not in _KEEPS_SCALE | _ELEMENTWISE_ERRORS
        for each in ancestors(backward.loss, parts)
        if not isinstance(each, Const)
    )
