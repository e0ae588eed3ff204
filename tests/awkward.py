"""Environments with the habits of real simulators, and short ways to play them."""

import contextlib

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from anypref.config.resolve import resolve
from anypref.envs.source import find
from anypref.envs.task import open_task


def task_of(source, **settings):
    return open_task(find(source), resolve(settings))


def totals(task, seeds, action=0, lanes=4):
    """The reward sums [seeds, M] of episodes that repeat one action, played side by side."""
    rows = []
    with contextlib.closing(task.host_batch(lanes, task.limit or 1000, "evaluation")) as batch:
        for start in range(0, len(seeds), batch.lanes):
            count = len(batch.reset(seeds[start : start + batch.lanes]).mask)
            live, sums = np.arange(count), np.zeros((count, len(task.spec.objectives)))
            while len(live):
                _, reward, terminated, truncated = batch.step(np.full(count, action), live)
                sums += reward
                live = live[~(terminated | truncated)[live]]
            rows.append(sums)
    return np.concatenate(rows)


def draws(task, seeds):
    return totals(task, seeds)[:, 0].tolist()


class Lottery(gym.Env):
    """One step, which pays what `draw` gives."""

    objective_names = ("prize", "ticket")
    observation_space = spaces.Discrete(1)
    action_space = spaces.Discrete(2)

    def __init__(self, draw=None):
        self.draw = draw

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, [(self.draw or self.np_random.random)(), -1.0], True, False, {}
