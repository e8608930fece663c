"""The one query that proves absence. It stops at every loss of sight itself, and records the gap."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from flake8_mlbugs.core.flow.events import Event, Note, after, before
from flake8_mlbugs.core.flow.guards import Guard, compatible, is_consistent
from flake8_mlbugs.core.flow.unseen import Reason, Unseen
from flake8_mlbugs.core.values.effort import spend
from flake8_mlbugs.core.values.kinds import Value, outermost_owner
from flake8_mlbugs.core.values.ops import Op
from flake8_mlbugs.core.values.sites import Loop, Region, Site
from flake8_mlbugs.queries.gaps import cut_short_by
from flake8_mlbugs.queries.paths.conditions import (
    holds_now_and_then,
    is_on_the_first_round,
    may_hold_only_once,
)
from flake8_mlbugs.queries.paths.loop_kinds import is_counted

if TYPE_CHECKING:
    from flake8_mlbugs.queries.program import Program

_Note = TypeVar("_Note", bound=Note)
_LOOKS_AT_EACH = 4
"""An event of an interval is asked whether it ends it, does the effect, may hide it, and on which rounds."""


def can_reach(program: Program, unseen: Unseen, subject: Value) -> bool:
    return unseen.reaches(subject)


class Effect(NamedTuple):
    """Something that can be done to a value, such as clearing its gradients."""

    kinds: tuple[type[Note] | Op, ...]
    """The events, or the operations, that may do it. A path holds only events."""
    done_by: Callable[[Program, Any, Value], bool]
    """Whether an event or call of those kinds may do it to the value."""
    hidden_in: Callable[[Program, Unseen, Value], bool] = can_reach
    each_round: bool = False
    """It is needed on every iteration, so unseen code that runs only now and then cannot be what does it."""
    needs_no_argument: bool = False
    """It is done to the whole process, as seeding is, so an unseen call with only constants counts."""


class Interval(NamedTuple):
    """A stretch of the run that is seen from `anchor`. Branches that contradict the anchor are not in it."""

    anchor: Site
    region: Region | None
    start: Site | Event | None = None
    ends_at: Callable[[Event], bool] | None = None
    forward: bool = False
    wrap: bool = True
    with_caller: bool = True


def inside(region: Region, anchor: Site) -> Interval:
    """All of a loop, a call or an entry point. What a caller does before or after is not in it."""
    return Interval(anchor, region)


def anywhere(anchor: Site, *, with_caller: bool = True) -> Interval:
    """Every run of the file, and an unseen caller too if it can have the value and be in time."""
    return Interval(anchor, None, with_caller=with_caller)


def until(
    start: Site | Event, ends_at: Callable[[Event], bool], *, within: Region | None = None, wrap: bool = True
) -> Interval:
    """Every path from `start` to the next matching event. The options are those of `after`."""
    return Interval(start.at if isinstance(start, Event) else start, within, start, ends_at, True, wrap)


def since(
    at: Site, starts_at: Callable[[Event], bool], *, within: Region | None = None, wrap: bool = True
) -> Interval:
    """Every path to `at` from the last matching event. The options are those of `before`."""
    return Interval(at, within, at, starts_at, False, wrap)


def earlier_in(loop: Loop, at: Site) -> Interval:
    """Every path from the start of an iteration to `at`."""
    return since(at, lambda _: False, within=loop, wrap=False)


class Never(NamedTuple):
    """The proof that an effect is absent from an interval, all of which was in sight."""

    ends: Sequence[Event]
    """The events at which the interval's paths end."""
    passed: Sequence[Note]
    """The other events on its paths."""
    open: bool = False
    """Whether a path ends at the edge of the loop or of the module's body instead."""

    def first(self, kind: type[_Note], where: Callable[[_Note], bool] = bool) -> _Note | None:
        return next((each for each in self.passed if isinstance(each, kind) and where(each)), None)


def never(program: Program, effect: Effect, subject: Value, interval: Interval) -> Never | None:
    """None if the effect may happen, in sight or out of it. The second is a gap."""
    anchor, region = interval.anchor, interval.region
    if interval.ends_at:
        proof = _walk(program, effect, subject, interval)
    else:
        proof = _scan(program, effect, subject, anchor, region)
    # Where no run can be, every event is ruled out, which proves nothing.
    if proof is None or not is_consistent(anchor.guards):
        return None
    spend(_LOOKS_AT_EACH * len(proof.passed))
    unseen = [each for each in proof.passed if type(each) is Unseen]
    if turns := [each for each in unseen if _loses_the_order(each, anchor, proof)]:
        # With the order lost, anything else in the run may fall into the interval.
        whole = _scan(program, effect, subject, anchor, anchor.entry)
        if whole is None:
            program.hold_back(anchor, next((each for each in turns if each.reaches_all), None))
            return None
        unseen = [each for each in whole.passed if type(each) is Unseen and each.reason is not Reason.ORDER]
    if effect.needs_no_argument:
        unseen += program.shared(_given_only_constants)
    hiding = [
        each for each in unseen if effect.hidden_in(program, each, subject) or _gets_a_sibling(each, subject)
    ]
    if effect.each_round and isinstance(region, Loop):
        hiding = _on_every_round(hiding, anchor, region)
    caller = anchor.entry.caller if interval.with_caller else None
    if caller and not region and (proof.open or not interval.ends_at) and _outlives(subject, anchor, caller):
        hiding.append(caller)
    for each in hiding:
        program.hold_back(anchor, each)
    return None if hiding else proof


