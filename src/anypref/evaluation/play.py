"""Play one whole episode of one policy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anypref.agent.model import Model, Policy
from anypref.envs.host import HostBatch


class Played(NamedTuple):
    rewards: np.ndarray  # [steps, M], of the task's own objectives
    terminated: bool

    def returns(self, gamma: float) -> np.ndarray:
        return gamma ** np.arange(len(self.rewards)) @ self.rewards


def play(
    model: Model,
    policy: Policy,
    envs: HostBatch,
    seed: int,
    watch: Callable[[], None] | None = None,
) -> Played:
    """One episode in the first lane. `watch` is called at the start and after each step."""
    observation, rewards, lane = envs.reset([seed]), list[np.ndarray](), np.zeros(1, int)
    watch = watch or (lambda: None)
    model, totals = policy.model or model, np.zeros((1, len(envs.spec.objectives)))
    watch()
    while True:
        seen = model.spec.remember(observation, totals, lane + len(rewards))
        action = model.actions(seen, policy.condition[None, None])[0]
        observation, reward, terminated, truncated = envs.step(action, lane)
        totals = totals + reward
        rewards.append(reward[0])
        watch()
        if terminated[0] or truncated[0]:
            return Played(np.array(rewards), bool(terminated[0]))
