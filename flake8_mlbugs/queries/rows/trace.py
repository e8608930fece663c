"""What is known of the rows of one value."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.queries.rows.columns import UNNAMED, Columns, Names, spelled
from flake8_mlbugs.queries.rows.row_sets import Rows, Side

_MAX_MARKS = 64


class Touch(Enum):
    """What was done to some rows."""

    STEP = "a preprocessing step transformed them"
    STATISTIC = "they were scaled or filled with a statistic"
    GROUP_STATISTIC = "a statistic of each row's group was put beside it"
    SELECTED = "a statistic picked their columns"
    RESCALED = "they were divided by a constant, or their logarithm was taken"
    COPIED = "rows were repeated, synthesised or augmented"
    REDRAWN = "they were drawn with replacement, which copies rows if they are positions"
    NEIGHBOURS = "each row holds values of the rows next to it"
    FUTURE = "each row holds values of later rows"


class Mark(NamedTuple):
    """Something that touched a value's rows at `at`, having learnt from the rows `source`."""

    touch: Touch
    at: Call
    label: str
    source: Trace | None = None
    step: Value | None = None
    columns: Names | None = None
    """Where in a table it is; None for all of it."""
    sure: bool = True
    """False once columns were picked in a way that may have left it out."""


class Trace(NamedTuple):
    """Every field's default means unknown."""

    rows: Rows | None = None
    marks: tuple[Mark, ...] = ()
    statistics: tuple[Mark, ...] = ()
    """If it is a mean or the like: the marks that it leaves on the rows that it is applied to."""
    columns: Columns | None = None
    order: tuple[Hashable, ...] | None = None
    """The shuffles that its rows went through."""
    called: Side | None = None
    """The side that its nearest telling name gives."""
    solid: bool = False
    """It was seen to be data, where another unknown may as well be a number."""
    tabular: bool = False
    grouped: bool = False
    opaque: bool = False
    """Its values went through a function that was not followed."""

    @property
    def held_out(self) -> bool:
        """Whether these are test or validation rows: by a library's split, or where there is none by name."""
        if self.rows is None or self.called is Side.TRAINING:
            return False
        sides = self.rows.sides
        if not sides:
            return self.called is not None
        return sides[0].held_out or (self.called is not None and any(rows.held_out for rows in sides))

    @property
    def bare(self) -> Trace:
        """Its rows and columns alone, as a mark remembers them."""
        return Trace(self.rows, columns=self.columns, called=self.called, grouped=self.grouped)

    def marked(self, *marks: Mark) -> Trace:
        return self._replace(marks=merged(self.marks, marks)) if marks else self

    def touched(self, touch: Touch) -> list[Mark]:
        return [mark for mark in self.marks if mark.touch is touch]

    def select(self, names: Names) -> Trace:
        """Keep these columns."""
        marks = [
            mark
            if mark.columns is None or mark.columns & names
            else mark._replace(sure=False)
            if not spelled(mark.columns | names)
            else None
            for mark in self.marks
        ]
        columns = self.columns.select(names) if self.columns else None
        return self._replace(marks=tuple(mark for mark in marks if mark), columns=columns, solid=True)

    def drop(self, names: Names) -> Trace:
        """Leave these columns out."""
        marks = tuple(
            mark if mark.columns is None or spelled(mark.columns | names) else mark._replace(sure=False)
            for mark in self.marks
            if mark.columns is None or not mark.columns <= names
        )
        return self._replace(marks=marks, columns=self.columns.drop(names) if self.columns else None)

    def some_columns(self) -> Trace:
        """Keep columns that are not known."""
        return self.drop(frozenset({Value()}))


def merged(*groups: Sequence[Mark]) -> tuple[Mark, ...]:
    """Each mark once. Past a limit the latest statistics are forgotten: a table may have hundreds."""
    if not any(groups):
        return ()
    found: dict[Hashable, Mark] = {}
    for group in groups:
        for mark in group:
            found.setdefault((mark.at, mark.touch, mark.columns), mark)
    if len(found) <= _MAX_MARKS:
        return tuple(found.values())
    plentiful = (Touch.STATISTIC, Touch.RESCALED)
    return tuple(sorted(found.values(), key=lambda mark: mark.touch in plentiful)[:_MAX_MARKS])


def placed(marks: Iterable[Mark], names: Names = UNNAMED) -> list[Mark]:
    """Marks as they are after their value became these columns of a table."""
    return [mark._replace(columns=names) for mark in marks]
