from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.tracing import initial_parameters_in_steps
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB112", Level.ERROR)
def initial_parameters_applied(program: Program) -> Iterator[Report]:
    """A step is given the current parameters, and applies the initial ones from outside.

    What `model.init` returned never changes: training makes new parameters. A step that reads the outer
    variable in place of its own argument runs the untrained model. In evaluation the score stays at
    chance; in a loss, every gradient is zero.

    ## Example
    ```python
    import jax
    import optax
    from flax import linen as nn
    from flax.training.train_state import TrainState

    model = nn.Dense(10)
    params = model.init(jax.random.key(0), x)["params"]
    state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(1e-3))

    @jax.jit
    def predict(state, x):
        return state.apply_fn({"params": params}, x)

    predict(state, x)
    ```

    ## Fix
    ```python
    import jax
    import optax
    from flax import linen as nn
    from flax.training.train_state import TrainState

    model = nn.Dense(10)
    params = model.init(jax.random.key(0), x)["params"]
    state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(1e-3))

    @jax.jit
    def predict(state, x):
        return state.apply_fn({"params": state.params}, x)

    predict(state, x)
    ```

    ## When to ignore
    When the untrained model is the baseline. A step that applies both, as with a reference model, is not
    reported, nor are the parameters of another, frozen network.
    """
    for at, made, step, parameter in initial_parameters_in_steps(program):
        yield Report(
            at,
            f"this applies the initial parameters ({program.where(made)}), not those that "
            f"{step.function.name} gets in {parameter}, so training never shows in its result; take them "
            f"from {parameter}",
            [(made, "they are made here, and never change")],
        )
