from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Augmented, Constructed, Trace
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Loop, bound_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import name_of
from flake8_mlbugs.queries.tracing import callable_name, is_cached
from flake8_mlbugs.queries.training import LAYER
from flake8_mlbugs.queries.values import (
    JOINS,
    Const,
    Value,
    ancestors_through,
    constant,
    exact_items,
    outermost_owner,
)
from flake8_mlbugs.rules.base import Report, rule

_ARITHMETIC = JOINS | {ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.POW, Op("builtins.float")}
_FEW = 3
"""Fewer traces than this cost little."""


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
        name = callable_name(trace.function)
        if loops[0] in trace.made.loops:
            if is_cached(trace.made, loops[0]):
                continue
            if not _is_short(loops[0]) and not _builds_a_model(program, trace, loops[0]):
                yield Report(
                    trace.made,
                    f"tf.function wraps {name} anew on each iteration ({program.where(loops[0].at)}), so it "
                    "is traced every time; wrap it once, before the loop",
                    [(loops[0].at, "the loop"), (trace.at, "traced here")],
                    cause=trace.made,
                )
        elif trace.made.const("input_signature") is None:
            for argument in trace.at.inputs:
                if loop := _counted_by(
                    program, argument, [each for each in loops if each not in trace.made.loops]
                ):
                    yield Report(
                        trace.at,
                        f"{name_of(argument, 'an argument')} is a Python number that each iteration changes "
                        f"({program.where(loop.at)}), so tf.function traces {name} again; pass a tensor",
                        [(loop.at, "the loop"), (trace.made, "the tf.function")],
                        cause=trace.at,
                    )


def _is_short(loop: Loop) -> bool:
    count = constant(bound_of(loop))
    return isinstance(count, int) and count < _FEW


def _builds_a_model(program: Program, trace: Trace, loop: Loop) -> bool:
    built = [each.at for each in program.events(Constructed) if LAYER in each.instance.types]
    built += program.calls(ops.NEW_VARIABLE)
    function = outermost_owner(trace.function)
    is_fresh = (
        function.origin is not None and function.op in (ops.CALL, ops.ELEMENT) and loop.spans(function.born)
    )
    return is_fresh or any(each.inside(loop) for each in built)


def _counted_by(program: Program, argument: Value, loops: list[Loop]) -> Loop | None:
    """The loop whose counter, or running total, a plain Python number is computed from."""

    found = None
    for leaf in ancestors_through(argument, _ARITHMETIC):
        made = leaf.origin
        if leaf.op in _ARITHMETIC or isinstance(leaf, Const):
            continue
        if made and made.op == ops.COUNTER:
            found = found or next((each for each in loops if each.spans(leaf.born)), None)
        elif made and made.op == ops.ELEMENT and _lists_numbers(made.first):
            found = found or next((each for each in loops if each.item is leaf), None)
        elif made and made.op == ops.UNSTABLE:
            found = found or _stepped_by(program, leaf, loops)
        elif leaf.types or (made and made.op != ops.ATTRIBUTE):
            return None
    return None if found and _is_short(found) else found


def _lists_numbers(iterable: Value) -> bool:
    items = exact_items(iterable) or ()
    numbers = len(items) > _FEW and all(isinstance(constant(each), (int, float)) for each in items)
    return numbers or iterable.op == ops.TOLIST


def _stepped_by(program: Program, number: Value, loops: list[Loop]) -> Loop | None:
    """`step += 1` or `rate *= 0.9`."""
    for each in program.events(Augmented):
        old, operand = each.at.args
        if number in (old, *old.options()) and isinstance(constant(operand), (int, float)):
            return next((loop for loop in loops if each.at.inside(loop)), None)
    return None
