"""The gradient step of temporal-difference learning, and the parts of its target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from anypref.algorithms.off_policy.settings import OffPolicySettings
from anypref.components.losses import homotopy_loss
from anypref.components.networks.network import Network, nearest_anchor
from anypref.components.optimiser import adam, fresh_moments
from anypref.components.policy_type import Tensors
from anypref.components.targets import envelope_value, own_value, value_bounds, widen
from anypref.spaces import Array
from anypref.spec import Observation, Outcome, Transition

TWIN = "twin."  # starts the names of parameters that only training uses


class UpdateState(NamedTuple):
    parameters: Tensors
    constants: Tensors  # scales, anchors and input statistics, which calibration sets
    target: Tensors
    opt_state: Any
    updates: Array  # since the target network was copied
    reward_range: Array  # of the rewards in its batches, as `widen` keeps it
    deterministic: Array  # whether the data has shown that an action always has the same outcome
    error: Array  # [V]: the running mean of each output's absolute error

    @property
    def tensors(self) -> Tensors:
        """All that a policy needs."""
        return {n: x for n, x in self.parameters.items() if TWIN not in n} | self.constants


class TDUpdate(ABC):
    def __init__(self, network: Network, settings: OffPolicySettings) -> None:
        self.network, self.settings = network, settings
        update, loss = settings.update, settings.loss
        self.optimiser = adam(update.clip)
        # Both schedules are functions of progress, from 0 to 1.
        self.rate = optax.cosine_decay_schedule(update.rate, 1, alpha=0 if update.decay else 1)
        growth = optax.exponential_decay(1 / 999, 1, 1000)
        self.homotopy: Callable = optax.linear_schedule(0, loss.homotopy, 1)
        if loss.path == "exponential":
            self.homotopy = lambda progress: loss.homotopy * (growth(progress) - growth(0))
        envelope = partial(envelope_value, margin=settings.target.margin)
        self.next_value = envelope if settings.target.envelope else own_value

    @property
    def hindsight_weights(self) -> int:
        """How many weights each row of a batch is trained for. Heads have their anchors."""
        usual = min(16, 2 * self.network.objectives + 2)
        return 0 if self.network.has_heads else self.settings.update.weights or usual

    @abstractmethod
    def losses(
        self,
        parameters: Tensors,
        state: UpdateState,
        batch: Transition,
        key: Array,
        progress: Array,
    ) -> tuple[Array, Array, Array]:
        """Each row's loss [B], and its absolute error in utility [B] and in each output [B, V]."""

    def draw_parameters(self, rng: np.random.Generator) -> Tensors:
        gain, drawn = self.settings.network.output_gain, self.network.draw_parameters(rng)
        return {name: x * gain if name.startswith("output") else x for name, x in drawn.items()}

    def init(self, parameters: Tensors, constants: Tensors) -> UpdateState:
        return UpdateState(
            parameters,
            constants,
            target={name: np.array(tensor) for name, tensor in parameters.items()},
            opt_state=fresh_moments(self.optimiser, parameters),
            updates=np.int32(0),
            reward_range=np.zeros((2, 2, self.network.objectives), np.float32),
            deterministic=np.False_,
            error=np.zeros(self.network.value_size, np.float32),
        )

    def trained_weights(self, tensors: Tensors, weights: Array) -> Array:
        """Weights [B, M] as [B, 1, M], each moved to its anchor if there are any."""
        if self.network.has_heads:
            weights = tensors["anchors"][nearest_anchor(tensors["anchors"], weights)]
        return weights[:, None]

    def greedy(self, tensors: Tensors, observation: Observation, weights: Array) -> Array:
        """The best actions [B, ...] for weights [B, M]."""
        weights = self.trained_weights(tensors, weights)
        return self.network.actions(tensors, observation, weights, False, jnp)[:, 0]

    def step(
        self,
        state: UpdateState,
        batch: Transition,
        importance_weights: Array,
        key: Array,
        progress: Array,
    ) -> tuple[UpdateState, Array]:
        """One gradient step. It also gives each row's error [B], for priorities."""
        settings = self.settings
        state = state._replace(
            reward_range=widen(state.reward_range, batch.outcome, settings.gamma)
        )

        def objective(parameters: Tensors) -> tuple[Array, tuple]:
            loss, *errors = self.losses(parameters, state, batch, key, progress)
            return (importance_weights * loss).mean(), tuple(errors)

        gradient, (by_row, by_output) = jax.grad(objective, has_aux=True)(state.parameters)
        if limit := settings.update.clamp:
            gradient = {name: x.clip(-limit, limit) for name, x in gradient.items()}
        step, opt_state = self.optimiser.update(gradient, state.opt_state)
        rate = self.rate(progress)
        parameters = {
            name: old - rate * (settings.update.output_rate if "output" in name else 1) * step[name]
            for name, old in state.parameters.items()
        }
        updates = (state.updates + 1) % settings.target.every
        state = state._replace(
            parameters=parameters,
            target=optax.periodic_update(parameters, state.target, updates, settings.target.every),
            opt_state=opt_state,
            updates=updates,
            error=0.99 * state.error + 0.01 * by_output.mean(axis=0),
        )
        return state, by_row

    def row_loss(self, state: UpdateState, progress: Array) -> Callable[[Array, Array], Array]:
        """The loss of one row's errors [V, K] under weights [K, V]."""
        settings = self.settings.loss
        absolute = state.deterministic | (not settings.unbiased)
        return partial(
            homotopy_loss,
            share=self.homotopy(progress),
            vector_absolute=absolute & (settings.vector == "absolute"),
            scalar_absolute=absolute & (settings.scalar == "absolute"),
            vector_mean=settings.vector == "mean squared",
            scalar_huber=settings.scalar == "huber",
        )

    def backup(self, state: UpdateState, outcome: Outcome, value: Array, weights: Array) -> Array:
        """Targets from next values [B, V, K]. Truncation keeps them, and termination drops them."""
        scales, gamma = state.constants["scales"], self.settings.gamma

        def as_outputs(returns: Array) -> Array:  # [..., M] in the user's units to [..., V, K or 1]
            scaled = jnp.where(scales > 0, returns / scales, 0)
            vector = self.network.architecture.vector
            return scaled[..., None] if vector else (scaled @ weights.T)[..., None, :]

        if self.settings.target.bounded:
            value = value.clip(*map(as_outputs, value_bounds(state.reward_range, gamma)))
        terminated = outcome.terminated[:, None, None]  # shaping can make this a fraction
        onward = jnp.where(terminated == 1, 0, (1 - terminated) * gamma * value)
        return as_outputs(outcome.reward) + onward
