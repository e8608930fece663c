"""Walks the value graph forwards: from a value to the operations that are given it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS
from flake8_mlbugs.core.values.kinds import Tuple, Value, contents_of
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program

Ops = frozenset[Op] | tuple[Op, ...]


def _indexes(program: Program) -> dict[Ops, dict[Value, list[Call]]]:
    """Filled for each set of operations when a rule first asks about it."""
    return {}


def users_of(program: Program, value: Value | None, wanted: Ops) -> Sequence[Call]:
    """The `wanted` calls that are given the value, alone or in a tuple or a choice, in running order."""
    indexes = program.shared(_indexes)
    index = indexes.get(wanted)
    if index is None:
        index = indexes[wanted] = {}
        for call in program.calls(*wanted):
            for each in call.inputs:
                index.setdefault(each, []).append(call)
                if type(each) is Tuple or each.op in JOINS:
                    for held in contents_of(each):
                        index.setdefault(held, []).append(call)
    return index.get(value, ()) if value else ()


def applied_to(program: Program, value: Value | None, *wanted: Op) -> list[Call]:
    """The calls of `wanted` whose receiver or first argument is the value itself."""
    return [each for each in users_of(program, value, wanted) if each.first is value]


def descendants(program: Program, start: Call, wanted: Ops, through: Collection[Op]) -> Iterator[Call]:
    """The calls of `wanted` that the result of `start` reaches, directly or by way of those in `through`."""
    calls, seen = [start], {start}
    for call in calls:
        for user in users_of(program, call.result, wanted):
            if user not in seen:
                seen.add(user)
                yield user
                if user.op in through:
                    calls.append(user)
