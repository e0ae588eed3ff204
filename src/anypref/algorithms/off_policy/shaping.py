"""Potential-based shaping (Ng et al., 1999), which keeps the best policy for every weighting.

Values that follow their targets quickly cancel a potential before it has steered anything. So at
first the potential also stands in for a share of the next state's value (Cheng et al., 2021).
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from anypref.algorithms.off_policy.guide import Drawn, Guide
from anypref.algorithms.off_policy.settings import OffPolicySettings
from anypref.components.policy_type import Tensors
from anypref.errors import AnyprefError
from anypref.spaces import Array
from anypref.spec import Outcome, Spec

RELIANCE = 0.3  # the share of the next value that is the potential's, at the start


class Shaping(Guide):
    def __init__(self, potential: Callable, spec: Spec, settings: OffPolicySettings) -> None:
        """`potential` gives a number for each objective, from one observation."""
        space, shape = spec.observations, (len(spec.objectives),)
        if space.image_fields:
            raise AnyprefError("A `potential` cannot read images. Remove it, or set shaping = 0.")
        self.potential = jax.vmap(lambda vector: jnp.asarray(potential(space.unflatten(vector))))
        given = jax.eval_shape(self.potential, np.zeros((1, space.size), np.float32)).shape[1:]
        if given != shape:
            raise AnyprefError(f"`potential` gives shape {given}, and the objectives need {shape}.")
        self.gamma, self.fade = settings.gamma, settings.shaping

    def revise(
        self, knowledge: Any, constants: Tensors, drawn: Drawn, strength: Array
    ) -> tuple[Any, Outcome]:
        before, _, (after, reward, terminated, truncated) = drawn.batch
        reliance, shaping = RELIANCE * jnp.sqrt(strength), jnp.minimum(1, 2 * strength)
        going = 1.0 - terminated[:, None]
        onward = jnp.where(going > 0, going * self.gamma * self.potential(after.vector), 0)
        reward += (reliance + (1 - reliance) * shaping) * onward
        reward -= shaping * self.potential(before.vector)
        return knowledge, Outcome(after, reward, 1 - going[:, 0] * (1 - reliance), truncated)
