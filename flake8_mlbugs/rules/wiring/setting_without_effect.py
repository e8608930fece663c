from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import use
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB604", Level.WARNING)
def setting_without_effect(program: Program) -> Iterator[Report]:
    """A setting is accepted and ignored, because another that it needs is missing.

    The run is reported, compared and tuned as if the setting were in force.

    | Setting | Does nothing |
    |---|---|
    | LightGBM's `subsample` or `bagging_fraction` | unless `subsample_freq` or `bagging_freq` is above 0 |
    | warm-up steps in Transformers and Diffusers | on the schedule `"constant"`, or on a plateau schedule |
    | `dropout` of PyTorch's `LSTM`, `GRU` and `RNN` | with one layer |
    | `class_weight` of `XGBClassifier` | ever |

    ## Example
    ```python
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=500, subsample=0.8)
    ```

    ## Fix
    ```python
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=500, subsample=0.8, subsample_freq=1)
    ```

    ## When to ignore
    When the other setting is added where the check cannot see it. Parameters that come from a file or
    from unknown `**params` are not reported.
    """
    for at, setting, reason, repair in use.idle_settings(program):
        yield Report(at, f"{setting} has no effect: {reason}; {repair}")
