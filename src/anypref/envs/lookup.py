"""A deterministic task given by tables, which both the compiled loop and the planner read."""

from dataclasses import dataclass

import gymnasium
import numpy as np

from anypref.envs.protocol import Observation, Step
from anypref.planning.solve import plan
from anypref.planning.tabular import Tabular
from anypref.spaces import Array


@dataclass(eq=False)
class LookupEnv:
    """The state is a row of the tables, and episodes start in row 0."""

    objective_names: tuple[str, ...]
    observation_space: gymnasium.Space
    observations: np.ndarray  # [S, ...]
    successors: np.ndarray  # [S, A]
    arrival_rewards: np.ndarray  # [S, M]: the reward for a step that ends in each state
    terminal: np.ndarray  # [S]

    def __post_init__(self) -> None:
        self.action_space: gymnasium.Space = gymnasium.spaces.Discrete(self.successors.shape[1])
        self.reward_bounds = self.arrival_rewards.min(axis=0), self.arrival_rewards.max(axis=0)

    def reset(self, key: Array) -> tuple[Array, Observation]:
        import jax.numpy as jnp

        return jnp.int32(0), Observation(jnp.asarray(self.observations[0]))

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Step]:
        import jax.numpy as jnp

        state = jnp.asarray(self.successors, jnp.int32)[state, action]
        return state, Step(
            Observation(jnp.asarray(self.observations)[state]),
            jnp.asarray(self.arrival_rewards, jnp.float32)[state],
            jnp.asarray(self.terminal)[state],
        )

    def tabular(self) -> Tabular:
        rewards = self.arrival_rewards[self.successors]
        return Tabular(
            self.successors, rewards, terminal=self.terminal, objectives=self.objective_names
        )

    def pareto_front(self, gamma: float) -> list[np.ndarray]:
        """The exact convex coverage set, under MO-Gymnasium's name for it."""
        return list(plan(self.tabular(), gamma).returns)
