from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import receiver_text
from flake8_mlbugs.queries.training import never_compiled, refits
from flake8_mlbugs.queries.values import constant
from flake8_mlbugs.rules.base import Report, rule

_HARM = {"tensorflow": "still updates the old weights", None: "does not train the unfrozen weights"}


@rule("MLB207", Level.ERROR)
def trainable_changed_without_compile(program: Program) -> Iterator[Report]:
    """`trainable` changes between two calls of `fit`, and the model is not compiled again.

    The first `fit` fixes the weights that the training step updates. Without a new `compile`, layers that
    were unfrozen stay as they are, and the fine-tuning stage trains only the head again. On the JAX
    backend the second `fit` raises. On the PyTorch backend unfreezing raises, and freezing works.

    ## Example
    ```python
    import keras

    base = keras.applications.ResNet50(include_top=False, pooling="avg")
    base.trainable = False
    model = keras.Sequential([base, keras.layers.Dense(1)])
    model.compile(optimizer="adam", loss="mse")
    model.fit(x, y)
    base.trainable = True
    model.fit(x, y)
    ```

    ## Fix
    ```python
    import keras

    base = keras.applications.ResNet50(include_top=False, pooling="avg")
    base.trainable = False
    model = keras.Sequential([base, keras.layers.Dense(1)])
    model.compile(optimizer="adam", loss="mse")
    model.fit(x, y)
    base.trainable = True
    model.compile(optimizer=keras.optimizers.Adam(1e-5), loss="mse")
    model.fit(x, y)
    ```

    ## When to ignore
    When the change is meant for another model that shares the layers. A GAN that freezes its discriminator
    for the combined model is not reported.
    """
    for refit in refits(program):
        change, _, first, second = refit
        if second.backend in ("torch", None) and constant(change.value) is not True:
            continue
        if never_compiled(program, refit):
            harm = _HARM.get(second.backend, "raises")
            yield Report(
                change.at,
                f"trainable changes after {receiver_text(second.at, 'the model')} was fitted "
                f"({program.where(first.at)}), so the next fit ({program.where(second.at)}) {harm}; compile "
                "again first",
                [(first.at, "fixes the trained weights"), (second.at, "does not follow the change")],
                cause=second,
            )
