"""Whether a reshape puts together axes that are no neighbours, by the factors of the sizes alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations, pairwise
from math import gcd
from typing import NamedTuple

from flake8_mlbugs.domain.tensors.shapes import Axis
from flake8_mlbugs.domain.tensors.sizes import Quotient, Size

_MAX_AXES = 8


class _Ratio(NamedTuple):
    """A size whose divisions are taken to come out even, as they must for the reshape to run."""

    top: int
    bottom: int
    powers: frozenset[tuple[Hashable, int]]

    def to_the(self, power: int) -> _Ratio:
        top, bottom = (self.top, self.bottom) if power > 0 else (self.bottom, self.top)
        powers = frozenset((each, own * power) for each, own in self.powers)
        return _Ratio(top ** abs(power), bottom ** abs(power), powers)


def _product(ratios: Iterable[_Ratio]) -> _Ratio:
    top, bottom, powers = 1, 1, Counter[Hashable]()
    for each in ratios:
        top, bottom = top * each.top, bottom * each.bottom
        powers.update(dict(each.powers))
    shared = gcd(top, bottom)
    return _Ratio(top // shared, bottom // shared, frozenset(each for each in powers.items() if each[1]))


def _ratio(size: Size) -> _Ratio:
    if isinstance(size, int) and size:
        return _Ratio(size, 1, frozenset())
    if isinstance(size, int) or len(size.terms) != 1:
        return _Ratio(1, 1, frozenset({(size, 1)}))
    ((monomial, factor),) = size.terms
    parts = [_ratio(factor)]
    for unknown, power in monomial:
        if isinstance(unknown, Quotient):
            parts += [_ratio(unknown.top).to_the(power), _ratio(unknown.bottom).to_the(-power)]
        else:
            parts.append(_Ratio(1, 1, frozenset({(unknown, power)})))
    return _product(parts)


def joins_distant_axes(
    before: Sequence[Axis], after: Sequence[Axis], free: Axis | None, *, by_numbers: bool
) -> bool:
    """Whether an axis of `after` is made of axes of `before` that lie elsewhere, or apart.

    `free` is the axis of the `-1`. Plain numbers often agree by chance, so they count only with `by_numbers`.
    """
    if max(len(before), len(after)) > _MAX_AXES:
        return False
    if len(after) < 3 and not by_numbers:
        return False  # the axis between may be 1, as that of a single query is
    old = [_ratio(each.size) for each in before]
    given = _product(_ratio(each.size) for each in after if each is not free)
    left = _product([*old, given.to_the(-1)])
    if free is None and left != _ratio(1):
        return False
    new = [left if each is free else _ratio(each.size) for each in after]
    for pieces, places in _blocks(old, new):
        if len(pieces) > 1 and len(places) > 1:
            wanted = {new[n] for n in places if after[n] is not free and (by_numbers or new[n].powers)}
            runs = {_product(pieces[a:b]) for a, b in combinations(range(len(pieces) + 1), 2)}
            subsets = (each for count in range(2, len(pieces)) for each in combinations(pieces, count))
            if not (wanted - runs).isdisjoint(map(_product, subsets)):
                return True
            if by_numbers and not wanted.isdisjoint(pieces):
                return True
    return False


def _blocks(old: list[_Ratio], new: list[_Ratio]) -> Iterator[tuple[list[_Ratio], range]]:
    """The shortest runs of old axes, and of places of new ones, that hold the same elements."""
    ends = {_product(old[:n]): n for n in range(len(old) + 1)}
    cuts = [(ends[ahead], n) for n in range(len(new) + 1) if (ahead := _product(new[:n])) in ends]
    for (start, first), (stop, last) in pairwise(cuts):
        yield old[start:stop], range(first, last)
