"""How training strays from the greedy policy, under weights that are drawn once an episode."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from anypref.components.policy_type import Tensors
from anypref.front.weights import training_weights
from anypref.learners.learner import Learner
from anypref.learners.novelty import Novelty
from anypref.spaces import Array
from anypref.spec import Observation, Transition

WEIGHT_STEPS = (100, 1000)  # the limits on how long an episode keeps one draw of weights


class Explorer(NamedTuple):
    """Each copy's exploration state, [N, ...]."""

    weights: Array
    persistent: Array  # whether this episode repeats its random draws
    curious: Array  # whether it follows the novelty table instead of the network
    action: Array
    repeats: Array  # how many more times the draw is due
    age: Array  # steps since the weights were drawn
    offset: Any = ()  # the draw that is added to a continuous action


class TickNoise(NamedTuple):
    weights: Array  # [N, M]
    chances: Array  # [N, 3]: for a random action, a persistent episode and a curious one
    draws: Array  # [N, A] of which the largest legal one is the random action, or offsets [N, D]
    repeats: Array  # [N]


class Exploration(ABC):
    """`table` is whatever it remembers of the whole run."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self.spec = learner, learner.network.spec
        self.settings = learner.settings.exploration
        steps = (self.settings.horizons or np.inf) / max(1 - learner.settings.gamma, 1e-9)
        self.weight_steps = round(np.clip(steps, *WEIGHT_STEPS))

    @abstractmethod
    def _draws(self, rng: np.random.Generator, ticks: tuple[int, ...]) -> np.ndarray: ...

    @abstractmethod
    def _stray(
        self,
        greedy: Array,
        tensors: Tensors,
        table: Any,
        explorer: Explorer,
        observation: Observation,
        epsilon: Array,
        noise: TickNoise,
    ) -> Explorer: ...

    def new_explorer(self, copies: int) -> Explorer:
        weights = np.zeros((copies, len(self.spec.objectives)), np.float32)
        flags, counters = ([np.zeros(copies, kind) for _ in range(2)] for kind in (bool, np.int32))
        return Explorer(weights, flags[0], flags[1], self.spec.actions.blank(copies), *counters)

    def new_table(self) -> Any:
        return ()

    def remember(self, table: Any, tensors: Tensors, rows: Transition, new: bool) -> Any:
        """Take in rows that were just played, or that replay gave again."""
        return table

    def noise(self, rng: np.random.Generator, *ticks: int) -> TickNoise:
        # The chance of n steps or more is 1 / n (Dabney et al., 2021).
        durations = np.minimum(1 / (1 - rng.random(ticks)), self.settings.repeat)
        return TickNoise(
            training_weights(rng, (*ticks, len(self.spec.objectives)), self.settings.corners),
            rng.random((*ticks, 3), np.float32),
            self._draws(rng, ticks),
            durations.astype(np.int32) - 1,
        )

    def choose(
        self,
        tensors: Tensors,
        table: Any,
        explorer: Explorer,
        observation: Observation,
        ended: Array,
        epsilon: Array,
        noise: TickNoise,
    ) -> Explorer:
        """Each copy's state with its next action."""
        redraw = ended | (explorer.age >= self.weight_steps)
        curiosity = self.settings.curiosity * epsilon
        explorer = explorer._replace(
            weights=jnp.where(redraw[:, None], noise.weights, explorer.weights),
            persistent=jnp.where(redraw, noise.chances[:, 1] < 0.5, explorer.persistent),
            curious=jnp.where(redraw, noise.chances[:, 2] < curiosity, explorer.curious),
            repeats=jnp.where(ended, 0, explorer.repeats),
            age=jnp.where(redraw, 1, explorer.age + 1),
        )
        greedy = self.learner.policy(tensors, observation, explorer.weights)
        return self._stray(greedy, tensors, table, explorer, observation, epsilon, noise)


class EpsilonGreedy(Exploration):
    """With chance ε, a random legal action. Some episodes follow the novelty table throughout."""

    def __init__(self, learner: Learner) -> None:
        super().__init__(learner)
        self.novelty = Novelty(learner.network.encoder, self.spec.actions.size)

    def new_table(self) -> Any:
        return self.novelty.init()

    def remember(self, table: Any, tensors: Tensors, rows: Transition, new: bool) -> Any:
        return (self.novelty.count if new else self.novelty.refresh)(table, tensors, rows)

    def _draws(self, rng: np.random.Generator, ticks: tuple[int, ...]) -> np.ndarray:
        return rng.random((*ticks, self.spec.actions.size), np.float32)

    def _stray(
        self,
        greedy: Array,
        tensors: Tensors,
        table: Any,
        explorer: Explorer,
        observation: Observation,
        epsilon: Array,
        noise: TickNoise,
    ) -> Explorer:
        curious = explorer.curious
        # The noise breaks ties, so where all is new a curious episode acts at random.
        appeal = self.novelty.worth(table, tensors, observation) * (1 + 0.02 * noise.draws)
        appeal = jnp.where(curious[:, None], appeal, noise.draws)
        still_legal = observation.mask[jnp.arange(len(greedy)), explorer.action]
        repeating = (explorer.repeats > 0) & still_legal
        wandering = curious | (noise.chances[:, 0] < epsilon)
        action = jnp.where(
            wandering, jnp.where(observation.mask, appeal, -1).argmax(axis=1), greedy
        )
        repeats = noise.repeats * (wandering & explorer.persistent & ~curious)
        return explorer._replace(
            action=jnp.where(repeating, explorer.action, action).astype(jnp.int32),
            repeats=jnp.where(repeating, explorer.repeats - 1, repeats),
        )


class GaussianNoise(Exploration):
    """Continuous actions get normal noise whose deviation is ε times half their range."""

    def new_explorer(self, copies: int) -> Explorer:
        return super().new_explorer(copies)._replace(offset=self.spec.actions.blank(copies))

    def _draws(self, rng: np.random.Generator, ticks: tuple[int, ...]) -> np.ndarray:
        return rng.standard_normal((*ticks, len(self.spec.actions.low)), np.float32)

    def _stray(
        self,
        greedy: Array,
        tensors: Tensors,
        table: Any,
        explorer: Explorer,
        observation: Observation,
        epsilon: Array,
        noise: TickNoise,
    ) -> Explorer:
        repeating = explorer.repeats > 0
        offset = jnp.where(repeating[:, None], explorer.offset, noise.draws)
        return explorer._replace(
            action=jnp.clip(greedy + epsilon * offset, -1, 1),
            repeats=jnp.where(repeating, explorer.repeats - 1, noise.repeats * explorer.persistent),
            offset=offset,
        )
