"""What has touched some rows. A column refers to the marks that it inherits, so none is copied or lost."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Value
from flake8_mlbugs.queries.rows.columns import UNNAMED, Names, spelled

if TYPE_CHECKING:
    from flake8_mlbugs.queries.rows.trace import Trace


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


@dataclass(eq=False)
class Mark:
    """Something that touched a value's rows at `at`, having learnt from the rows `source`."""

    touch: Touch
    at: Call
    label: str
    source: Trace | None = None
    step: Value | None = None
    columns: Names | None = None
    """Some columns of a table, among which it is; None if it is in all of them."""
    sure: bool = True
    """False once columns were picked in a way that may have left it out."""


class Column:
    """The history of a value that became some columns of a table."""

    def __init__(self, history: History, columns: Names, sure: bool = True) -> None:
        self.history = history
        self.columns = columns
        self.sure = sure
        self.is_spelled = spelled(columns)

    @cached_property
    def doubted(self) -> Column:
        return type(self)(self.history, self.columns, False) if self.sure else self


class Block(Column):
    """Many columns of a wide table, which a step that names none of them passes over at once."""


_BLOCK_SIZE = 32


History = tuple[Mark | Column, ...]
_Entry = TypeVar("_Entry", bound=Mark | Column)


def merged(*histories: Sequence[_Entry]) -> tuple[_Entry, ...]:
    """Each entry once."""
    filled = [each for each in histories if each]
    return tuple(filled[0] if len(filled) == 1 else dict.fromkeys(chain(*filled)))


def placed(history: Iterable[Mark | Column], names: Names = UNNAMED) -> History:
    """A value's history, after it became these columns of a table."""
    # A constant factor only matters where all the features had it.
    kept = tuple(each for each in history if isinstance(each, Column) or each.touch is not Touch.RESCALED)
    return (Column(kept, names),) if kept else ()


def packed(history: History) -> History:
    """The same history, with its named columns in a block once there are enough, and so its others."""
    if len(history) < _BLOCK_SIZE:
        return history
    return _packed(_packed(history, is_spelled=True), is_spelled=False)


def _packed(history: History, *, is_spelled: bool) -> History:
    loose = {each: None for each in history if type(each) is Column and each.is_spelled == is_spelled}
    if len(loose) < _BLOCK_SIZE:
        return history
    block = Block(tuple(loose), frozenset(name for each in loose for name in each.columns))
    return (*(each for each in history if each not in loose), block)


def unpacked(history: History, names: Names) -> Iterator[Mark | Column]:
    """The entries, with the blocks that hold any of these columns opened."""
    for entry in history:
        if type(entry) is not Block or entry.columns.isdisjoint(names):
            yield entry
        else:
            yield from (
                each.doubted if not entry.sure and isinstance(each, Column) else each
                for each in entry.history
            )


def marks_in(history: History) -> list[Mark]:
    """Every mark once, oldest first, with the columns that hold it."""
    found: dict[Hashable, Mark] = {}
    opened: set[tuple[Column, bool]] = set()
    queue: list[tuple[Mark | Column, Names | None, bool]] = [(each, None, True) for each in history]
    for entry, columns, sure in queue:
        if isinstance(entry, Mark):
            mark = replace(entry, columns=columns, sure=sure) if columns else entry
            found.setdefault((mark.at, mark.touch, mark.columns is None, mark.sure), mark)
        elif (entry, sure) not in opened:
            opened.add((entry, sure))
            queue += [(each, columns or entry.columns, sure and entry.sure) for each in entry.history]
    return sorted(found.values(), key=lambda mark: mark.at.born)
