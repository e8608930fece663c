from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import ops
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.intent import speaks_of
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.training import never_seeded, trainings, without_random_state
from flake8_mlbugs.queries.values import Call
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB821", Level.OPT_IN)
def no_random_state(program: Program) -> Iterator[Report]:
    """A split or a random estimator has no `random_state`.

    Each run then holds out other rows or grows another model, so scores move with no change in the code. A
    model that is loaded later may be tested on rows that it was trained on.

    ## Example
    ```python
    X_train, X_test, y_train, y_test = train_test_split(X, y)
    RandomForestClassifier().fit(X_train, y_train)
    ```

    ## Fix
    ```python
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    RandomForestClassifier(random_state=0).fit(X_train, y_train)
    ```

    ## When to ignore
    When the spread over random splits is what you measure. A global `numpy.random.seed` counts as seeded.
    """
    if not program.shared(trainings):
        return
    for call in program.calls(ops.RANDOM_SPLIT):
        if (
            call["generator"] is None
            and not speaks_of(program, "seed")
            and never_seeded(program, call, "torch")
        ):
            yield _report(call, "random_split", "generator=torch.Generator().manual_seed(0)")
    for call in without_random_state(program):
        if never_seeded(program, call, "numpy"):
            yield _report(call, call.name.rpartition(".")[2], "random_state=0")


def _report(call: Call, label: str, argument: str) -> Report:
    return Report(call, f"{label} is not seeded, so its result changes from run to run; pass {argument}")
