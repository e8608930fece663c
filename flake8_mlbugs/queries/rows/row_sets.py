"""Sets of rows. They form a forest in which a child holds some of its parent's rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from enum import Enum

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.domain.events import RowsSplit
from flake8_mlbugs.domain.hints import remembered, words


class Cut(Enum):
    """How a set of rows was taken from its parent."""

    SOURCE = "it has no parent"
    SIDE = "one side of a library's split"
    SLICE = "by a slice, by positions, or at random"
    FILTER = "by a mask"
    ONE = "one row, or one batch"
    UNION = "several sets stacked"
    UNSEEN = "by code that is out of sight"


class Side(Enum):
    """What the user calls some rows."""

    TRAINING = "training"
    VALIDATION = "validation"
    TEST = "test"


HELD_OUT = (Side.VALIDATION, Side.TEST)
_SIDES = {
    **dict.fromkeys(("train", "training", "trn", "tr", "trainval"), Side.TRAINING),
    **dict.fromkeys(("val", "valid", "validation", "holdout", "testval", "valtest"), Side.VALIDATION),
    **dict.fromkeys(("test", "testing", "tst", "te"), Side.TEST),
}
_SUFFIXES = ("x", "y", "set", "data", "df", "loader")


@remembered
def sides_in(text: str) -> tuple[Side, ...]:
    """The sides that a name or a piece of text mentions, in order. `xtrain` and `testset` count."""
    sides = []
    for word in words(text):
        stem = word[1:] if word[0] in "xy" else word
        if stem.endswith(_SUFFIXES):
            stem = next(stem.removesuffix(each) for each in _SUFFIXES if stem.endswith(each))
        if stem in _SIDES:
            sides.append(_SIDES[stem])
    return tuple(sides)


@remembered
def side_named(names: tuple[str, ...]) -> Side | None:
    """The side that the first telling name gives. `train_val` is training data; `train_test` is no side."""
    for name in names:
        # `val` alone is as often short for "value".
        if name != "val" and (sides := sides_in(name)):
            if Side.TRAINING in sides:
                return None if Side.TEST in sides else Side.TRAINING
            return sides[-1]
    return None


class Rows:
    """One set of rows. The same cut of the same parent is the same object."""

    split: RowsSplit | None = None
    held_out = False
    """For a SIDE: which of the two it is."""
    shuffled = False
    """For a SLICE: whether it was taken at random."""
    bounds: tuple[float | None, float | None] | None = None
    """For a SLICE: its ends, as row counts (int) or shares of the parent (float); None where it is open."""
    mask: Call | None = None
    """For a FILTER: the comparison that made its mask."""
    members: tuple[Rows, ...] = ()
    joins_sides = False
    """For a UNION: whether it stacks training rows and held-out rows."""

    def __init__(self, cut: Cut = Cut.SOURCE, parent: Rows | None = None, at: Call | None = None) -> None:
        self.cut = cut
        self.parent = parent
        self.at = at
        self.sides: tuple[Rows, ...] = parent.sides if parent else ()
        """Those of itself and its ancestors that are a side of a library's split, nearest first."""
        if cut is Cut.SIDE:
            self.sides = (self, *self.sides)
        self._children: dict[Hashable, Rows] = {}

    def child(self, cut: Cut, key: Hashable, at: Call) -> Rows:
        if (cut, key) not in self._children:
            self._children[cut, key] = Rows(cut, self, at)
        return self._children[cut, key]

    def side(self, split: RowsSplit, held_out: bool, at: Call) -> Rows:
        rows = self.child(Cut.SIDE, (split, held_out), at)
        rows.split, rows.held_out = split, held_out
        return rows

    def upwards(self) -> Iterator[Rows]:
        """Itself, then its ancestors."""
        rows: Rows | None = self
        while rows:
            yield rows
            rows = rows.parent

    def path_from(self, ancestor: Rows) -> list[Rows] | None:
        """The cuts that lead here from an ancestor, the first one first; None if it is no ancestor."""
        path: list[Rows] = []
        for rows in self.upwards():
            if rows is ancestor:
                return path[::-1]
            path.append(rows)
        return None

    def covers(self, other: Rows) -> bool:
        """Whether it surely holds all of the other's rows."""
        if self is other:
            return True
        wanted, level = set(other.upwards()), [self]
        while level and wanted.isdisjoint(level):
            level = list(dict.fromkeys(member for each in level for member in each.members))
        return bool(level)

    def shared_ancestor(self, other: Rows) -> Rows | None:
        above = set(other.upwards())
        return next((rows for rows in self.upwards() if rows in above), None)

    def parting_from(self, other: Rows) -> tuple[list[Rows], list[Rows]] | None:
        """The cuts that lead to each from the rows that they share; None unless both were cut from them."""
        shared = self.shared_ancestor(other)
        ones, others = (rows.path_from(shared) if shared else None for rows in (self, other))
        return (ones, others) if ones and others else None
