"""When to teach, from the student's own values for one state."""

import jax.numpy as jnp

from anypref.spaces import Array

MEMORY = 100  # turns in the recent average of predicted success


def important(utility: Array, mask: Array, threshold: float) -> Array:
    """Whether the best and worst legal actions [A] are far apart."""
    best, worst = jnp.where(mask, utility, -jnp.inf).max(), jnp.where(mask, utility, jnp.inf).min()
    return best - worst > threshold


def uncertain(utility: Array, mask: Array, threshold: float) -> Array:
    """Whether the best two are close."""
    legal = jnp.where(mask, utility, -jnp.inf)
    second = legal.at[legal.argmax()].set(-jnp.inf).max()
    return legal.max() - second < threshold


def failing(success: Array, average: Array, share: float) -> Array:
    """Whether predicted success is below a share of its average, of whichever sign that is."""
    return success < average - (1 - share) * jnp.abs(average)


def recent_average(average: Array, success: Array) -> Array:
    """Take in one tick's predictions [N]."""
    return average + (1 - (1 - 1 / MEMORY) ** len(success)) * (success.mean() - average)
