from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import ModelFitted, RowsSplit
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.rules.advice._training import first_run, is_supervised
from flake8_mlbugs.rules.advice._vocabulary import mentions
from flake8_mlbugs.rules.base import Report, rule

HELD_OUT = r"\b(?:val|valid\w*|valloader|valset|test\w*|hold ?out|held|k ?folds?|folds?)\b"


@rule("MLB840", Level.OPT_IN)
def no_validation(program: Program) -> Iterator[Report]:
    """A script trains on all its rows, and holds none out.

    The training score keeps improving while a model memorises its rows, so nothing shows whether it works
    on new ones, or when to stop.

    ## Example
    ```python
    model = LogisticRegression().fit(X, y)
    print(model.score(X, y))
    ```

    ## Fix
    ```python
    model = LogisticRegression()
    print(cross_val_score(model, X, y))
    model.fit(X, y)
    ```

    ## When to ignore
    For the final fit of a model that was validated elsewhere.
    """
    run = first_run(program, "torch", "keras", "sklearn")
    if not run or program.events(RowsSplit) or any(each.validation for each in program.events(ModelFitted)):
        return
    if is_supervised(program) and not mentions(program, HELD_OUT + r"|\b(?:eval\w*|split|cv|oob|dev)\b"):
        yield Report(
            run.at,
            "no rows are held out from this training, so over-fitting cannot be seen; keep a validation "
            "split, or cross-validate",
        )
