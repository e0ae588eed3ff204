"""Learn which actions a log supports, as discrete batch-constrained Q-learning does
(Fujimoto et al., 2019): a classifier of the logged action.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from anypref.components.networks.qnetwork import QNetwork
from anypref.components.policy_type import Tensors
from anypref.spaces import Array
from anypref.spec import Observation

BATCH = 256
STAGE = 50  # updates in one compiled call, and between looks at the held-out rows

# Gives a batch [*shape] of observations and their logged actions.
Draw = Callable[[tuple[int, ...]], tuple[Observation, Array]]


class SupportLearner:
    def __init__(self, network: QNetwork, statistics: Tensors) -> None:
        self.network, self.statistics = network, statistics
        self.batch = 32 if network.spec.observations.image_fields else BATCH
        self._stage = jax.jit(self._train)
        self._score = jax.jit(self._loss)
        self._optimiser = optax.scale_by_adam()

    def fit(self, draw: Draw, stages: int, held_out: tuple | None = None) -> tuple[Tensors, int]:
        """The parameters, and the number of stages after which `held_out` was fitted best."""
        parameters = self.network.draw_parameters(np.random.default_rng(0))
        state, losses = (parameters, self._optimiser.init(parameters)), []
        for stage in range(stages):
            rate = 3e-3 * (1 - stage / stages)
            state = self._stage(state, draw((STAGE, self.batch)), rate)
            losses.append(float(self._score(state[0], held_out)) if held_out else -stage)
        return jax.tree.map(np.array, state[0]), int(np.argmin(losses)) + 1

    def _loss(self, parameters: Tensors, batch: tuple) -> Array:
        observation, action = batch
        logits = self.network.logits(parameters | self.statistics, observation, jnp)
        return optax.softmax_cross_entropy_with_integer_labels(logits, action).mean()

    def _train(self, state: Any, batches: tuple, rate: Array) -> Any:
        def update(state: Any, batch: tuple) -> tuple[Any, None]:
            parameters, moments = state
            step, moments = self._optimiser.update(jax.grad(self._loss)(parameters, batch), moments)
            return (jax.tree.map(lambda old, x: old - rate * x, parameters, step), moments), None

        return jax.lax.scan(update, state, batches)[0]
