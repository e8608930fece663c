from pathlib import Path

import jax
import numpy as np
import optax
from flax import linen, serialization
from flax.training.train_state import TrainState


def fit(inputs, outputs, steps=5000):
    net = linen.Sequential([linen.Dense(128), linen.tanh, linen.Dense(outputs.shape[1])])
    variables = net.init(jax.random.PRNGKey(1), inputs[:1])
    ts = TrainState.create(apply_fn=net.apply, params=variables, tx=optax.adamw(3e-4))

    def mse(weights, x, y):
        return ((net.apply(weights, x) - y) ** 2).mean()

    @jax.jit
    def update(ts, x, y):
        value, grads = jax.value_and_grad(mse)(ts.params, x, y)
        return ts.apply_gradients(grads=grads), value

    picker = np.random.default_rng(1)
    for i in range(steps):
        rows = picker.integers(len(inputs), size=256)
        ts, value = update(ts, inputs[rows], outputs[rows])
        if i % 250 == 0:
            print(f"{i:5d} mse={float(value):.5f}")
    return ts


if __name__ == "__main__":
    final = fit(np.load("airfoils.npy"), np.load("pressure.npy"))
    Path("surrogate.msgpack").write_bytes(serialization.to_bytes(final.params))
