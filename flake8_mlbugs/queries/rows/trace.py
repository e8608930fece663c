"""What is known of the rows of one value."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.queries.rows.columns import Columns, Names, spelled
from flake8_mlbugs.queries.rows.marks import Column, History, Mark, Touch, marks_in, merged, unpacked
from flake8_mlbugs.queries.rows.row_sets import Rows, Side


class Trace(NamedTuple):
    """Every field's default means unknown."""

    rows: Rows | None = None
    history: History = ()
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
    window: tuple[Hashable, ...] = ()
    """What was picked along an array's later axes. Another window of the same rows is other data."""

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
    def side_text(self) -> str:
        """What messages call held-out rows."""
        return self.called.value if self.called and self.called is not Side.TRAINING else "held-out"

    @property
    def bare(self) -> Trace:
        """Its rows and columns alone, as a mark remembers them."""
        return Trace(self.rows, columns=self.columns, called=self.called, grouped=self.grouped)

    @property
    def marks(self) -> list[Mark]:
        return marks_in(self.history)

    def marked(self, *marks: Mark | Column) -> Trace:
        return self._replace(history=merged(self.history, marks)) if marks else self

    def touched(self, touch: Touch) -> list[Mark]:
        return [mark for mark in self.marks if mark.touch is touch]

    def select(self, names: Names) -> Trace:
        """Keep these columns."""
        is_spelled = spelled(names)
        history = [
            each if isinstance(each, Mark) or each.columns & names else each.doubted
            for each in unpacked(self.history, names)
            if isinstance(each, Mark)
            or not (is_spelled and each.is_spelled and each.columns.isdisjoint(names))
        ]
        columns = self.columns.select(names) if self.columns else None
        return self._replace(history=tuple(history), columns=columns, solid=True)

    def drop(self, names: Names) -> Trace:
        """Leave these columns out."""
        is_spelled = spelled(names)
        history = [
            each if isinstance(each, Mark) or (is_spelled and each.is_spelled) else each.doubted
            for each in unpacked(self.history, names)
            if isinstance(each, Mark) or not each.columns <= names
        ]
        return self._replace(
            history=tuple(history), columns=self.columns.drop(names) if self.columns else None
        )

    def some_columns(self) -> Trace:
        """Keep columns that are not known."""
        return self.drop(frozenset({Value()}))
