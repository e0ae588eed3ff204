"""The predicted critique of `eapc`: a classifier that learns the teacher's examples."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from anypref.components.networks.network import Network
from anypref.components.networks.qnetwork import action_classifier
from anypref.components.optimiser import fresh_moments
from anypref.components.policy_type import Tensors
from anypref.components.replay import ring
from anypref.spaces import Array
from anypref.spec import Observation

HIDDEN, BATCH, RATE = (64,), 32, 3e-3
EXAMPLE_BYTES = 2**27  # past this, new examples replace the oldest


class Examples(NamedTuple):
    observation: Observation
    action: Array
    added: Array
    parameters: Tensors
    moments: Any  # Adam's


class Critique:
    def __init__(self, student: Network, budget: int) -> None:
        self.network = action_classifier(student, HIDDEN)
        self.capacity = min(budget, 2 * EXAMPLE_BYTES // ring.row_bytes(student.spec))
        self.optimiser = optax.scale_by_adam()

    def init(self, rng: np.random.Generator) -> Examples:
        observation, action, _ = ring.blank(self.network.spec, self.capacity)
        parameters = self.network.draw_parameters(rng)
        moments = fresh_moments(self.optimiser, parameters)
        return Examples(observation, action, np.int32(0), parameters, moments)

    def add(self, examples: Examples, observation: Observation, advice: Array) -> Examples:
        """Keep the rows that have advice."""
        taught = advice >= 0
        places = (examples.added + jnp.cumsum(taught) - 1) % self.capacity
        places = jnp.where(taught, places, self.capacity)
        observation, action = jax.tree.map(
            lambda column, new: column.at[places].set(new, mode="drop"),
            (examples.observation, examples.action),
            (observation, advice),
        )
        added = examples.added + taught.sum(dtype=jnp.int32)
        return examples._replace(observation=observation, action=action, added=added)

    def learn(self, examples: Examples, constants: Tensors, uniform: Array) -> Examples:
        count = jnp.minimum(examples.added, self.capacity)
        rows = (uniform[:BATCH] * count).astype(jnp.int32)
        observation = jax.tree.map(lambda column: column[rows], examples.observation)

        def loss(parameters: Tensors) -> Array:
            logits = self.network.logits(parameters | constants, observation, jnp)
            losses = optax.softmax_cross_entropy_with_integer_labels(logits, examples.action[rows])
            return losses.mean() * (count > 0)

        step, moments = self.optimiser.update(jax.grad(loss)(examples.parameters), examples.moments)
        parameters = jax.tree.map(lambda old, x: old - RATE * x, examples.parameters, step)
        return examples._replace(parameters=parameters, moments=moments)

    def approval(
        self, examples: Examples, constants: Tensors, observation: Observation, action: Array
    ) -> Array:
        """0 for the teacher's likeliest action, and down to −2 for another. 0 without examples.

        It is never positive, because a policy would learn to go round in circles for it.
        """
        logits = self.network.logits(examples.parameters | constants, observation, jnp)
        chances = jax.nn.softmax(logits)
        shortfall = chances.max(axis=1) - chances[jnp.arange(len(action)), action]
        return -2 * shortfall * (examples.added > 0)