def _given_only_constants(program: Program) -> list[Unseen]:
    """They can reach no value, so they are no events."""
    events = set(program.events(Unseen))
    return [each.unseen for each in program.all_calls() if each.unseen and each.unseen not in events]


def _gets_a_sibling(unseen: Unseen, subject: Value) -> bool:
    """After `net, optimizer = build()` was cut short by a limit, nothing shows how the two are related."""
    maker = cut_short_by(subject)
    given = unseen.at.inputs[unseen.at.is_method :]
    return maker is not None and any(each is not subject and cut_short_by(each) is maker for each in given)


def _loses_the_order(unseen: Unseen, anchor: Site, proof: Never) -> bool:
    """A generator that only makes data does not, unless the interval starts or ends within it."""
    if unseen.reason is not Reason.ORDER:
        return False
    edges = [anchor, *(each.at for each in proof.ends)]
    return (
        unseen.reaches_all
        or not unseen.at.invocations
        or any(each.inside(unseen.at.invocations[0]) for each in edges)
    )


def _walk(program: Program, effect: Effect, subject: Value, interval: Interval) -> Never | None:
    ends_at, start = interval.ends_at, interval.start
    assert ends_at and start
    passed: dict[Event, None] = {}
    done: list[Event] = []

    def is_lasting(guard: Guard) -> bool:
        return guard.is_setting and all(guard.born < each.born for each in interval.anchor.loops)

    def is_past(at: Site) -> bool:
        """What only the first round does is of no use to an anchor that comes again and again."""
        loop = interval.region
        return (
            effect.each_round
            and isinstance(loop, Loop)
            and is_on_the_first_round(at, loop)
            and not is_counted(loop)
            and not any(
                each not in at.guards and may_hold_only_once(each, loop)
                for each in interval.anchor.guards_within(loop)
            )
        )

    def stops(event: Event) -> bool:
        if done or ends_at(event):
            return True
        if type(event) in effect.kinds and effect.done_by(program, event, subject):
            if not compatible(filter(is_lasting, event.at.guards), interval.anchor.guards):
                return False
            if is_past(event.at):
                return False
            done.append(event)
            return True
        passed[event] = None
        return False

    if interval.forward:
        reach = after(start, stops, within=interval.region, wrap=interval.wrap)
    else:
        reach = before(interval.anchor, stops, within=interval.region, wrap=interval.wrap)
    return None if done else Never(reach.events, list(passed), reach.open)


def _scan(
    program: Program, effect: Effect, subject: Value, anchor: Site, region: Region | None
) -> Never | None:
    def is_possible(at: Site) -> bool:
        if region and not at.inside(region):
            return False
        # What an iteration tests may come out otherwise on the next.
        since_when = at.loops[-1].born if at.loops else at.born
        return compatible((each for each in at.guards if each.born < since_when), anchor.guards)

    for kind in effect.kinds:
        if isinstance(kind, str):
            found: Iterable[tuple[object, Site]] = ((each, each) for each in program.calls_in(region, kind))
        else:
            found = ((each, each.at) for each in program.events(kind, region))
        if any(is_possible(at) and effect.done_by(program, each, subject) for each, at in found):
            return None
    return Never((), [each for each in program.events(Unseen, region) if is_possible(each.at)])


def _on_every_round(hiding: list[Unseen], anchor: Site, loop: Loop) -> list[Unseen]:
    """Less what runs only now and then, unless the anchor does too, or another branch makes up for it."""

    def occasions(at: Site) -> list[Guard]:
        return [each for each in at.guards_within(loop) if holds_now_and_then(each, loop)]

    if not hiding or occasions(anchor):
        return hiding
    return [
        each
        for each in hiding
        if not (own := occasions(each.at)) or any(not compatible(own, other.at.guards) for other in hiding)
    ]


def _outlives(subject: Value, anchor: Site, caller: Unseen) -> bool:
    """Whether the function's caller can have the value: it was there before, or is handed back."""
    first = anchor.invocations[-1] if anchor.invocations else None
    if first is None or any(outermost_owner(each).born < first.born for each in subject.options()):
        return True
    return caller.holdings.holds([*first.arguments.values(), *filter(None, [first.result])], subject)
