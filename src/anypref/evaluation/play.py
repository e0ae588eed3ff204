"""Play one whole episode of one policy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anypref.agent.model import Model, Policy
from anypref.envs.host import HostBatch


class Played(NamedTuple):
    returns: np.ndarray  # [M], discounted
    totals: np.ndarray  # [M], undiscounted
    length: int
    terminated: bool


def play(
    model: Model,
    policy: Policy,
    envs: HostBatch,
    seed: int,
    gamma: float,
    watch: Callable[[], None] | None = None,
) -> Played:
    """One episode in the first lane. `watch` is called at the start and after each step."""
    observation, rewards, lane = envs.reset([seed]), [], np.zeros(1, int)
    watch = watch or (lambda: None)
    watch()
    while True:
        action = model.actions(observation, policy.condition[None, None])[0]
        observation, reward, terminated, truncated = envs.step(action, lane)
        rewards.append(reward[0])
        watch()
        if terminated[0] or truncated[0]:
            discounted = gamma ** np.arange(len(rewards)) @ np.array(rewards)
            return Played(discounted, np.sum(rewards, axis=0), len(rewards), bool(terminated[0]))
