from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from flake8_mlbugs.domain.events import DRIVEN, FRAMEWORK, MetricUsed
from flake8_mlbugs.domain.roles import TORCH_METRIC
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import call_reset_state
from flake8_mlbugs.queries.paths import Loop, inside, is_epoch_loop, repeats_a_pass
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import called_name, imports, name_of, receiver_text, spells
from flake8_mlbugs.queries.training import METRIC, RESETTING
from flake8_mlbugs.queries.values import Object, Value, ancestors, contents_of
from flake8_mlbugs.rules.base import Extent, Report, rule


@rule("MLB209", Level.ERROR, default_up_to=Extent.ELSEWHERE)
def metric_never_reset(program: Program) -> Iterator[Report]:
    """A Keras or torchmetrics metric is never reset between epochs.

    A metric adds up everything that it has seen. `fit` resets it for each epoch; a custom loop has to call
    `reset_state()` itself. Otherwise each epoch's figure is the average of all epochs so far, which lags
    behind the model and hides overfitting. Keras 3 has dropped the older spelling `reset_states()`,
    which is reported in a file that uses `keras.ops`.

    In torchmetrics the call is `reset()`. Lightning makes it for a metric that is logged as an object,
    `self.log("f1", self.f1)`, but not for one whose `compute()` is logged. `MaxMetric`, `MinMetric` and
    `SumMetric` keep a record of the whole run, and are not reported.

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
    uses: dict[Value, list[MetricUsed]] = {}
    for use in program.events(MetricUsed):
        if DRIVEN not in use.at.ambient and isinstance(use.metric, Object):
            uses.setdefault(use.metric, []).append(use)
    for metric, own in uses.items():
        for use in own:
            name = receiver_text(use.at, name_of(metric, "metric"))
            if use.action == "read" and (report := _never_reset(program, use, own, name)):
                yield report
            elif called_name(use.at.node) == "reset_states" and _is_of_keras_3(program, use):
                yield Report(
                    use.at,
                    f"{name} has no reset_states() in Keras 3, which this file needs for keras.ops, so the "
                    f"call raises; call {name}.reset_state()",
                    fix=call_reset_state(use.at),
                )


def _never_reset(program: Program, read: MetricUsed, uses: list[MetricUsed], name: str) -> Report | None:
    made = read.metric.origin
    for update in uses:
        epochs = _epoch_loop(update) if update.action == "update" else None
        if made and epochs and read.at.inside(epochs) and not made.inside(epochs):
            if any(read.metric in ancestors(old, contents_of) for old, _ in epochs.replaced):
                return None
            if not program.never(RESETTING, of=read.metric, between=inside(epochs, update.at)):
                return None
            reset = "reset" if TORCH_METRIC in read.metric.types else "reset_state"
            loop = f"in the epoch loop ({program.where(epochs.at)})"
            return Report(
                read.at,
                f"{name} is never reset {'between epochs' if FRAMEWORK in epochs.at.ambient else loop}, so "
                f"this is the average of all epochs so far; call {name}.{reset}() once an epoch",
                [(made, "made once"), (update.at, "updated here")],
                cause=read.metric,
            )
    return None


def _is_of_keras_3(program: Program, use: MetricUsed) -> bool:
    """Keras 2 has no `ops`. A file that looks at the version, or catches errors, may run on both."""
    module, metric = use.at.module, use.metric
    if METRIC not in metric.types or (isinstance(metric, Object) and metric.cls):
        return False
    either = ("__version__", "ImportError", "AttributeError", "hasattr")
    return program.uses("keras.ops") and not spells(module, *either) and not imports(module, "tf_keras")


def _epoch_loop(update: MetricUsed) -> Loop | None:
    """A loop that is named for epochs, or one in which a pass over the data is repeated."""
    loops = update.at.loops
    for inner, outer in pairwise(loops):
        if is_epoch_loop(outer, update.at) or repeats_a_pass(outer, inner):
            return outer
    return loops[0] if loops and is_epoch_loop(loops[0]) else None
