from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from flake8_mlbugs.domain.events import DRIVEN, MetricUsed, Trained, Unseen
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import call_reset_state
from flake8_mlbugs.queries.paths import Loop, is_epoch_loop, repeats_a_pass
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import SourceModule, imports, name_of, receiver_text, spells
from flake8_mlbugs.queries.training import METRIC
from flake8_mlbugs.queries.values import Object, Value
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB209", Level.ERROR)
def metric_never_reset(program: Program) -> Iterator[Report]:
    """A Keras metric is never reset between the epochs of a custom loop.

    A metric adds up everything that it has seen. `fit` resets it for each epoch; a custom loop has to call
    `reset_state()` itself. Otherwise each epoch's figure is the average of all epochs so far, which lags
    behind the model and hides overfitting. Keras 3 has dropped the older spelling `reset_states()`,
    which is reported in a file that uses `keras.ops`.

    ## Example
    ```python
    import keras

    accuracy = keras.metrics.SparseCategoricalAccuracy()
    for epoch in range(10):
        for x, y in batches:
            accuracy.update_state(y, model(x))
        print(epoch, accuracy.result())
    ```

    ## Fix
    ```python
    import keras

    accuracy = keras.metrics.SparseCategoricalAccuracy()
    for epoch in range(10):
        accuracy.reset_state()
        for x, y in batches:
            accuracy.update_state(y, model(x))
        print(epoch, accuracy.result())
    ```

    ## When to ignore
    When you want the running average over the whole run.
    """
    uses = [each for each in program.events(MetricUsed) if DRIVEN not in each.at.ambient]
    yield from _dropped_spelling(program, uses)
    for read in uses:
        metric = read.metric
        if read.action != "read" or not isinstance(metric, Object) or metric.origin is None:
            continue
        for update in uses:
            epochs = _epoch_loop(update) if update.metric is metric and update.action == "update" else None
            if epochs and read.at.inside(epochs) and epochs not in metric.origin.loops:
                if not _may_be_reset(program, metric, epochs):
                    name = receiver_text(read.at, name_of(metric, "metric"))
                    yield Report(
                        read.at,
                        f"{name} is never reset in the epoch loop ({program.where(epochs.at)}), so this is "
                        f"the average of all epochs so far; call {name}.reset_state() once an epoch",
                        [(metric.origin, "made once"), (update.at, "updated here")],
                        cause=metric,
                    )
                break


def _dropped_spelling(program: Program, uses: list[MetricUsed]) -> Iterator[Report]:
    for use in uses:
        at, metric = use.at, use.metric
        func = getattr(at.node, "func", None)
        if getattr(func, "attr", None) != "reset_states" or not isinstance(metric, Object):
            continue
        if METRIC in metric.types and not metric.cls and _needs_keras_3(program, at.module):
            name = receiver_text(at, name_of(metric, "metric"))
            yield Report(
                at,
                f"{name} has no reset_states() in Keras 3, which this file needs for keras.ops, so the call "
                f"raises; call {name}.reset_state()",
                fix=call_reset_state(at),
            )


def _needs_keras_3(program: Program, module: SourceModule) -> bool:
    """Keras 2 has no `ops`. A file that looks at the version, or catches errors, may run on both."""
    either = ("__version__", "ImportError", "AttributeError", "hasattr")
    return program.uses("keras.ops") and not spells(module, *either) and not imports(module, "tf_keras")


def _epoch_loop(update: MetricUsed) -> Loop | None:
    """A loop that is named for epochs, or one in which a pass over the data is repeated."""
    loops = update.at.loops
    for inner, outer in pairwise(loops):
        if is_epoch_loop(outer, update.at) or repeats_a_pass(outer, inner):
            return outer
    return loops[0] if loops and is_epoch_loop(loops[0]) else None


def _may_be_reset(program: Program, metric: Value, epochs: Loop) -> bool:
    for each in program.events(MetricUsed):
        if each.action == "reset" and each.at.inside(epochs):
            if metric in each.metric.options() or METRIC not in each.metric.types:
                return True
    if any(each.at.inside(epochs) for each in program.events(Trained)):
        return True
    return any(each.at.inside(epochs) and each.reaches(metric) for each in program.events(Unseen))
