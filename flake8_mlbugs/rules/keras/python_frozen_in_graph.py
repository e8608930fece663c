from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.events import Augmented, Host, LayerCalled, Trace, recording_at
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import hints
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import called_name, callee_text
from flake8_mlbugs.queries.tracing import (
    Effect,
    callable_name,
    host_calls,
    is_conditional_in,
    is_graph_tensor,
    is_set_up,
    outer_effects,
)
from flake8_mlbugs.queries.training import NORMALISES, WEIGHTED
from flake8_mlbugs.queries.values import Const, Value
from flake8_mlbugs.rules.base import Report, rule

_LIBRARY = "tensorflow"
_INSTEAD = {Host.RANDOM: "tf.random", Host.CLOCK: "tf.timestamp", Host.OUTPUT: "tf.print"}


@rule("MLB205", Level.ERROR)
def python_frozen_in_graph(program: Program) -> Iterator[Report]:
    """Python that must run on every call is inside `tf.function` or `Dataset.map`, which run it once.

    TensorFlow runs the function once to record a graph, and from then on runs only the graph. A number from
    `np.random` or the clock becomes a constant, so every image gets the same "random" augmentation. A list
    or counter outside the function changes once. A new variable or layer raises on the second trace, and
    `.numpy()` on the first. Keras traces a model's `call` and `train_step` in the same way.

    ## Example
    ```python
    import numpy as np
    import tensorflow as tf

    images = tf.data.Dataset.from_tensor_slices(pixels)
    images = images.map(lambda image: image * np.random.uniform(0.6, 1.4))
    ```

    ## Fix
    ```python
    import tensorflow as tf

    images = tf.data.Dataset.from_tensor_slices(pixels)
    images = images.map(lambda image: image * tf.random.uniform((), 0.6, 1.4))
    ```

    ## When to ignore
    When one fixed draw is what you want; make it outside the function to say so. A variable that is created
    once under an `if`, NumPy on shapes, and code inside `tf.py_function` are not reported.
    """
    if not any(each.library == _LIBRARY for each in program.events(Trace)):
        return
    for call, trace in host_calls(program, _LIBRARY, *_INSTEAD):
        if call.kind is Host.OUTPUT and not _prints_a_tensor(call.at.inputs, trace):
            continue
        harm = "shows a placeholder" if call.kind is Host.OUTPUT else "gives the same value on every call"
        if call.kind is not Host.RANDOM or not is_set_up(call.at, trace):
            yield _report(call.at, trace, f"{call.label} runs", f"it {harm}; use {_INSTEAD[call.kind]}")
    for effect in outer_effects(program, _LIBRARY):
        if _accumulates(program, effect) and not is_set_up(effect.at, effect.trace):
            advice = "later calls leave it as it is; return the value, or keep it in a tf.Variable"
            yield _report(effect.at, effect.trace, f"{effect.target} changes", advice)
    yield from _new_variables(program)
    yield from _conversions(program)


def _conversions(program: Program) -> Iterator[Report]:
    reads = [(each, ".numpy()") for each in program.calls(ops.NUMPY)]
    reads += [
        (each.at, each.label)
        for each, _ in host_calls(program, _LIBRARY, Host.CONVERSION)
        if each.at.name.startswith("numpy.")
    ]
    for read, label in reads:
        trace = recording_at(read, _LIBRARY)
        if trace and trace.label != "Keras" and is_graph_tensor(read.first, trace):
            if not is_conditional_in(read, trace):
                yield Report(
                    read,
                    f"a tensor inside {trace.label} is a placeholder, so {label} raises; use TensorFlow "
                    "operations, or tf.py_function",
                    [(trace.made, "traced from here")],
                    cause=read.node,
                )


def _report(at: Site, trace: Trace, what: str, harm: str) -> Report:
    name = callable_name(trace.function, "the model" if trace.label == "Keras" else "the function")
    message = f"{what} only once, when {trace.label} traces {name}, so {harm}"
    return Report(at, message, [(trace.made, "traced from here")], cause=at)


def _new_variables(program: Program) -> Iterator[Report]:
    made: list[Site] = [*program.calls(ops.NEW_VARIABLE)]
    made += [
        each.layer.origin
        for called in program.events(LayerCalled)
        for each in (called, *called.inner)
        if each.layer.origin and not {WEIGHTED, NORMALISES}.isdisjoint(each.layer.types)
    ]
    for at in made:
        trace = recording_at(at, _LIBRARY)
        if trace and not is_set_up(at, trace) and not is_conditional_in(at, trace):
            if trace.label != "Keras" or trace.made is not trace.at:
                yield Report(
                    at,
                    f"{callee_text(at, 'this call')} makes new variables whenever "
                    f"{trace.label} traces it, which raises; create them once, outside",
                    [(trace.made, "traced from here")],
                    cause=at,
                )


def _prints_a_tensor(arguments: list[Value], trace: Trace) -> bool:
    """A message about tracing is meant to show once."""
    parts = [
        part
        for each in arguments
        for part in (each.origin.args if each.origin and each.op == ops.FORMAT else [each])
    ]
    text = " ".join(str(each.value) for each in parts if isinstance(each, Const)).lower()
    shown = any(is_graph_tensor(each, trace) and hints.named(each, hints.LOSS) for each in parts)
    return shown and "trac" not in text and trace.label == "tf.function"


def _accumulates(program: Program, effect: Effect) -> bool:
    """A history or a counter. A plain assignment may only hand a tensor on within the graph."""
    if called_name(effect.at.node):
        return effect.trace.label != "Keras"
    made = effect.value.origin
    if made and made.op in (ops.ADD, ops.SUB, ops.MUL) and made.first.op == ops.UNSTABLE:
        return True
    return any(
        each.result is effect.value and isinstance(each.at.first, Const) for each in program.events(Augmented)
    )
