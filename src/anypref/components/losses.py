"""The homotopy loss (Yang, 2018, section 3.3.3)."""

import jax.numpy as jnp
import optax

from anypref.components.targets import scalarise
from anypref.spaces import Array


def homotopy_loss(
    error: Array,
    weights: Array,
    share: Array,
    vector_absolute: Array,
    scalar_absolute: Array,
    vector_mean: bool = False,
    scalar_huber: bool = False,
) -> Array:
    """(1 − λ) ‖error‖ + λ |weights · error| for errors [V, K] and weights [K, V], mean over K.

    Each term is squared unless its flag says absolute. With one output they are the same error,
    and the scalar term alone applies.
    """
    utility = scalarise(error, weights)
    squared = optax.huber_loss(utility) if scalar_huber else utility**2
    scalar = jnp.where(scalar_absolute, jnp.abs(utility), squared).mean()
    if error.shape[0] == 1:
        return scalar
    vector = jnp.where(vector_absolute, jnp.abs(error), error**2).sum(axis=0).mean()
    return (1 - share) * vector / (len(error) if vector_mean else 1) + share * scalar
