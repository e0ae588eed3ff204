"""PPO's two kinds of scale: of the objectives, which gives weights their meaning, and of values."""

import jax.numpy as jnp
import numpy as np

from anypref.components.policy_type import Tensors
from anypref.spaces import Array

PACE = 0.1  # the share of the way to a new estimate that a scale goes in an update


def extreme_weights(objectives: int) -> np.ndarray:
    """[2 M, M]: those that all but ignore the other objectives, and those that give them a say."""
    others = np.array([0.01, 0.15])[:, None, None]
    weights = (np.eye(objectives) + others) / (1 + others * objectives)
    return weights.reshape(-1, objectives).astype(np.float32)


def objective_scales(values: Array, effect: Array, floors: Array) -> Array:
    """Each objective's range over the start values [2 M, M] under `extreme_weights`.

    An objective that is ignored can wander far, so the first half counts for less. A policy that
    doesn't heed its weights yet shows no range, and then `floors` [M] or the size of the
    advantages, `effect` [M], stands in.
    """
    ignored, heeded = jnp.ptp(values.reshape(2, -1, values.shape[-1]), axis=1)
    return jnp.maximum(
        jnp.maximum(heeded, 0.3 * ignored) * (effect > 0), jnp.maximum(3 * effect, floors)
    )


def follow(scales: Array, estimate: Array, at_once: Array) -> Array:
    return jnp.where(at_once | (scales == 0), estimate, scales + PACE * (estimate - scales))


def converted_output(parameters: Tensors, old: Array, new: Array) -> Tensors:
    """The critic's last layer, giving the same values in new scales (van Hasselt et al., 2016)."""
    names = ("output.critic.weight", "output.critic.bias")
    return {name: parameters[name] * (old / new) for name in names}
