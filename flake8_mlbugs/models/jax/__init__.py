"""JAX, Flax, Equinox and optax."""
