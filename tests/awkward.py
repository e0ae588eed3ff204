"""Environments with the habits of real simulators, and short ways to play them."""

import contextlib
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from anypref.config.resolve import resolve
from anypref.envs.source import find
from anypref.envs.task import open_task


def task_of(source, **settings):
    return open_task(find(source), resolve(settings))


def totals(task, seeds, action=0, num_envs=4):
    """The reward sums [seeds, M] of episodes that repeat one action, played side by side."""
    rows = []
    with contextlib.closing(task.host_batch(num_envs, task.limit or 1000, "evaluation")) as batch:
        for start in range(0, len(seeds), batch.num_envs):
            count = len(batch.reset(seeds[start : start + batch.num_envs]).mask)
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


class Walk(gym.Env):
    """Ten steps north or east. The rewards of every episode sum to 10."""

    objective_names = ("north", "east")
    observation_space = spaces.Box(0, 10, (1,))
    action_space = spaces.Discrete(2)
    length = 10

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.clock = 0
        return np.zeros(1), {}

    def step(self, action):
        self.clock += 1
        ended = self.clock >= self.length
        return np.full(1, self.clock), np.eye(2)[action], ended, False, {}


SIMULATION = {}


class SharedClock(Walk):
    """All instances in a process drive one simulation."""

    @property
    def clock(self):
        return SIMULATION["clock"]

    @clock.setter
    def clock(self, value):
        SIMULATION["clock"] = value


class Noisy(gym.ObservationWrapper):
    """Adds noise that no seed decides."""

    def observation(self, observation):
        return observation + np.random.default_rng().normal(size=1)


class Licensed(Walk):
    """Only one instance in a process may be open. `clash` is what a second one does."""

    holder = None

    def __init__(self, clash=None):
        self.clash = clash

    def reset(self, **options):
        if Licensed.holder not in (None, self):
            if self.clash:
                self.clash()
            raise RuntimeError("no licence is free")
        Licensed.holder = self
        return super().reset(**options)

    def close(self):
        if Licensed.holder is self:
            Licensed.holder = None


class Locked(Walk):
    """Only one instance on the machine may be open. With `wait`, a second one waits its turn."""

    def __init__(self, path, wait=False):
        self.path = Path(path)
        while wait and self.path.exists():
            time.sleep(0.01)
        self.path.touch(exist_ok=False)

    def close(self):
        self.path.unlink()


class Shifts(gym.Env):
    """Give two of three workers a shift. Nobody can take two, and `where` holds that mask."""

    objective_names = ("skill", "rest")
    action_space = spaces.Discrete(3)

    def __init__(self, where):
        self.where = where
        self.observation_space = spaces.Discrete(3)
        if where == "method":
            self.action_masks = lambda: self.free.copy()
        if where == "observation":
            parts = {"action_mask": spaces.MultiBinary(3), "shift": spaces.Discrete(3)}
            self.observation_space = spaces.Dict(parts)

    def observe(self):
        shift, mask = 3 - int(self.free.sum()), self.free.astype(np.int8)
        return {"action_mask": mask, "shift": shift} if self.where == "observation" else shift

    def reset(self, *, seed=None, options=None):
        self.free = np.ones(3, bool)
        return self.observe(), {}

    def step(self, action):
        assert self.free[action], "an illegal action"
        self.free[action] = False
        return self.observe(), [3 - action, 1 + action], self.free.sum() == 1, False, {}


def reporting(info, reward=1.0):
    """A Walk with a scalar reward, whose `info(env, action)` holds the objectives."""

    class Reporting(Walk):
        def step(self, action):
            observation, _, terminated, truncated, _ = super().step(action)
            return observation, reward, terminated, truncated, info(self, action)

    return Reporting
