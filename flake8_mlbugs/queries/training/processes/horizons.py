"""How a schedule's length compares with the number of times that it is stepped."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import JOINS, ORDERINGS, ancestors, ancestors_through
from flake8_mlbugs.core.values.kinds import NONE, Argument, Const, Value, constant, contents_of, sequence_of
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import Prepared, SchedulerMade
from flake8_mlbugs.queries.paths import bound_of
from flake8_mlbugs.queries.paths.loop_kinds import ROUNDING
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.handles import expressions_giving, is_argument_from
from flake8_mlbugs.queries.training.processes.ranks import counts_processes, is_setting

_PRODUCTS = frozenset({ops.MUL, ops.DIV, ops.FLOORDIV})
_SUMS = frozenset({ops.ADD, ops.SUB, ops.UNSTABLE, ops.CEIL, ops.FLOOR, ops.OR, *ROUNDING, *JOINS})
_FORMULAS = _PRODUCTS | _SUMS


class Size(NamedTuple):
    """A number as a multiple of the optimizer's updates: that count times some factor to this power."""

    power: int
    is_of_the_run: bool
    """Whether it follows from the length of the data or of the loop. A plain factor does not."""


FACTOR, PLAIN = Size(1, False), Size(0, False)
UPDATES, TIMES_THE_FACTOR = Size(0, True), Size(1, True)
Leaves = Callable[[Value], "Size | None"]


def sizes_of(made: SchedulerMade, leaf: Leaves) -> set[Size | None]:
    """What a schedule's length is on each branch. None stands for a formula that is not understood."""
    if made.length is None:
        return {None}
    lengths = contents_of(made.length) if sequence_of(made.length) else [made.length]
    known: dict[Value, set[Size | None]] = {}

    def operands(value: Value) -> Iterable[Value]:
        return value.origin.args if value.origin and value.op in _FORMULAS and not leaf(value) else ()

    for each in sorted(
        {part for length in lengths for part in ancestors(length, operands)}, key=attrgetter("born")
    ):
        if parts := [known.get(part) or {leaf(part)} for part in operands(each)]:
            known[each] = _combined(each, parts)
    return {size for each in lengths for size in known.get(each) or {leaf(each)}}


def _combined(value: Value, parts: list[set[Size | None]]) -> set[Size | None]:
    if value.op in (*JOINS, ops.OR):
        return set().union(*parts)
    sizes = parts[0]
    for others in parts[1:]:
        sizes = {_pair(value, one, other) for one in sizes for other in others}
    return sizes


def _pair(value: Value, one: Size | None, other: Size | None) -> Size | None:
    if one is None or other is None:
        return None
    if value.op in _PRODUCTS:
        power = one.power + (other.power if value.op == ops.MUL else -other.power)
        return Size(power, one.is_of_the_run or other.is_of_the_run)
    # In `total - warmup` or `len(loader) + n - 1`, the run's own length decides.
    return max(one, other, key=lambda each: (each.is_of_the_run, each.power))


def is_same_number(one: Value, other: Value | None) -> bool:
    return one is other or (
        isinstance(one, Const) and type(one.value) is int and one.value == constant(other)
    )


def is_plain_number(value: Value) -> bool:
    return isinstance(value, (Const, Argument)) or is_setting(value)


def limits_of(program: Program, loops: list[Loop]) -> list[tuple[Value, Site | None]]:
    """The numbers at which loops end, each with where the counter that is compared with it advances."""
    found: list[tuple[Value, Site | None]] = [(bound, loop.at) for loop in loops if (bound := bound_of(loop))]
    for loop in loops:
        made = (each.origin for each in ancestors(loop.iterable or NONE, _wrapped))
        found += [(each.args[-1], loop.at) for each in made if each and each.name == "itertools.islice"]
    for test in program.calls_in(loops[-1], *ORDERINGS, ops.EQ) if loops else ():
        for counter, limit in (test.args, test.args[::-1]) if len(test.args) == 2 else ():
            if constant(limit, 2) not in (0, 1) and _counts(counter):
                found.append((limit, _advance_of(program, counter, loops[-1])))
    return found


def _wrapped(iterable: Value) -> list[Value]:
    made = iterable.origin
    return made.args[:1] if made and iterable.types == (made.name,) else []


def _counts(value: Value) -> bool:
    return any(each.op in (ops.UNSTABLE, ops.COUNTER) for each in ancestors_through(value, {ops.ADD, *JOINS}))


def _advance_of(program: Program, counter: Value, loop: Loop) -> Site | None:
    parts = set(ancestors_through(counter, {ops.ADD, *JOINS}))
    if ticking := next((each.origin for each in parts if each.op == ops.COUNTER), None):
        return ticking
    additions = (each for each in program.calls_in(loop, ops.ADD) if each.first in parts)
    return next(
        (each for each in additions if constant(each.args[-1]) == 1 and each.result and each.result.names),
        None,
    )


def per_process_length(program: Program, made: SchedulerMade, stepped: Site) -> bool:
    """Whether, on some branch, a length counts the updates of one process and not those of all."""
    ends = [limit for limit, _ in limits_of(program, stepped.loops)]
    ends += [each for limit in ends for each in limit.options() if each is not limit]

    def leaf(value: Value) -> Size | None:
        if counts_processes(value):
            return FACTOR
        if value.origin and value.op == ops.LEN:
            return _share_of(program, value.origin)
        if is_plain_number(value):
            return UPDATES if any(_is_most_of(value, each) for each in ends) else PLAIN
        return None

    return UPDATES in sizes_of(made, leaf)


def _is_most_of(length: Value, end: Value) -> bool:
    """Constants are folded, so `STEPS - WARM_UP` is only a number a little below the end."""
    part, whole = constant(length), constant(end)
    return length is end or (type(part) is int and type(whole) is int and 0.75 * whole <= part <= whole)


def _share_of(program: Program, length: Call) -> Size | None:
    """A loader's length is that of all processes' batches until `prepare`, and of one's after it."""
    data = length.first
    earlier = [
        each.at for each in program.events(Prepared) if each.value is data and each.at.born < length.born
    ]
    if earlier:
        return UPDATES if is_argument_from(program, length, expressions_giving(program, earlier)) else None
    is_whole = roles.LOADER not in data.types or any(each.value is data for each in program.events(Prepared))
    return TIMES_THE_FACTOR if is_whole else None
