"""Adam without a learning rate, which learners apply from a schedule of their progress."""

from typing import Any

import jax
import numpy as np
import optax

from anypref.components.policy_type import Tensors
from anypref.components.trees import prefixed


def clipping(largest_norm: float) -> optax.GradientTransformation:
    """0 turns it off."""
    return optax.clip_by_global_norm(largest_norm) if largest_norm else optax.identity()


def adam(largest_norm: float) -> optax.GradientTransformation:
    return optax.chain(clipping(largest_norm), optax.scale_by_adam())


def fresh_moments(optimiser: optax.GradientTransformation, parameters: Tensors) -> Any:
    """The optimiser's state as NumPy zeros, which compiles nothing."""
    shapes = jax.eval_shape(optimiser.init, parameters)
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)


def named_moments(opt_state: Any) -> Tensors:
    """The state of `adam`, as a checkpoint names it."""
    count, mean, square = opt_state[1]
    return {"count": count} | prefixed("mu/", mean) | prefixed("nu/", square)
