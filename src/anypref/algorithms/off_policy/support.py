"""Learn which actions a log supports, as discrete batch-constrained Q-learning does
(Fujimoto et al., 2019): a classifier of the logged action.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from anypref.algorithms.dataset import Dataset, Sampler
from anypref.algorithms.neighbourhoods import coordinates, with_ramps
from anypref.components.networks.qnetwork import QNetwork
from anypref.components.policy_type import Tensors
from anypref.components.trees import take
from anypref.envs.precision import jit
from anypref.logs.logged import Logged, join
from anypref.spaces import Array
from anypref.spec import Observation

ENOUGH = 5  # tries of an action, in a stochastic task, that count as full support
SHORT, LOOSEST = 2000, 0.05  # rows past which the threshold falls, and its least share
MOST_ROWS, RAMPS, ROWS_A_RAMP = 100_000, 224, 40  # for judging how common an observation is
SHARPNESS = 4  # a ratio of leverages understates that of densities, as the features are smooth
BATCH = 256
STAGE = 50  # updates in one compiled call, and between looks at the held-out rows

# Gives a batch [*shape] of observations and their logged actions.
Draw = Callable[[tuple[int, ...]], tuple[Observation, Array]]


def threshold(support: float, log: Dataset) -> float | None:
    """Where observations don't repeat, a longer log shows enough of a rarer action."""
    return support * (1 if log.repetitive else float(np.clip(SHORT / log.size, LOOSEST, 1))) or None


def learn_support(network: QNetwork, statistics: Tensors, log: Dataset, updates: int) -> Tensors:
    """The tensors of the support network inside `network`."""
    if network.support is None:
        return {}
    learner = SupportLearner(network.support, statistics)
    rng = np.random.default_rng(1)
    labelled = (log.logged.transitions.observation, log.logged.transitions.action)
    # An action that was tried often enough is supported, however rarely it was chosen.
    mass = np.minimum(log.tries, 1 if log.verdict == "deterministic" else ENOUGH) / log.tries
    if not log.repetitive:
        # This alone never takes an action below the threshold.
        most = (network.architecture.support or 1) ** -0.5
        mass = mass * familiarity(log.logged, most)

    def drawing(mass: np.ndarray) -> Any:
        sampler = Sampler(mass)
        return lambda shape: take(labelled, sampler(rng.random(shape)))

    stages = max(1, updates // STAGE)
    if not log.repetitive and log.size >= 100:
        # With one action for each observation, memorising would allow that action alone.
        held = rng.random(log.size) < 0.1
        held_out = drawing(mass * held)((min(log.block, 4096),))
        stages = learner.fit(drawing(mass * ~held), stages, held_out)[1]
    parameters = learner.fit(drawing(mass), stages)[0]
    return {f"support.{name}": tensor for name, tensor in parameters.items()}


def familiarity(log: Logged, most: float) -> np.ndarray:
    """For each row [N], how much more common its next observation is than its own, within a factor
    of `most`. It is 0 for the rows beyond MOST_ROWS, which are left out at random.

    Steps that are each likely can add up to a state that the log never saw: random play seldom
    puts a job off twenty times running. An observation's leverage, in a regression on the logged
    ones, is about one over the number of rows that are like it.
    """
    ratio = np.zeros(len(log.transitions.action))
    rows = np.random.default_rng(0).permutation(len(ratio))[:MOST_ROWS]
    observation, _, outcome = take(log.transitions, rows)
    points = coordinates(log.spec, join([observation, outcome.observation]))
    features = with_ramps(points, min(RAMPS, len(rows) // ROWS_A_RAMP))
    own = features[: len(rows)].astype(float)
    lower = np.linalg.cholesky(own.T @ own + np.eye(own.shape[1]))
    now, then = np.split(((features @ np.linalg.inv(lower).T.astype("f4")) ** 2).sum(axis=1), 2)
    ratio[rows] = np.where(outcome.terminated, 1, (now / then) ** SHARPNESS).clip(1 / most, most)
    return ratio


class SupportLearner:
    def __init__(self, network: QNetwork, statistics: Tensors) -> None:
        self.network, self.statistics = network, statistics
        self.batch = 32 if network.spec.observations.image_fields else BATCH
        self._stage = jit(self._train)
        self._score = jit(self._loss)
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
