"""Random weights from uniform numbers. One draw for all of a step's needs compiles fastest."""

import jax
import jax.numpy as jnp

from anypref.spaces import Array


def uniform(key: Array, *shape: int) -> Array:
    """Strictly between 0 and 1."""
    return jax.random.uniform(key, shape, minval=1e-7)


def normal(draws: Array) -> Array:
    return 2**0.5 * jax.lax.erf_inv(2 * draws - 1)


def training_weights(draws: Array, corners: float = 0.0) -> Array:
    """Weights [..., M] from uniform draws [..., M + 1]: |N(0, I)|, normalised.

    A share `corners` of them is pushed towards a corner, which plain ones hardly reach.
    """
    weights = jax.lax.erf_inv(draws[..., 1:])
    if corners:
        weights = jnp.where(draws[..., :1] < corners, weights**4, weights)
    return weights / weights.sum(axis=-1, keepdims=True)
