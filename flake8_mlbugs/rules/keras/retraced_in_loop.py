from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Trace
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Loop, bound_of, inside
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.tracing import FEW_TRACES, callable_name, is_cached, loop_that_changes
from flake8_mlbugs.queries.training import BUILDING
from flake8_mlbugs.queries.values import (
    constant,
)
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB208", Level.WARNING)
def retraced_in_loop(program: Program) -> Iterator[Report]:
    """A `tf.function` is traced anew on each iteration of a loop.

    Each `tf.function(f)` has a cache of its own, so wrapping a function inside a loop records the graph
    again every time. So does a Python number that changes from call to call, such as the step, because it is
    baked into the graph. Tracing is far slower than running eagerly, and every graph stays in memory.

    ## Example
    ```python
    import tensorflow as tf

    for batch in batches:
        step = tf.function(train_step)
        step(batch)
    ```

    ## Fix
    ```python
    import tensorflow as tf

    step = tf.function(train_step)
    for batch in batches:
        step(batch)
    ```

    ## When to ignore
    When the loop is short and each graph then runs for long. A loop that also builds a new model needs a new
    function, and is not reported.
    """
    for trace in program.events(Trace):
        if trace.label != "tf.function" or trace.outer or not (loops := trace.at.loops):
            continue
        name, loop = callable_name(trace.function), loops[0]
        if loop in trace.made.loops:
            if is_cached(trace.made, loop) or _is_short(loop):
                continue
            if program.never(BUILDING, of=trace.function, between=inside(loop, trace.at)):
                yield Report(
                    trace.made,
                    f"tf.function wraps {name} anew on each iteration ({program.where(loop.at)}), so it is "
                    "traced every time; wrap it once, before the loop",
                    [(loop.at, "the loop"), (trace.at, "traced here")],
                    cause=trace.made,
                )
        elif trace.made.const("input_signature") is None:
            around = [each for each in loops if each not in trace.made.loops]
            for argument in trace.at.inputs:
                if (counts := loop_that_changes(program, argument, around)) and not _is_short(counts):
                    yield Report(
                        trace.at,
                        f"{name_of(argument, 'an argument')} is a Python number that each iteration changes "
                        f"({program.where(counts.at)}), so tf.function traces {name} again; pass a tensor",
                        [(counts.at, "the loop"), (trace.made, "the tf.function")],
                        cause=trace.at,
                    )


def _is_short(loop: Loop) -> bool:
    count = constant(bound_of(loop))
    return isinstance(count, int) and count < FEW_TRACES
