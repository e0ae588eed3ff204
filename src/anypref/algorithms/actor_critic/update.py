"""A deterministic actor with twin vector critics and hindsight weights.

The twins and the noise on the next action follow TD3 (Fujimoto et al., 2018).
"""

import math

import jax
import jax.numpy as jnp

from anypref.algorithms.actor_critic.settings import DEPARTURE
from anypref.algorithms.off_policy.update import TDUpdate, UpdateState
from anypref.components.networks.actor_critic import ActorCritic
from anypref.components.policy_type import Tensors
from anypref.components.sampling import normal, training_weights, uniform
from anypref.components.targets import clipped_double_q
from anypref.spaces import Array
from anypref.spec import Transition

SATURATED = 2.5  # past this, a tanh passes too little gradient for the actor to come back


def imitating_loss(action: Array, logged: Array, slope: Array, departure: float) -> Array:
    """TD3+BC (Fujimoto and Gu, 2021): follow the utility's `slope` [..., D], but stay near the log.

    The paper balances the two by the size of the values, which grows with the horizon while the
    slope doesn't. Here the slope is scaled to the distance from the logged actions, so that the
    actor settles about `departure` of their deviations from their mean.
    """
    axes = tuple(range(action.ndim - 1))
    distance, steepness = (jnp.sqrt((x**2).mean(axes)) for x in (action - logged, slope))
    pull = departure / math.hypot(1, departure) * distance * slope / (steepness + 1e-12)
    return (0.5 * (action - logged) ** 2 - jax.lax.stop_gradient(pull) * action).sum(axis=-1)


class ActorCriticUpdate(TDUpdate):
    network: ActorCritic

    @property
    def hindsight_weights(self) -> int:
        """Here a second weight costs as much as a second row, so only the envelope needs it."""
        return self.settings.update.weights or (4 if self.settings.target.envelope else 1)

    def losses(
        self,
        parameters: Tensors,
        state: UpdateState,
        batch: Transition,
        key: Array,
        progress: Array,
    ) -> tuple[Array, Array, Array]:
        network, tensors = self.network, parameters | state.constants
        rows, size = batch.action.shape
        draws = uniform(key, self.hindsight_weights, rows, size + network.objectives + 1)
        jitter = self.settings.target.smoothing * normal(draws[..., :size]).clip(-2.5, 2.5)
        weights = training_weights(draws[..., size:], self.settings.exploration.corners)
        if network.has_heads:
            weights = jnp.broadcast_to(state.constants["anchors"], weights.shape)
        features = network.encoder(tensors, batch.observation, jnp)
        target = self.targets(state, batch, weights, jitter)
        taken = jnp.broadcast_to(batch.action, jitter.shape)
        twins = network.critics(tensors, features, weights, taken, jnp)
        errors = [q.transpose(1, 2, 0) - target for q in twins]
        row_loss = jax.vmap(self.row_loss(state, progress), (0, 1))
        critic_loss = sum(row_loss(error, weights) for error in errors)

        # The critics alone train the encoder, and the actor's loss leaves them as they are.
        features = jax.lax.stop_gradient(features)
        pre_tanh = network.actor(tensors, features, weights, jnp)

        def utility(action: Array) -> Array:
            value = network.critics(state.tensors, features, weights, action, jnp)[0]
            return (weights * value).sum(axis=-1)

        action, excess = jnp.tanh(pre_tanh), jnp.maximum(jnp.abs(pre_tanh) - SATURATED, 0)
        if "offline" in self.settings.model_fields_set:  # which only a run on a log has
            slope = jax.grad(lambda each: utility(each).sum())(jax.lax.stop_gradient(action))
            departure = getattr(self.settings.offline, "departure", DEPARTURE)
            actor_loss = imitating_loss(action, taken, slope, departure)
        else:
            actor_loss = -utility(action)
        actor_loss = (actor_loss + 0.01 * (excess**2).sum(axis=-1)).mean(axis=0)
        by_row = jnp.abs((errors[0] * weights.transpose(1, 2, 0)).sum(axis=1)).mean(axis=1)
        return critic_loss + actor_loss, by_row, jnp.abs(errors[0]).mean(axis=2)

    def targets(
        self, state: UpdateState, batch: Transition, weights: Array, jitter: Array
    ) -> Array:
        """[B, M, K]. The envelope's candidates are the actor's actions at each of the K weights."""
        network, after = self.network, batch.outcome.observation
        pre_tanh = network.actor(
            state.tensors, network.encoder(state.tensors, after, jnp), weights, jnp
        )
        action = jnp.clip(jnp.tanh(pre_tanh) + jitter, -1, 1)
        tensors = state.target | state.constants
        twins = network.critics(tensors, network.encoder(tensors, after, jnp), weights, action, jnp)
        q = clipped_double_q(twins[0], twins[1], weights).transpose(1, 2, 0)[:, None]
        value = jax.vmap(self.next_value, (0, 0, 1, 0))(q, q, weights, after.mask)
        return self.backup(state, batch.outcome, value, weights)
