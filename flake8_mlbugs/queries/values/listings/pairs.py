"""Collections that are paired by position, and have the orders of two listings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from flake8_mlbugs.core.flow.guards import compatible
from flake8_mlbugs.core.flow.notes import Appended, ItemSet
from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ancestors, nested_in
from flake8_mlbugs.core.values.kinds import Const, Dict, Tuple, Value, entries_of, exact_items
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops, roles
from flake8_mlbugs.domain.events import ModelFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax.calls import is_comprehension
from flake8_mlbugs.queries.values.listings.order import (
    Listing,
    Pick,
    counted,
    listings_behind,
    lists_folders,
    picks,
    preferring_sorted,
)

_BY_ARGUMENT = (
    ops.TRAIN_TEST_SPLIT,
    *map(Op, split("builtins.zip sklearn.utils.shuffle torch.utils.data.TensorDataset")),
)
_BY_PART = (ops.TABLE, Op("dataset_from_tensor_slices"))


class UnsortedPair(NamedTuple):
    unsorted: list[Listing]
    first: Listing
    second: Listing
    at: Site


def unsorted_pairs(program: Program) -> Iterator[UnsortedPair]:
    if not lists_folders(program):
        return
    passed = [(at, [[each] for each in columns]) for at, columns in _pairings(program)]
    for at, columns in (*passed, *_picked_alike(program)):
        orders = [
            [each for option in column for each in listings_behind(program, option) if not each.is_set]
            for column in columns
        ]
        for these, those in combinations(map(preferring_sorted, orders), 2):
            first, second = _only_in(these, those), _only_in(those, these)
            first, second = _meeting(first, second), _meeting(second, first)
            unsorted = [each for each in first + second if not each.is_sorted]
            if unsorted and not _are_two_domains(program, first + second):
                yield UnsortedPair(unsorted, first[0], second[0], at)


def _meeting(these: list[Listing], those: list[Listing]) -> list[Listing]:
    return [one for one in these if any(compatible(one.at.guards, other.at.guards) for other in those)]


def _only_in(these: list[Listing], those: list[Listing]) -> list[Listing]:
    keys = {each.key for each in those}
    return [each for each in these if each.key not in keys]


def _pairings(program: Program) -> Iterator[tuple[Site, Sequence[Value]]]:
    yield from (
        (each, each.args) for each in program.calls(*_BY_ARGUMENT) if not _drops_a_side(program, each)
    )
    for call in program.calls(*_BY_PART):
        if isinstance(call.first, Dict):
            yield call, list(entries_of(call.first).values())
        elif call.op != ops.TABLE:
            yield call, exact_items(call.first) or ()
    yield from (
        (each.at, (each.features, each.target)) for each in program.events(ModelFitted) if each.target
    )
    for call in program.calls(ops.SETITEM):
        if call.result and roles.is_table(call.result) and listings_behind(program, call.args[-1]):
            versions = ancestors(
                call.result,
                lambda each: [each.origin.first] if each.origin and each.op == ops.SETITEM else (),
            )
            yield (
                call,
                [each.origin.args[-1] for each in versions if each.origin and each.op == ops.SETITEM][::-1],
            )


def _drops_a_side(program: Program, zipped: Call) -> bool:
    """A loop over two listings may take one name only, and make the other from it."""
    if not any(listings_behind(program, each) for each in zipped.args):
        return False
    for loop in program.events(Loop):
        if (
            loop.iterable is zipped.result
            and (items := exact_items(loop.item))
            and not is_comprehension(loop.at)
        ):
            given = [value for call in program.all_calls() if call.inside(loop) for value in call.inputs]
            given += [each.value for each in program.events(Appended, loop)]
            given += [part for each in program.events(ItemSet, loop) for part in (each.index, each.value)]
            return len(set(items).intersection(nested_in(Tuple(tuple(given))))) == 1
    return False


def _picked_alike(program: Program) -> Iterator[tuple[Site, list[list[Value]]]]:
    """Two collections that are indexed by one number. Each is given as the lists that it may be."""
    by_place: dict[Value, dict[object, list[Pick]]] = {}
    for pick in program.shared(picks):
        if listings_behind(program, pick.owner) and _goes_through_all(pick.place):
            # One subscript picks from each list that its variable may hold.
            by_place.setdefault(pick.place, {}).setdefault(pick.at.node, []).append(pick)
    for place, by_node in by_place.items():
        whole = counted(program, place) if _is_enumerated(place) else None
        columns = [(each[0].at, [pick.owner for pick in each]) for each in by_node.values()]
        if whole:
            yield from ((at, [[whole], owners]) for at, owners in columns)
        for (first, these), (second, those) in combinations(columns, 2):
            if compatible(first.guards, second.guards) and not _are_two_samples(first, second):
                yield second, [these, those]


def _are_two_samples(one: Site, other: Site) -> bool:
    """Each of the data sets that a loader may have is asked for the same index."""
    return all(
        any(call.function.name == "__getitem__" for call in at.invocations_apart_from(beside)[-1:])
        for at, beside in ((one, other), (other, one))
    ) and not any(
        call.function.name == "__getitem__" for call in set(one.invocations) & set(other.invocations)
    )


def _is_enumerated(counter: Value) -> bool:
    made = counter.origin
    return bool(made) and not any("builtins.range" in each.types for each in (made.args if made else ()))


def _goes_through_all(place: Value) -> bool:
    """Not `range(5)`, which shows a few of each, nor `index % size`, which goes round the shorter."""
    made = place.origin
    counter = made.first.origin if made and made.op == ops.COUNTER and made.args else None
    is_a_sample = (
        counter and counter.name == "builtins.range" and all(isinstance(each, Const) for each in counter.args)
    )
    return not is_a_sample and place.op != ops.MOD


def _are_two_domains(program: Program, listings: list[Listing]) -> bool:
    """Where the code takes the greater or the lesser of the two lengths, it expects no pairs."""
    calls = {each.at for each in listings}
    for extreme in program.calls(Op("builtins.max"), Op("builtins.min")):
        lengths = [each.origin.first for each in extreme.args if each.origin and each.op == ops.LEN]
        if len({each.at for whole in lengths for each in listings_behind(program, whole)} & calls) > 1:
            return True
    return False
