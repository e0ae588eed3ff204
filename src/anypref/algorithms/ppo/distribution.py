"""The actor's outputs [B, ...] as a distribution over actions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from anypref.components.sampling import normal
from anypref.spaces import Array

LOG_DEVIATIONS = (-4.0, 0.0)  # unbounded, an entropy bonus would grow it without end


class Categorical(NamedTuple):
    log_probs: Array  # [B, A], far below the rest for an illegal action

    @classmethod
    def of(cls, output: Array, mask: Array) -> "Categorical":
        return cls(jax.nn.log_softmax(jnp.where(mask, output, -1e9)))

    def sample(self, uniform: Array) -> Array:
        """By the Gumbel trick, from uniform numbers [B, A]."""
        return (self.log_probs - jnp.log(-jnp.log(uniform))).argmax(axis=1)

    def log_prob(self, action: Array) -> Array:
        return jnp.where(
            jnp.arange(self.log_probs.shape[1]) == action[:, None], self.log_probs, 0
        ).sum(axis=1)

    def entropy(self) -> Array:
        return -(jnp.exp(self.log_probs) * self.log_probs).sum(axis=1)

    def excess(self) -> Array:
        return jnp.zeros(())


class Gaussian(NamedTuple):
    """Its draws can leave [−1, 1]. They are clipped on the way to the environment."""

    mean: Array  # [B, D]
    log_deviation: Array

    @classmethod
    def of(cls, output: Array, mask: Array) -> "Gaussian":
        (mean, raw), (low, high) = jnp.split(output, 2, axis=1), LOG_DEVIATIONS
        return cls(mean, low + (high - low) * jax.nn.sigmoid(raw + 1.5))

    def sample(self, uniform: Array) -> Array:
        return self.mean + jnp.exp(self.log_deviation) * normal(uniform)

    def log_prob(self, action: Array) -> Array:
        """Up to a constant, as is the entropy."""
        distance = (action - self.mean) * jnp.exp(-self.log_deviation)
        return -(0.5 * distance**2 + self.log_deviation).sum(axis=1)

    def entropy(self) -> Array:
        return self.log_deviation.mean(axis=1)

    def excess(self) -> Array:
        """A mean far outside the range gets no gradient to bring it back, so it is penalised."""
        return (jnp.maximum(jnp.abs(self.mean) - 1.2, 0) ** 2).sum(axis=1)
