"""Multi-objective Q-learning's target and loss."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from anypref.algorithms.off_policy.update import TWIN, TDUpdate, UpdateState
from anypref.components.networks.qnetwork import QNetwork
from anypref.components.policy_type import Tensors
from anypref.components.sampling import training_weights, uniform
from anypref.components.targets import scalarise
from anypref.components.trees import merge_axes, prefixed, under
from anypref.spaces import Array
from anypref.spec import Observation, Transition


class QUpdate(TDUpdate):
    """Override `targets` or `row_loss` for a variant. `weights` are scaled, [K, M]."""

    network: QNetwork

    def draw_parameters(self, rng: np.random.Generator) -> Tensors:
        parameters = super().draw_parameters(rng)
        if self.settings.target.twin:
            parameters |= prefixed(TWIN, super().draw_parameters(rng))
        return parameters

    def losses(
        self,
        parameters: Tensors,
        state: UpdateState,
        batch: Transition,
        key: Array,
        progress: Array,
    ) -> tuple[Array, Array, Array]:
        losses = partial(self._losses, parameters, state, progress)
        if self.network.has_heads:
            return losses(batch, state.constants["anchors"])
        # Each group of rows has its own weights, so a state that fills many rows meets many more.
        count = math.gcd(self.settings.update.groups, len(batch.action))
        draws = uniform(key, count, self.hindsight_weights, self.network.objectives + 1)
        groups = jax.tree.map(lambda x: x.reshape(count, len(x) // count, *x.shape[1:]), batch)
        return merge_axes(jax.vmap(losses)(groups, training_weights(draws)))

    def _losses(
        self,
        parameters: Tensors,
        state: UpdateState,
        progress: Array,
        batch: Transition,
        weights: Array,
    ) -> tuple[Array, Array, Array]:
        mix, target = self.output_weights(weights), self.targets(state, batch, weights)
        errors = [
            q[jnp.arange(len(q)), batch.action] - target
            for q in self.q_values(parameters | state.constants, batch.observation, weights)
        ]
        row_loss = jax.vmap(self.row_loss(state, progress), (0, None))
        loss, error = sum(row_loss(error, mix) for error in errors), errors[0]
        return loss, jnp.abs(scalarise(error, mix)).mean(axis=1), jnp.abs(error).mean(axis=2)

    def output_weights(self, weights: Array) -> Array:
        """[K, V]. A scalar network's one output is the utility, so its weight is 1."""
        return weights if self.network.architecture.vector else jnp.ones((len(weights), 1))

    def targets(self, state: UpdateState, batch: Transition, weights: Array) -> Array:
        """What the taken actions' values should be: [B, V, K]."""
        after, mix = batch.outcome.observation, self.output_weights(weights)
        q_targets = self.q_values(state.target | state.constants, after, weights)
        q_online = q_targets[0]
        if self.settings.target.double:
            q_online = self.network(state.tensors, after, weights[None], jnp)
        next_value = jax.vmap(self.next_value, (0, 0, None, 0))
        if self.network.architecture.chebyshev:
            best = self.network.best(state.constants, after, q_online, mix[None], jnp)[
                :, None, None
            ]
            value, *others = (jnp.take_along_axis(q, best, axis=1)[:, 0] for q in q_targets)
        else:
            value, *others = (next_value(q_online, q, mix, after.mask) for q in q_targets)
        for other in others:
            value = jnp.where(scalarise(other - value, mix)[:, None] < 0, other, value)
        return self.backup(state, batch.outcome, value, weights)

    def q_values(self, tensors: Tensors, observation: Observation, weights: Array) -> list[Array]:
        """[B, A, V, K] from the network, and then from its twin if it has one."""
        networks = [tensors, tensors | twin] if (twin := under(TWIN, tensors)) else [tensors]
        return [self.network(each, observation, weights[None], jnp) for each in networks]
