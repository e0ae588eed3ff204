"""A deterministic actor with twin vector critics and hindsight weights.

The twins and the noise on the next action follow TD3 (Fujimoto et al., 2018).
"""

import jax
import jax.numpy as jnp
import numpy as np

from anypref.components.networks.actor_critic import ActorCritic
from anypref.components.policy_type import Tensors
from anypref.front.weights import training_weights
from anypref.learners.learner import Learner, LearnerState, hindsight_weights
from anypref.learners.targets import cautious
from anypref.spaces import Array
from anypref.spec import Transition

SATURATED = 2.5  # past this, a tanh passes too little gradient for the actor to come back


class ActorCriticLearner(Learner):
    network: ActorCritic

    def noise(self, rng: np.random.Generator, *updates: int) -> np.ndarray:
        """[*updates, K, B, M + D]: each row's hindsight weights, and its next action's noise."""
        count = max(1, hindsight_weights(self.network, self.settings))
        shape = (*updates, count, self.settings.update.batch)
        corners = self.settings.exploration.corners
        weights = training_weights(rng, (*shape, self.network.objectives), corners)
        normal = rng.standard_normal((*shape, len(self.network.spec.actions.low)), np.float32)
        jitter = self.settings.target.smoothing * normal.clip(-2.5, 2.5)
        return np.concatenate([weights, jitter], axis=-1, dtype=np.float32)

    def losses(
        self,
        parameters: Tensors,
        state: LearnerState,
        progress: Array,
        batch: Transition,
        noise: Array,
    ) -> tuple[Array, Array, Array]:
        network, tensors = self.network, parameters | state.constants
        weights, jitter = jnp.split(noise, [network.objectives], axis=-1)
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
        drive = network.actor(tensors, features, weights, jnp)
        value = network.critics(state.tensors, features, weights, jnp.tanh(drive), jnp)[0]
        excess = jnp.maximum(jnp.abs(drive) - SATURATED, 0)
        actor_loss = (0.01 * (excess**2).sum(axis=-1) - (weights * value).sum(axis=-1)).mean(axis=0)
        by_row = jnp.abs((errors[0] * weights.transpose(1, 2, 0)).sum(axis=1)).mean(axis=1)
        return critic_loss + actor_loss, by_row, jnp.abs(errors[0][:, :, 0])

    def targets(
        self, state: LearnerState, batch: Transition, weights: Array, jitter: Array
    ) -> Array:
        """[B, M, K]. The envelope's candidates are the actor's actions at each of the K weights."""
        network, after = self.network, batch.outcome.observation
        drive = network.actor(
            state.tensors, network.encoder(state.tensors, after, jnp), weights, jnp
        )
        action = jnp.clip(jnp.tanh(drive) + jitter, -1, 1)
        tensors = state.target | state.constants
        twins = network.critics(tensors, network.encoder(tensors, after, jnp), weights, action, jnp)
        q = cautious(twins[0], twins[1], weights).transpose(1, 2, 0)[:, None]
        value = jax.vmap(self.next_value, (0, 0, 1, 0))(q, q, weights, after.mask)
        return self.backup(state, batch.outcome, value, weights)
