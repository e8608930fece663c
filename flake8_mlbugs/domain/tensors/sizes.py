"""Sizes of axes: an int, or a polynomial over unknown whole numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, Union

Size = Union[int, "Symbol"]
Monomial = frozenset[tuple[Hashable, int]]
"""Unknowns and their powers. An unknown is a Quotient, or anything else that has an identity."""
_ONE: Monomial = frozenset()
_MAX_TERMS = 6
_MAX_WEIGHT = 24
_MAX_NUMBER = 2**63
_MAX_SHIFT = 4096


class Quotient(NamedTuple):
    """`top // bottom`, where the division does not come out even."""

    top: Size
    bottom: Size


class Symbol:
    """Equal symbols are equal sizes. Unequal ones may be equal too; `differ` tells when they cannot be."""

    __slots__ = ("terms", "weight")

    def __init__(self, terms: frozenset[tuple[Monomial, int]], weight: int = 1) -> None:
        self.terms = terms
        self.weight = weight

    def __eq__(self, other: object) -> bool:
        return type(other) is Symbol and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.terms)

    def __add__(self, other: Size) -> Size:
        if type(other) is not int or abs(other) > _MAX_SHIFT or len(self.terms) >= _MAX_TERMS:
            return _collected([*self.terms, *_terms(other)])
        if not other:
            return self
        # Windows and padding add small numbers all the time.
        terms = dict(self.terms)
        if total := terms.pop(_ONE, 0) + other:
            terms[_ONE] = total
        return Symbol(frozenset(terms.items()), self.weight)

    def __mul__(self, other: Size) -> Size:
        if other == 1:
            return self
        return _collected((_times(a, b), m * n) for a, m in self.terms for b, n in _terms(other))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Size) -> Size:
        return self + other * -1

    def __rsub__(self, other: Size) -> Size:
        return self * -1 + other

    def __floordiv__(self, other: Size) -> Size:
        return _floor(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return _floor(other, self)


def symbol(unknown: Hashable) -> Symbol:
    return Symbol(frozenset({(frozenset({(unknown, 1)}), 1)}))


def _terms(size: Size) -> Iterable[tuple[Monomial, int]]:
    return size.terms if isinstance(size, Symbol) else ((_ONE, size),)


def _times(one: Monomial, other: Monomial) -> Monomial:
    if not one or not other:
        return one or other
    return frozenset((Counter(dict(one)) + Counter(dict(other))).items())


def _weight(size: Size) -> int:
    return size.weight if isinstance(size, Symbol) else 0


def _collected(terms: Iterable[tuple[Monomial, int]]) -> Size:
    """The sum of the terms; a new unknown if that has grown too large to be of use."""
    sums: dict[Monomial, int] = {}
    for monomial, factor in terms:
        sums[monomial] = sums.get(monomial, 0) + factor
    kept = {monomial: factor for monomial, factor in sums.items() if factor}
    if not any(kept):
        return kept.get(_ONE, 0)
    weight = sum(
        power + (_weight(unknown.top) + _weight(unknown.bottom) if isinstance(unknown, Quotient) else 0)
        for monomial in kept
        for unknown, power in monomial
    )
    if len(kept) > _MAX_TERMS or weight > _MAX_WEIGHT or max(map(abs, kept.values())) > _MAX_NUMBER:
        return symbol(object())
    return Symbol(frozenset(kept.items()), weight)


def divided(top: Size, bottom: Size) -> Size | None:
    """The quotient, if the division comes out even whatever the unknowns are."""
    if bottom == 0:
        return None
    if top == bottom:
        return 1
    (divisor, by), *others = _terms(bottom)
    if others:
        return None
    terms = []
    for monomial, factor in _terms(top):
        powers = Counter(dict(monomial))
        powers.subtract(dict(divisor))
        if factor % by or any(power < 0 for power in powers.values()):
            return None
        terms.append((frozenset((+powers).items()), factor // by))
    return _collected(terms)


def _floor(top: Size, bottom: Size) -> Size:
    if bottom == 1:
        return top
    if (even := divided(top, bottom)) is not None:
        return even
    if isinstance(bottom, int) and bottom > 0:
        whole = _collected((each, factor // bottom) for each, factor in _terms(top))
        if isinstance(top - whole * bottom, int):
            return whole
    return _of_quotient(Quotient(top, bottom))


def product(sizes: Iterable[Size]) -> Size:
    total: Size = 1
    for size in sizes:
        total = total * size
    return total


def unknowns_in(size: Size) -> Iterator[Hashable]:
    for monomial, _ in _terms(size):
        for unknown, _ in monomial:
            if isinstance(unknown, Quotient):
                yield from unknowns_in(unknown.top)
                yield from unknowns_in(unknown.bottom)
            else:
                yield unknown


def quotients_in(size: Size) -> list[Quotient]:
    return [unknown for each, _ in _terms(size) for unknown, _ in each if isinstance(unknown, Quotient)]


def sole_unknown(size: Size) -> Hashable | None:
    """The unknown, if the size is nothing more than that."""
    first = next(unknowns_in(size), None)
    return first if first is not None and size == symbol(first) else None


def differ(one: Size, other: Size) -> bool:
    """Whether two sizes are unequal for all positive values of their unknowns."""
    gap = one - other
    if isinstance(gap, int):
        return gap != 0
    if isinstance(one, int) or isinstance(other, int):
        return False
    # `a + b` against `a` is left out: optional parts of a model have the width 0.
    # The gap itself says nothing: one that is too large to keep is a new unknown.
    monomials = {monomial for monomial, _ in one.terms | other.terms}
    return len(monomials) == 1 and not quotients_in(one)


def size_text(size: Size, name_of: Callable[[Hashable], str | None]) -> str:
    """`2*heads*width`; "?" if some unknown has no name."""
    if isinstance(size, int):
        return str(size)
    if any(name_of(unknown) is None for unknown in unknowns_in(size)):
        return "?"

    def grouped(part: Size) -> str:
        text = size_text(part, name_of)
        return text if text.isidentifier() or text.isdigit() else f"({text})"

    def spelled(unknown: Hashable, alone: bool) -> str:
        if not isinstance(unknown, Quotient):
            return name_of(unknown) or "?"
        text = f"{grouped(unknown.top)}//{grouped(unknown.bottom)}"
        return text if alone else f"({text})"

    terms = []
    for monomial, factor in size.terms:
        alone = factor == 1 == sum(power for _, power in monomial)
        parts = sorted(spelled(unknown, alone) for unknown, power in monomial for _ in range(power))
        if abs(factor) != 1 or not parts:
            parts.insert(0, str(abs(factor)))
        terms.append((factor < 0, not monomial, "*".join(parts)))
    return "".join(("-" if minus else "+") + text for minus, _, text in sorted(terms)).removeprefix("+")


def cancelled(size: Size) -> Size:
    """`heads * (width // heads)` as `width`: a tensor viewed that way has shown it to come out even."""
    if isinstance(size, Symbol) and len(size.terms) == 1:
        for unknown, _ in next(iter(size.terms))[0]:
            if isinstance(unknown, Quotient) and (rest := divided(size, symbol(unknown) * unknown.bottom)):
                return rest * unknown.top
    return size


def at_most(one: Size, other: Size) -> bool:
    """Whether `one <= other` for all unknowns that are not negative, as `width // 2` and `width` are."""
    gap = other - one
    for _ in range(_MAX_TERMS):
        if _is_never_negative(gap):
            return True
        bounded = [
            (each, factor, each.bottom)
            for each in quotients_in(gap)
            if isinstance(each.bottom, int) and each.bottom > 0
            if (factor := dict(_terms(gap)).get(frozenset({(each, 1)})))
        ]
        if not bounded:
            return False
        quotient, factor, bottom = max(bounded, key=lambda each: _weight(each[0].top))
        # `bottom * (top // bottom)` lies between `top - bottom + 1` and `top`.
        bound = quotient.top if factor < 0 else quotient.top - bottom + 1
        gap = (gap - _of_quotient(quotient) * factor) * bottom + bound * factor
    return False


def _of_quotient(quotient: Quotient) -> Size:
    return _collected([(frozenset({(quotient, 1)}), 1)])


def _is_never_negative(size: Size) -> bool:
    # A size that grew too large to keep is a bare object, which may have any sign.
    return (
        all(factor >= 0 for _, factor in _terms(size))
        and all(_is_never_negative(side) for each in quotients_in(size) for side in each)
        and object not in map(type, unknowns_in(size))
    )
