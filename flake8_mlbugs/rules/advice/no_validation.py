from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import ModelFitted
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import anywhere
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import first_run, is_supervised, lacks, practices
from flake8_mlbugs.rules.base import Report, rule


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
    if not run or any(each.validation for each in program.events(ModelFitted)):
        return
    if is_supervised(program) and lacks(program, practices.VALIDATION, between=anywhere(run.source)):
        yield Report(
            run.at,
            "no rows are held out from this training, so over-fitting cannot be seen; keep a validation "
            "split, or cross-validate",
        )
