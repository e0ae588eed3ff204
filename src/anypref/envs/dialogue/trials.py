"""Many dialogues at once, to measure a policy."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax
import numpy as np

from anypref.envs.dialogue import policies
from anypref.envs.dialogue.env import RestaurantDialogue
from anypref.spaces import Array

Policy: TypeAlias = Callable[[Array, Array], Array]  # observations [N, D], masks [N, A] → [N]


class Trials:
    """Compiles the simulator once for each number of dialogues, whatever the error rate."""

    def __init__(self, env: RestaurantDialogue) -> None:
        self.env = env

        def at(error_rate: Array) -> RestaurantDialogue:
            twin = copy.copy(env)
            twin.channel = env.channel._replace(error_rate=error_rate)
            return twin

        wrap = jax.random.wrap_key_data
        self.reset = jax.jit(lambda rate, keys: jax.vmap(at(rate).reset)(wrap(keys)))
        self.step = jax.jit(
            lambda rate, state, actions, keys: jax.vmap(at(rate).step)(state, actions, wrap(keys))
        )
        self.hand_crafted = jax.jit(jax.vmap(partial(policies.hand_crafted, env.system)))
        self.simple = jax.jit(jax.vmap(partial(policies.simple, env.system)))

    def play(
        self, policy: Policy, count: int, seed: int = 0, error_rate: float | None = None
    ) -> np.ndarray:
        """[count, M]: each dialogue's totals."""
        rate = np.float32(self.env.channel.error_rate if error_rate is None else error_rate)
        keys: Any = partial(np.random.default_rng(seed).integers, 2**32, size=(count, 2), dtype="I")
        state, observation = self.reset(rate, keys())
        returns, live = np.zeros((count, len(self.env.objective_names))), np.ones(count, bool)
        while live.any():
            actions = np.asarray(policy(*map(np.asarray, observation)), np.int32)
            state, (observation, reward, ended, _) = self.step(rate, state, actions, keys())
            returns += np.asarray(reward) * live[:, None]
            live &= ~np.asarray(ended)
        return returns


def random_allowed(seed: int) -> Policy:
    rng = np.random.default_rng(seed)
    return lambda _, masks: (rng.random(masks.shape) + masks).argmax(1)
