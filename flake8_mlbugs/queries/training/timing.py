"""Stretches that a program times, and whether it waits for the GPU before it reads the clock."""

from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import second_operand, unwrapped
from flake8_mlbugs.core.values.kinds import Data, Value
from flake8_mlbugs.core.values.sites import Loop, Site
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import FORWARD, Forward
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.paths.absence import Effect, Never, inside
from flake8_mlbugs.queries.program import Program

_CLOCKS = (
    *(Op("time.time"), Op("time.time_ns"), Op("time.perf_counter"), Op("time.perf_counter_ns")),
    *(Op("time.monotonic"), Op("time.monotonic_ns"), Op("timeit.default_timer")),
    Op("datetime.datetime.now"),
)
_BLANKS = ("torch.zeros", "torch.ones")
_WAITS = (
    *(ops.ITEM, ops.NUMPY, ops.TOLIST, Op("torch.cuda.synchronize")),
    *(Op("torch.accelerator.synchronize"), Op(".synchronize"), ops.TO),
)


def timed_stretches(program: Program) -> Iterator[tuple[Call, Call]]:
    """The readings of a clock that are subtracted from each other: start, then end."""
    for difference in program.calls(ops.SUB) if program.calls(*_CLOCKS) else ():
        end, start = difference.first.origin, second_operand(difference).origin
        if start and end and start.op in _CLOCKS and end.op in _CLOCKS:
            yield start, end


def only_times_its_steps(program: Program, loop: Loop) -> bool:
    """A timed loop whose networks read nothing but zeros or ones, and so learn nothing in any case."""
    given = [each for forward in program.events(Forward, loop) for each in forward.at.inputs[1:]]
    made = (unwrapped(each, frozenset({ops.TO, ops.CAST})).origin for each in given)
    if not given or not all(each and each.name in _BLANKS for each in made):
        return False
    return any(start.born < loop.born < end.born for start, end in timed_stretches(program))


def never_waits(program: Program, work: Site, clock: Site) -> Never | None:
    """Unseen code in between may wait, as any copy to the host does."""

    def waits(_: Program, call: Call, __: Value) -> bool:
        return work.born < call.born < clock.born and (call.op != ops.TO or call.name == "cpu")

    def may_wait(_: Program, unseen: Unseen, subject: Value) -> bool:
        is_the_work = unseen.at.node is work.node or FORWARD in unseen.at.ambient
        return not is_the_work and waits(program, unseen.at, subject)

    waiting = Effect(_WAITS, waits, may_wait, needs_no_argument=True)
    return program.never(waiting, of=Data(), between=inside(clock.entry, clock))
