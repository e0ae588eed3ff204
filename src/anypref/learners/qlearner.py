"""Multi-objective Q-learning. An algorithm is a network, a target and a loss, chosen once."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from anypref.components.networks.qnetwork import QNetwork
from anypref.components.policy_type import Tensors
from anypref.front.weights import sample_weights
from anypref.learners.learner import TWIN, Learner, LearnerState, hindsight_weights
from anypref.learners.targets import scalarise
from anypref.spaces import Array
from anypref.spec import Observation, Transition


class QLearner(Learner):
    network: QNetwork

    def noise(self, rng: np.random.Generator, *updates: int) -> np.ndarray:
        """Hindsight weights [*updates, groups, K, M]. Heads have their anchors instead."""
        groups = math.gcd(self.settings.update.groups, self.settings.update.batch)
        count = hindsight_weights(self.network, self.settings)
        shape = (*updates, groups, count, self.network.objectives)
        return sample_weights(rng, *shape).astype(np.float32)

    def draw_parameters(self, rng: np.random.Generator) -> Tensors:
        parameters = super().draw_parameters(rng)
        if self.settings.target.twin:
            parameters |= {TWIN + name: x for name, x in super().draw_parameters(rng).items()}
        return parameters

    def losses(
        self,
        parameters: Tensors,
        state: LearnerState,
        progress: Array,
        batch: Transition,
        noise: Array,
    ) -> tuple[Array, Array, Array]:
        losses = partial(self._losses, parameters, state, progress)
        if self.network.has_heads:
            return losses(batch, state.constants["anchors"])
        # A state that fills many rows of a batch then meets many more weights.
        shape = (len(noise), len(batch.action) // len(noise))
        groups = jax.tree.map(lambda x: x.reshape(*shape, *x.shape[1:]), batch)
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), jax.vmap(losses)(groups, noise))

    def _losses(
        self,
        parameters: Tensors,
        state: LearnerState,
        progress: Array,
        batch: Transition,
        weights: Array,
    ) -> tuple[Array, Array, Array]:
        # A scalar network's one output is the utility, so its weight is 1.
        mix = weights if self.network.architecture.vector else jnp.ones((len(weights), 1))
        target = self.targets(state, batch, weights, mix)
        errors = [
            q[jnp.arange(len(q)), batch.action] - target
            for q in self._values(parameters | state.constants, batch.observation, weights)
        ]
        row_loss = jax.vmap(self.row_loss(state, progress), (0, None))
        loss, error = sum(row_loss(error, mix) for error in errors), errors[0]
        return loss, jnp.abs(scalarise(error, mix)).mean(axis=1), jnp.abs(error[:, :, 0])

    def targets(self, state: LearnerState, batch: Transition, weights: Array, mix: Array) -> Array:
        """[B, V, K]."""
        after = batch.outcome.observation
        judges = self._values(state.target | state.constants, after, weights)
        chooser = judges[0]
        if self.settings.target.double:
            chooser = self.network(state.tensors, after, weights[None], jnp)
        next_value = jax.vmap(self.next_value, (0, 0, None, 0))
        value, *others = (next_value(chooser, judge, mix, after.mask) for judge in judges)
        for other in others:
            value = jnp.where(scalarise(other - value, mix)[:, None] < 0, other, value)
        return self.backup(state, batch.outcome, value, weights)

    def _values(self, tensors: Tensors, observation: Observation, weights: Array) -> list[Array]:
        """[B, A, V, K] from the network, and then from its twin if it has one."""
        twin = {name.removeprefix(TWIN): x for name, x in tensors.items() if TWIN in name}
        networks = [tensors, tensors | twin] if twin else [tensors]
        return [self.network(each, observation, weights[None], jnp) for each in networks]
