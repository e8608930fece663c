"""Tracing: a library runs a Python function once on stand-ins, and replays what it recorded."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING

from flake8_mlbugs.core.flow.events import Event, Note
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.kinds import Data, Value, outermost_owner
from flake8_mlbugs.core.values.sites import Site, tick

if TYPE_CHECKING:
    from flake8_mlbugs.core.run.interpreter import Interpreter

TRACE = "trace"
"""Ambient: the innermost Trace that is running. A callback into plain Python sets it to None."""


class Tracing(Enum):
    """What becomes of the Python code of a traced function."""

    RECORDED = "recorded"
    """It runs once and its library calls are replayed: `jit`, `scan`, `tf.function`, `Dataset.map`."""
    BATCHED = "batched"
    """It runs on each call, once for all the rows: `vmap`."""
    DIFFERENTIATED = "differentiated"
    """It runs on each call, and its values are concrete: `grad`."""


@dataclass(eq=False, repr=False)
class Trace(Event):
    """A function was run under a transformation. `at` is the call, and `made` where it was wrapped."""

    at: Call
    made: Call
    library: str
    """Either "jax" or "tensorflow", so that each family of rules sees its own."""
    label: str
    """As the user knows it: "jit", "tf.function"."""
    function: Value
    kind: Tracing = Tracing.RECORDED
    own: tuple[Value, ...] = ()
    """Objects that the function may change, because the library copies or tracks them."""
    static: tuple[Value, ...] = ()
    """Arguments that are baked into the recording."""
    records: Callable[[Call], bool] | None = None
    """Whether a library call gives a stand-in under this trace, whatever its arguments."""
    outer: Trace | None = None
    result: Value | None = None
    seeded: bool = False
    """Whether the function has given the host's global generator a fixed seed."""
    began: int = 0
    ended: int = 0

    def spans(self, born: int) -> bool:
        """Whether a value or site with this `born` was made while the function ran."""
        return self.began < born < self.ended

    def made_outside(self, value: Value) -> bool:
        """Whether a value outlives the trace: it was there before, or belongs to something that was."""
        value = outermost_owner(value)
        if value.origin:
            return self not in traces_at(value.origin)
        return 0 < value.born < self.began

    @property
    def is_compilation(self) -> bool:
        """Whether it is a `jit` or `pmap`, which caches its code by function and static arguments."""
        return self.label.endswith(("jit", "pmap"))


class Tracer(Data):
    """The stand-in that a traced function gets for the argument `source`."""

    def __init__(self, origin: Call, trace: Trace, source: Value, types: tuple[str, ...]) -> None:
        super().__init__(origin, types)
        self.trace = trace
        self.source = source


class Host(Enum):
    """What a call does that a trace cannot record."""

    RANDOM = "random"
    CLOCK = "clock"
    OUTPUT = "output"
    CONVERSION = "conversion"
    """It needs the numbers in its arguments, as `np.exp` and `float` do."""


@dataclass(eq=False, repr=False)
class HostCall(Note):
    """Python or NumPy did work of its own while a trace was running."""

    at: Call
    kind: Host
    label: str


@contextmanager
def tracing(vm: Interpreter, trace: Trace) -> Iterator[Trace]:
    """Emit the trace, and run a block under it. Make the inner call inside the block, with `vm.invoke`."""
    trace.outer = vm.context.ambient.get(TRACE)
    vm.emit(trace)
    trace.began = tick()
    with vm.ambient(**{TRACE: trace}):
        yield trace
    trace.ended = tick()


def traces_at(at: Site) -> list[Trace]:
    """The traces that are running at a site, innermost first."""
    traces = []
    trace = at.ambient.get(TRACE)
    while trace:
        traces.append(trace)
        trace = trace.outer
    return traces


def recording_at(at: Site, library: str) -> Trace | None:
    """The innermost of a library's traces that runs the site once and replays it."""
    return next(
        (each for each in traces_at(at) if each.kind is Tracing.RECORDED and each.library == library), None
    )
