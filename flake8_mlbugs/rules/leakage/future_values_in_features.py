from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.rows import Touch, Tracer, pairs
from flake8_mlbugs.queries.values import Call, Value, ancestors, constant
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB081", Level.WARNING, yields_to=["MLB056"])
def future_values_in_features(program: Program) -> Iterator[Report]:
    """A feature holds values of later rows: `shift(-k)`, or a centred window.

    The model learns from information that will not exist when it has to predict, so the backtest is better
    than anything that can follow. Building the target this way is not reported.

    ## Example
    ```python
    import pandas as pd
    from sklearn.linear_model import Ridge

    days = pd.read_csv("demand.csv")
    days["smooth"] = days["demand"].rolling(7, center=True).mean()
    days["tomorrow"] = days["demand"].shift(-1)
    model = Ridge().fit(days[["smooth"]], days["tomorrow"])
    ```

    ## Fix
    ```python
    import pandas as pd
    from sklearn.linear_model import Ridge

    days = pd.read_csv("demand.csv")
    days["smooth"] = days["demand"].rolling(7).mean()
    days["tomorrow"] = days["demand"].shift(-1)
    model = Ridge().fit(days[["smooth"]], days["tomorrow"])
    ```

    ## When to ignore
    When the later values are known in advance, such as holidays, or the file lists the newest rows first.
    """
    if not program.calls(Op(".shift"), Op(".rolling"), Op(".diff"), Op(".pct_change")):
        return
    trace = program.shared(Tracer).trace
    for at, features, target in program.shared(pairs):
        given, wanted = trace(features), trace(target)
        if (
            at.op == ops.TRAIN_TEST_SPLIT
            and given.columns
            and wanted.columns
            and given.columns.holds(wanted.columns)
        ):
            # The whole table is split, and the features are picked later.
            continue
        for mark in given.touched(Touch.FUTURE):
            if (
                mark.sure
                and not _runs_backwards(mark.at)
                and not _is_shifted_back(program, mark.at, features)
            ):
                yield Report(
                    mark.at,
                    f"{mark.label} puts values of later rows into the features ({program.where(at)}), and "
                    "those are not known when a prediction is made; look backwards only",
                    [(at, "they are used as features here")],
                    cause=mark.at,
                )


def _runs_backwards(step: Call) -> bool:
    """Whether a shift may work on rows that were put newest first. A centred window looks both ways."""
    if step.op == Op(".rolling"):
        return False
    is_reversed = False
    call = step.first.origin
    while call and call.args:
        if call.op in (Op(".sort_values"), Op(".sort_index")):
            return is_reversed or call.const("ascending", True) is not True
        bounds = call.args[-1].origin if call.op == ops.GETITEM else None
        is_reversed ^= bool(bounds and bounds.op == ops.SLICE and constant(bounds.args[2]) == -1)
        call = call.args[0].origin
    return is_reversed


def _is_shifted_back(program: Program, step: Call, features: Value) -> bool:
    """Whether the result is at once delayed by as many rows as it looks ahead."""
    reach = step.const("window" if step.op == Op(".rolling") else "periods")
    ahead = (reach // 2 if step.op == Op(".rolling") else -reach) if isinstance(reach, int) else 1
    for shift in program.calls(Op(".shift")):
        source, delay = shift.first.origin, shift.const("periods", 1)
        if (
            source
            and step in (source, source.first.origin)
            and any(each.origin is shift for each in ancestors(features))
        ):
            return not isinstance(delay, int) or delay >= ahead
    return False
