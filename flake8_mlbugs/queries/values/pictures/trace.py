"""Reads the histories of a picture off the value graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from flake8_mlbugs.core.flow.guards import Guard, compatible
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import ORDERINGS, ancestors
from flake8_mlbugs.core.values.kinds import Choice, Const, List, Tuple, Value, constant, contents_of
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.queries.values.pictures.effects import forget
from flake8_mlbugs.queries.values.pictures.facts import Form, Picture
from flake8_mlbugs.queries.values.pictures.sources import picture_made, picture_read
from flake8_mlbugs.queries.values.pictures.steps import picture_given, steps_of

_MAX_STEPS = 80
_MAX_HISTORIES = 16
"""Past either limit, a picture is unknown."""
_BLANK = (ops.NEW, ops.NEW_LIKE)


def histories(program: Program, value: Value, at: Site | None = None) -> list[Picture]:
    """What a value may be, branch by branch; with `at`, on the branches that can lead there."""
    found = program.shared(_Tracer).of(value, 0)
    return [each for each in found if at is None or compatible(each.guards, at.guards)]


def lineage(value: Value, up_to: Callable[[Value], bool] = lambda _: False) -> Iterator[Value]:
    """A picture, and what it was at each earlier step."""
    return ancestors(value, lambda each: () if up_to(each) else _earlier(each))


def _earlier(value: Value) -> Iterable[Value]:
    if parts := _parts(value):
        return [each for _, each in parts]
    if value.origin and value.op == ops.SETITEM:
        return value.origin.args[::2]
    steps = None if picture_read(value) else steps_of(value)
    return [picture_given(steps)] if steps else ()


def _parts(value: Value) -> list[tuple[tuple[Guard, ...], Value]]:
    """The pictures that a choice or a list stands for."""
    if isinstance(value, Choice):
        return value.without_constants()
    if type(value) in (Tuple, List):
        return [((), each) for each in contents_of(value)]
    return [((), each) for each in value.origin.args] if value.origin and value.op == ops.EITHER else []


def nearest(program: Program, *sites: Site) -> Site:
    """The first of these places that is in the checked file, else the first that it leads to."""
    own = (each for each in sites if each.module is program.module)
    return next(own, None) or next((each for each in sites if in_checked_file(program, each)), sites[0])


class _Tracer:
    def __init__(self, program: Program) -> None:
        self._known: dict[Value, list[Picture]] = {}
        self._with_palettes = {each.first for each in program.calls(Op(".putpalette"))}
        self._from_last_round = {
            old: Tuple(tuple(each for each in new.options() if each is not old))
            for loop in program.events(Loop)
            for old, new in loop.replaced
            if old.origin and old.op == ops.UNSTABLE and constant(old.origin.first, 0) is None
        }
        """For `previous = None` before a loop that sets it."""

    def of(self, value: Value, depth: int) -> list[Picture]:
        if value not in self._known:
            # This is also what a list that holds itself finds.
            self._known[value] = [Picture(value)]
            found = _distinct(self._trace(value, depth + 1)) if depth < _MAX_STEPS else []
            if value in self._with_palettes:
                found = [each._replace(form=Form.PALETTE) for each in found]
            if 0 < len(found) <= _MAX_HISTORIES:
                self._known[value] = found
        return self._known[value]

    def _trace(self, value: Value, depth: int) -> Iterator[Picture]:
        if parts := _parts(self._from_last_round.get(value, value)):
            for guards, part in parts:
                for each in self.of(part, depth):
                    if compatible(each.guards, guards):
                        yield each._replace(guards=each.guards + guards)
            return
        call, steps, read = value.origin, steps_of(value), picture_read(value)
        if call and call.op == ops.SETITEM:
            yield from self._written(call, depth)
            return
        start = read or picture_made(value)
        if call is None or not steps or (start.classes and not read):
            yield start
            return
        for picture in [read] if read else self.of(picture_given(steps), depth):
            if compatible(picture.guards, call.guards):
                for step in steps:
                    for effect in step.row.effects:
                        picture = effect(picture, step)
                yield picture

    def _written(self, call: Call, depth: int) -> Iterator[Picture]:
        """`batch[i] = image` is that image. `mask[mask == 255] = 0` is still the mask."""
        owner, index, value = call.args
        before = self.of(owner, depth)
        if index.op == ops.EQ and not self.of(value, depth)[0].read:
            yield from before
        elif isinstance(value, Const):
            is_cut = index.op in (*ORDERINGS, ops.NE) and value.value == 1
            yield from (each._replace(blended=None, is_binary=is_cut) for each in before)
        elif owner.op in _BLANK:
            yield from (
                each._replace(form=Form.ARRAY, element=before[0].element) for each in self.of(value, depth)
            )
        else:
            yield from (forget(each)._replace(form=each.form, element=each.element) for each in before)


def _distinct(pictures: Iterable[Picture]) -> list[Picture]:
    """Histories with the same facts are one, under the guards that they share."""
    guards: dict[Picture, tuple[Guard, ...]] = {}
    for each in pictures:
        facts = each._replace(guards=())
        guards[facts] = tuple(filter(each.guards.__contains__, guards.get(facts, each.guards)))
    return [facts._replace(guards=shared) for facts, shared in guards.items()]
