"""What all learners share: their state, the gradient step, and the parts of a target.

Randomness arrives as arrays that the caller drew with `noise`, which keeps random number
generators out of the compiled program.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from anypref.components.networks.network import Network, nearest_anchor
from anypref.components.policy_type import Tensors
from anypref.config.schema import Settings
from anypref.learners.losses import homotopy_loss, homotopy_share
from anypref.learners.targets import envelope_value, own_value, value_bounds, widen
from anypref.spaces import Array
from anypref.spec import Observation, Outcome, Transition

TWIN = "twin."  # starts the names of parameters that only training uses


class LearnerState(NamedTuple):
    parameters: Tensors
    constants: Tensors  # set from outside between updates, without compiling again
    target: Tensors
    optimiser: Any
    updates: Array
    extremes: Array  # of the rewards in its batches, as `widen` keeps them
    deterministic: Array  # whether the data has shown that an action always has the same outcome
    error: Array  # [V]: the running mean of each output's absolute error

    @property
    def tensors(self) -> Tensors:
        """All that a policy needs."""
        return {n: x for n, x in self.parameters.items() if TWIN not in n} | self.constants


def hindsight_weights(network: Network, settings: Settings) -> int:
    usual = min(16, 2 * network.objectives + 2)
    if network.spec.actions.continuous:
        # Here a second weight costs as much as a second row, so only the envelope needs it.
        usual = 4 if settings.target.envelope else 1
    return 0 if network.has_heads else settings.update.weights or usual


def fresh_moments(optimiser: optax.GradientTransformation, parameters: Tensors) -> Any:
    """Adam's state as NumPy zeros, which compiles nothing."""
    shapes = jax.eval_shape(optimiser.init, parameters)
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)


class Learner(ABC):
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network = network
        self.settings = settings
        clip = settings.update.clip
        self.optimiser = optax.chain(
            optax.clip_by_global_norm(clip) if clip else optax.identity(), optax.scale_by_adam()
        )
        envelope = partial(envelope_value, margin=settings.target.margin)
        self.next_value = envelope if settings.target.envelope else own_value

    @abstractmethod
    def noise(self, rng: np.random.Generator, *updates: int) -> np.ndarray:
        """The random numbers of some updates: [*updates, ...]."""

    @abstractmethod
    def losses(
        self,
        parameters: Tensors,
        state: LearnerState,
        progress: Array,
        batch: Transition,
        noise: Array,
    ) -> tuple[Array, Array, Array]:
        """Each row's loss [B], and its absolute error in utility [B] and in each output [B, V]."""

    def draw_parameters(self, rng: np.random.Generator) -> Tensors:
        return self.network.draw_parameters(rng)

    def init(self, parameters: Tensors, constants: Tensors) -> LearnerState:
        return LearnerState(
            parameters,
            constants,
            target={name: np.array(tensor) for name, tensor in parameters.items()},
            optimiser=fresh_moments(self.optimiser, parameters),
            updates=np.int32(0),
            extremes=np.zeros((2, 2, self.network.objectives), np.float32),
            deterministic=np.False_,
            error=np.zeros(self.network.value_size, np.float32),
        )

    def aim(self, tensors: Tensors, weights: Array) -> Array:
        """Weights [B, M] as [B, 1, M], each moved to its anchor if there are any."""
        if self.network.has_heads:
            weights = tensors["anchors"][nearest_anchor(tensors["anchors"], weights)]
        return weights[:, None]

    def policy(self, tensors: Tensors, observation: Observation, weights: Array) -> Array:
        """The greedy actions [B, ...] for weights [B, M]."""
        aim = self.aim(tensors, weights)
        return self.network.actions(tensors, observation, aim, False, jnp)[:, 0]

    def update(
        self, state: LearnerState, batch: Transition, emphasis: Array, noise: Array, progress: Array
    ) -> tuple[LearnerState, Array]:
        """One gradient step, each row weighted by `emphasis`. Also gives each row's error [B]."""
        settings = self.settings
        state = state._replace(extremes=widen(state.extremes, batch.outcome, settings.gamma))

        def objective(parameters: Tensors) -> tuple[Array, tuple]:
            loss, *errors = self.losses(parameters, state, progress, batch, noise)
            return (emphasis * loss).mean(), tuple(errors)

        gradient, (by_row, by_output) = jax.grad(objective, has_aux=True)(state.parameters)
        step, optimiser = self.optimiser.update(gradient, state.optimiser)
        decay = 0.5 + 0.5 * jnp.cos(jnp.pi * progress) if settings.update.decay else 1.0
        rate = settings.update.rate * decay
        parameters = {
            name: old - rate * (settings.update.output_rate if "output" in name else 1) * step[name]
            for name, old in state.parameters.items()
        }
        updates = state.updates + 1
        state = state._replace(
            parameters=parameters,
            target=optax.periodic_update(parameters, state.target, updates, settings.target.every),
            optimiser=optimiser,
            updates=updates,
            error=0.99 * state.error + 0.01 * by_output.mean(axis=0),
        )
        return state, by_row

    def row_loss(self, state: LearnerState, progress: Array) -> Callable[[Array, Array], Array]:
        """The homotopy loss of one row's errors [V, K] under weights [K, V]."""
        settings = self.settings.loss
        trust = state.deterministic | (not settings.unbiased)
        return partial(
            homotopy_loss,
            share=homotopy_share(settings, progress),
            vector_absolute=trust & (settings.vector == "absolute"),
            scalar_absolute=trust & (settings.scalar == "absolute"),
        )

    def backup(self, state: LearnerState, outcome: Outcome, value: Array, weights: Array) -> Array:
        """Targets from next values [B, V, K]. Truncation keeps them, and termination drops them."""
        scales = state.constants["scales"]

        def as_outputs(returns: Array) -> Array:  # [..., M] in the user's units to [..., V, K or 1]
            scaled = jnp.where(scales > 0, returns / scales, 0)
            vector = self.network.architecture.vector
            return scaled[..., None] if vector else (scaled @ weights.T)[..., None, :]

        if self.settings.target.bounded:
            value = value.clip(*map(as_outputs, value_bounds(state.extremes, self.settings.gamma)))
        ending = outcome.terminated[:, None, None]  # a guide can make it a share
        onward = jnp.where(ending == 1, 0, (1 - ending) * self.settings.gamma * value)
        return as_outputs(outcome.reward) + onward
