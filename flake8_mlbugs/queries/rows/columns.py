"""Which of a table's columns a value holds."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from flake8_mlbugs.core.values.kinds import Attribute, Const, Some, Tuple, Value, exact_items
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op

Names = frozenset[Hashable]
"""Strings, positions, and the values that stand for names which are not known."""
UNNAMED: Names = frozenset({Value()})


def names_in(key: Value) -> Names:
    """The columns that a key or a list of keys names."""
    items = exact_items(key)
    return frozenset(each.value if isinstance(each, Const) else each for each in items or (key,))


def names_left_out(key: Value) -> Names | None:
    """For `[c for c in df.columns if c not in ...]`, `df.columns.drop(...)` and `df.columns != ...`."""
    made = key.origin
    if (
        made
        and made.op in (Op(".drop"), Op(".difference"), ops.NE)
        and len(made.args) == 2
        and _is_header(made.first)
    ):
        return names_in(made.args[1])
    run = key.items[0] if isinstance(key, Tuple) and len(key.items) == 1 else None
    kept = run.items[0] if isinstance(run, Some) and len(run.items) == 1 else None
    if not isinstance(kept, Some) or len(kept.items) != 1:
        return None
    name = kept.items[0]
    if not (name.origin and name.op == ops.ELEMENT and _is_header(name.origin.first)):
        return None
    left_out: set[Hashable] = set()
    for guard in kept.guards:
        test = guard.value.origin
        if guard.value is name and guard.is_equality and not guard.truth:
            left_out.add(guard.test)
        elif test and guard.truth and test.op in (ops.NE, ops.NOT_IN) and test.first is name:
            left_out |= names_in(test.args[1])
        else:
            return None
    return frozenset(left_out)


def _is_header(value: Value) -> bool:
    return isinstance(value, Attribute) and value.name == "columns"


def spelled(names: Names) -> bool:
    return all(isinstance(name, str) for name in names)


class Columns(NamedTuple):
    """What is surely held: all of `table` but `without`, or `only` some, or a `span` of positions."""

    table: Value
    only: Names | None = None
    without: Names = frozenset()
    added: Names = frozenset()
    span: tuple[int, int | None] | None = None

    @property
    def single(self) -> Hashable | None:
        return next(iter(self.only)) if self.only and len(self.only) == 1 else None

    @property
    def is_whole(self) -> bool:
        return self.only is None and self.span is None and not self.without

    def select(self, names: Names) -> Columns | None:
        if self.span or (not self.is_whole and any(isinstance(name, int) for name in names)):
            return None
        return self._replace(only=names, without=frozenset())

    def drop(self, names: Names) -> Columns | None:
        if self.span or not spelled(names):
            return None
        if self.only is not None:
            return self._replace(only=self.only - names)
        return self._replace(without=self.without | names)

    def assign(self, names: Names) -> Columns:
        only = None if self.only is None else self.only | names
        return self._replace(only=only, without=self.without - names, added=self.added | names)

    def holds(self, column: Columns) -> bool:
        """Whether that one column is surely among these."""
        name = column.single
        if name is None or column.table is not self.table or (name in column.added) != (name in self.added):
            return False
        if self.only is not None:
            return name in self.only
        if not isinstance(name, int):
            return (
                self.span is None
                and name not in self.without
                and (spelled(column.only or UNNAMED) or not self.without)
            )
        if self.without or self.added != column.added:
            return False
        start, stop = self.span or (0, None)
        if name < 0:
            return name == -1 and stop is None
        return 0 <= start <= name and (stop is None or name < stop)
