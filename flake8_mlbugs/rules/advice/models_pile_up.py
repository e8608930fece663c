from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain.events import Compiled
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import inside
from flake8_mlbugs.queries.program import Program, in_checked_file
from flake8_mlbugs.queries.training import lacks, practices
from flake8_mlbugs.queries.values import Object
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB806", Level.OPT_IN)
def models_pile_up(program: Program) -> Iterator[Report]:
    """Keras models are built in a loop that never clears the session.

    Keras keeps global state for each model that it builds, so a search or a cross-validation takes more
    memory and time with every round.

    ## Example
    ```python
    import keras

    for units in range(16, 256, 16):
        model = keras.Sequential([keras.layers.Dense(units, activation="relu"), keras.layers.Dense(1)])
        model.compile("adam", "mse")
        model.fit(x, y)
    ```

    ## Fix
    ```python
    import keras

    for units in range(16, 256, 16):
        keras.backend.clear_session()
        model = keras.Sequential([keras.layers.Dense(units, activation="relu"), keras.layers.Dense(1)])
        model.compile("adam", "mse")
        model.fit(x, y)
    ```

    ## When to ignore
    When the loop is short, or all the models are kept for an ensemble.
    """
    for compiled in program.events(Compiled):
        loop = next((each for each in compiled.at.loops if each.spans(compiled.model.born)), None)
        if loop and isinstance(compiled.model, Object):
            at, each_round = (
                in_checked_file(program, compiled.model.origin or compiled.at),
                inside(loop, compiled.at),
            )
            if at and lacks(program, practices.SESSION_CLEARING, of=compiled.model, between=each_round):
                yield Report(
                    at,
                    f"a new Keras model is built on each round of the loop ({program.where(loop.at)}), and "
                    "the state of the old ones piles up; call keras.backend.clear_session() first",
                    [(loop.at, "the loop")],
                    cause=loop.at,
                )
