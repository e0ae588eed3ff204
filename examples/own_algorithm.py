"""Advantage learning (Bellemare et al., 2016) with a Huber loss, as an algorithm of your own.

anypref learn fruit-tree --algorithm examples/own_algorithm.py:OwnAlgorithm --set gap=0.3
"""

import jax.numpy as jnp
import optax
from pydantic import Field

from anypref.algorithms.q_learning import Anchored
from anypref.algorithms.q_learning.update import QUpdate


class OwnSettings(Anchored.settings):
    gap: float = Field(0.5, ge=0, lt=1)
    """How much of its shortfall from the best action is taken off an action's target."""
    huber: float = Field(0.1, gt=0)
    """The scaled error at which the loss turns from squared to absolute."""


class AdvantageUpdate(QUpdate):
    """Values are [batch, actions, objectives, anchors], and `weights` is [anchors, objectives]."""

    def targets(self, state, batch, weights):
        """Widen the gap between the best action and the others, so that noise swaps them less."""
        q = self.q_values(state.target | state.constants, batch.observation, weights)[0]
        utility = jnp.einsum("bamk,km->bak", q, weights)
        best = jnp.where(batch.observation.mask[:, :, None], utility, -jnp.inf).argmax(axis=1)
        shortfall = jnp.take_along_axis(q, best[:, None, None], axis=1)[:, 0]
        shortfall -= q[jnp.arange(len(q)), batch.action]
        return super().targets(state, batch, weights) - self.settings.gap * shortfall

    def row_loss(self, state, progress):
        delta = self.settings.huber
        return lambda error, weights: optax.huber_loss(error, delta=delta).sum(0).mean() / delta


class OwnAlgorithm(Anchored):
    summary = "Anchored Q-learning with advantage targets and a Huber loss"
    settings = OwnSettings

    def update(self, network, settings):
        return AdvantageUpdate(network, settings)

    def unused(self, facts):
        return [*super().unused(facts), "loss"]
