"""The sum of terms that a backward pass minimises."""

from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.core.values.graph import ancestors, unwrapped
from flake8_mlbugs.core.values.kinds import Const, Tuple, Value, constant, contents_of
from flake8_mlbugs.domain import hints, ops
from flake8_mlbugs.domain.events import FORWARD
from flake8_mlbugs.domain.ops import Op

RESHAPES = frozenset(
    {ops.RESHAPE, ops.RESHAPE_AS, ops.SQUEEZE, ops.UNSQUEEZE, ops.FLATTEN, ops.TRANSPOSE, ops.PERMUTE}
    | {ops.CAST, ops.TO, ops.COPY}
)
"""Operations that keep every number of a tensor."""
PASSES_ON = frozenset({ops.CARRIED, ops.CAST, ops.TO, ops.COPY, ops.SQUEEZE, ops.IDENTITY, ops.ALL_REDUCE})
"""Operations that leave a loss the same loss."""
REDUCTIONS = frozenset({ops.MEAN, ops.SUM})
SIZES = frozenset({ops.LEN, ops.SIZE, ops.SHAPE, Op(".numel"), Op(".nelement"), Op("torch.numel")})
_SAME_SIGN = PASSES_ON | REDUCTIONS | RESHAPES | {ops.STACK}
_WEIGHTS = frozenset({"weight", "weights", "coef", "coeff", "coefficient", "lambda", "factor"})
_PLAIN_NUMBERS = SIZES | {ops.UNSTABLE}


def is_coefficient(value: Value) -> bool:
    """Whether a factor is a plain number or a setting, as opposed to a computed tensor."""
    call = value.origin
    if isinstance(value, Const) or value.op in _PLAIN_NUMBERS:
        return True
    if call is None:
        return not value.types and not _is_named_a_loss(value)
    if call.op == ops.ATTRIBUTE:
        return call.name == "shape" or (call.name != "data" and not _is_named_a_loss(value))
    if call.op == ops.GETITEM and isinstance(constant(call.args[-1]), str) and not value.types:
        # An entry of a config, which was there before any batch.
        made = unwrapped(value, frozenset({ops.GETITEM})).origin
        if made and not made.loops and not made.layer and FORWARD not in made.ambient:
            return not _is_named_a_loss(value)
    if call.op in (ops.GETITEM, ops.EITHER, ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.POW) and not value.types:
        return all(
            isinstance(each, Const) or each.op in _PLAIN_NUMBERS or each.op in (None, ops.ATTRIBUTE)
            for each in call.args
        )
    return False


def _is_named_a_loss(value: Value) -> bool:
    """`kl_loss` is one, and `kl_loss_weight` is not."""
    return hints.named(value, hints.LOSS) and not hints.named(value, _WEIGHTS)


def summands(value: Value) -> list[Value]:
    """What a loss directly adds up, weights or averages; empty if it is a single term."""
    if isinstance(value, Tuple):
        return contents_of(value)
    call = value.origin
    if call is None or not call.args:
        return []
    if call.op in (ops.ADD, ops.SUB, Op("builtins.sum"), ops.EITHER):
        return call.args
    if call.op == ops.SCALER_SCALE:
        return call.inputs[1:]
    if call.op in PASSES_ON or call.op in (ops.NEG, ops.DIV, ops.STACK):
        return call.args[:1]
    if call.op in REDUCTIONS:
        has_terms = any(each.op in (ops.STACK, ops.ADD, ops.DETACH) for each in call.first.options())
        return call.args[:1] if has_terms else []
    if call.op == ops.MUL and len(weighted := [each for each in call.args if not is_coefficient(each)]) == 1:
        return weighted
    return []


def terms_of(loss: Value) -> Iterator[Value]:
    """A loss and all of its partial sums and terms, outermost first."""
    return ancestors(loss, summands)


def signed_core(loss: Value) -> tuple[Value, int]:
    """What is left of a loss without its averaging, constants and signs, and the sign that it has."""
    sign = 1
    while call := (loss := unwrapped(loss, _SAME_SIGN)).origin:
        numbers = [each for each in call.args if isinstance(constant(each), (int, float))]
        others = [each for each in call.args if each not in numbers]
        if call.op == ops.SCALER_SCALE:
            loss = call.inputs[-1]
        elif call.op == ops.NEG:
            loss, sign = call.first, -sign
        elif call.op == ops.DIV and others and is_coefficient(call.args[-1]):
            loss, sign = call.first, -sign if str(constant(call.args[-1])).startswith("-") else sign
        elif call.op in (ops.ADD, ops.SUB, ops.MUL) and len(numbers) == len(others) == 1:
            flips = (
                str(constant(numbers[0])).startswith("-")
                if call.op == ops.MUL
                else call.op == ops.SUB and call.first in numbers
            )
            loss, sign = others[0], -sign if flips else sign
        else:
            break
    return loss, sign
