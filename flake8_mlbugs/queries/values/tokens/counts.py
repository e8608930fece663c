"""Whole numbers as sums of unknowns, so that `i + 1` is known to be one more than `i`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.core.values.graph import (
    second_operand,
    unwrapped,
)
from flake8_mlbugs.core.values.kinds import (
    Const,
    Value,
)
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.identities import identity

_SAME_NUMBER = frozenset({ops.ITEM, ops.TO, ops.CAST, ops.TOLIST})


class Count:
    def __init__(self, terms: Mapping[Hashable, int]) -> None:
        self.terms = {symbol: factor for symbol, factor in terms.items() if factor}
        """The factor of each unknown. That of None is the constant."""

    def __add__(self, other: Count) -> Count:
        return Count(
            {each: self.terms.get(each, 0) + other.terms.get(each, 0) for each in {*self.terms, *other.terms}}
        )

    def __neg__(self) -> Count:
        return Count({symbol: -factor for symbol, factor in self.terms.items()})

    def __sub__(self, other: Count) -> Count:
        return self + -other

    @property
    def number(self) -> int | None:
        return self.terms.get(None, 0) if self.terms.keys() <= {None} else None

    @property
    def is_negative(self) -> bool:
        """As an index, it counts from the end."""
        return bool(self.terms) and all(factor < 0 for factor in self.terms.values())

    @property
    def is_remainder(self) -> bool:
        """Something less an unknown, as what is left to fill is."""
        return any(factor < 0 for symbol, factor in self.terms.items() if symbol is not None)

    @property
    def key(self) -> Hashable:
        return frozenset(self.terms.items())


def exactly(number: int) -> Count:
    return Count({None: number})


def some(symbol: Hashable = None) -> Count:
    """An unknown; with no symbol, one that equals no other."""
    return Count({object() if symbol is None else symbol: 1})


def count_of(value: Value, length_of: Callable[[Value], Count], depth: int = 0) -> Count:
    value = unwrapped(value, _SAME_NUMBER)
    made = value.origin
    if isinstance(value, Const):
        return exactly(value.value) if isinstance(value.value, int) else some()
    if made is None or not made.args or depth > limits.DEPTH:
        return some(identity(value))
    if made.op == ops.LEN:
        return length_of(made.first)
    if made.op not in (ops.ADD, ops.SUB, ops.NEG, ops.MUL):
        # Two comprehensions over one list take its items in step.
        is_item = made.op in (ops.ELEMENT, ops.COUNTER)
        return some((ops.ELEMENT, _iterated(made.first)) if is_item else identity(value))
    first = count_of(made.first, length_of, depth + 1)
    if made.op == ops.NEG:
        return -first
    second = count_of(second_operand(made), length_of, depth + 1)
    if made.op == ops.MUL:
        return some((ops.MUL, first.key, second.key))
    return first + second if made.op == ops.ADD else first - second


def _iterated(iterable: Value) -> Hashable:
    made = iterable.origin
    return tuple(map(identity, made.args)) if made and made.name == "builtins.range" else identity(iterable)
