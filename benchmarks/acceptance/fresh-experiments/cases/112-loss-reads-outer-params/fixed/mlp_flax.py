import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training import train_state


class MLP(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(10)(nn.relu(nn.Dense(256)(x)))


model = MLP()
params = model.init(jax.random.key(0), jnp.ones((1, 784)))["params"]
state = train_state.TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(1e-3))


@jax.jit
def train_step(state, x, y):
    def loss_fn(p):
        logits = state.apply_fn({"params": p}, x)
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

    return state.apply_gradients(grads=jax.grad(loss_fn)(state.params))


@jax.jit
def eval_step(state, x, y):
    logits = state.apply_fn({"params": state.params}, x)
    return jnp.mean(logits.argmax(-1) == y)


d = dict(np.load("mnist_flat.npz"))
rng = np.random.default_rng(0)
for epoch in range(10):
    for idx in np.array_split(rng.permutation(len(d["x_train"])), 500):
        state = train_step(state, d["x_train"][idx], d["y_train"][idx])
    print(epoch, float(eval_step(state, d["x_val"], d["y_val"])))
