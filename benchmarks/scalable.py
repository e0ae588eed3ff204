"""Random tasks of any size and number of objectives, for timing. No default was chosen on them."""

import gymnasium as gym
import numpy as np

import anypref

LENGTH = 20


class Grid(gym.Env):
    """Chance moves between a few states, each action of which pays its own rewards."""

    def __init__(self, count=2, size=20, actions=4):
        rng = np.random.default_rng(0)
        self.onward = rng.integers(size, size=(size, actions, 2))
        self.rewards = rng.random((size, actions, count))
        self.observation_space = gym.spaces.Discrete(size)
        self.action_space = gym.spaces.Discrete(actions)
        self.objective_names = [f"goal_{i}" for i in range(count)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.age = 0
        return self.state, {}

    def step(self, action):
        reward = self.rewards[self.state, action]
        self.state = int(self.onward[self.state, action, int(self.np_random.random() < 0.2)])
        self.age += 1
        return self.state, reward, False, self.age == LENGTH, {}


class Drift(gym.Env):
    """A noisy linear system, in which each objective pulls towards a place of its own."""

    def __init__(self, count=2, size=4, actions=4, continuous=False):
        rng = np.random.default_rng(0)
        self.pushes = rng.normal(0, 0.3, (actions, size))
        self.places = rng.normal(0, 1, (count, size))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)
        self.action_space = gym.spaces.Discrete(actions)
        if continuous:
            self.action_space = gym.spaces.Box(-1, 1, (actions,))
        self.objective_names = [f"goal_{i}" for i in range(count)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.age = self.np_random.normal(0, 1, self.places.shape[1]), 0
        return self.state, {}

    def step(self, action):
        push = action @ self.pushes if self.action_space.shape else self.pushes[action]
        self.state = 0.9 * self.state + push + self.np_random.normal(0, 0.1, len(push))
        self.age += 1
        reward = -((self.places - self.state) ** 2).mean(axis=1)
        return self.state, reward, False, self.age == LENGTH, {}


def tables(count=2, size=20, actions=4):
    """`Grid` without its chance, for planning."""
    grid = Grid(count, size, actions)
    return anypref.Tabular(grid.onward[..., 0], grid.rewards)
