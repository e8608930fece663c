"""The sum of terms that a backward pass minimises."""

from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.core.values.graph import ancestors
from flake8_mlbugs.core.values.kinds import Const, Tuple, Value, contents_of
from flake8_mlbugs.domain import hints

PASSES_ON = frozenset({"carried", "cast", "to", "copy", "squeeze", "identity", "all_reduce"})
"""Operations that leave a loss the same loss."""
REDUCTIONS = frozenset({"mean", "sum"})
_PLAIN_NUMBERS = frozenset({"len", "size", "numel", "shape", "unstable"})


def is_coefficient(value: Value) -> bool:
    """Whether a factor is a plain number or a setting, as opposed to a computed tensor."""
    call = value.origin
    if isinstance(value, Const) or value.op in _PLAIN_NUMBERS:
        return True
    if call is None:
        return not value.types and not hints.named(value, hints.LOSS)
    if call.op == "attribute":
        return call.name == "shape" or (call.name != "data" and not hints.named(value, hints.LOSS))
    if call.op in ("getitem", "either", "add", "sub", "mul", "div", "pow") and not value.types:
        return all(
            isinstance(each, Const) or each.op in _PLAIN_NUMBERS or each.op in (None, "attribute")
            for each in call.args
        )
    return False


def summands(value: Value) -> list[Value]:
    """What a loss directly adds up, weights or averages; empty if it is a single term."""
    if isinstance(value, Tuple):
        return contents_of(value)
    call = value.origin
    if call is None or not call.args:
        return []
    if call.op in ("add", "sub", "builtins.sum", "either"):
        return call.args
    if call.op == "scaler_scale":
        return call.inputs[1:]
    if call.op in PASSES_ON or call.op in ("neg", "div", "stack"):
        return call.args[:1]
    if call.op in REDUCTIONS:
        return call.args[:1] if call.first.op in ("stack", "add") else []
    if call.op == "mul" and len(weighted := [each for each in call.args if not is_coefficient(each)]) == 1:
        return weighted
    return []


def terms_of(loss: Value) -> Iterator[Value]:
    """A loss and all of its partial sums and terms, outermost first."""
    return ancestors(loss, summands)
