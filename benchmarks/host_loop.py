"""What a batch of Gymnasium copies costs for each step, and what workers gain on a slow one."""

import contextlib
import random
import time

import gymnasium as gym
import numpy as np
from common import report

from anypref.config.resolve import resolve
from anypref.envs.sharing import Placement
from anypref.envs.source import find
from anypref.envs.task import open_task
from anypref.machine import usable_cores

REPEATS = 5
EPISODE = 100  # steps


class Idle(gym.Env):
    """Costs next to nothing, so that all the time measured is the batch's."""

    observation_space = gym.spaces.Box(-1, 1, (8,))
    action_space = gym.spaces.Discrete(4)
    obs, reward, info = np.zeros(8, np.float32), np.ones(3), {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.obs, self.info

    def step(self, action):
        self.age += 1
        return self.obs, self.reward, self.age == EPISODE, False, self.info


class Masked(Idle):
    observation_space = gym.spaces.Dict(place=Idle.observation_space, hour=gym.spaces.Discrete(24))
    obs, info = {"place": Idle.obs, "hour": 3}, {"action_mask": np.ones(4, np.int8)}


class Global(Idle):
    """Each copy gets its own place in NumPy's global generator."""

    def step(self, action):
        np.random.rand()
        return super().step(action)


class PythonGlobal(Idle):
    def step(self, action):
        random.random()
        return super().step(action)


class Slow(Idle):
    def step(self, action):
        end = time.process_time() + 1e-3
        while time.process_time() < end:
            pass
        return super().step(action)


class Waiting(Idle):
    """As a simulator that waits for another program does."""

    def step(self, action):
        time.sleep(1e-3)
        return super().step(action)


def open_one(source):
    return open_task(find(source), resolve())


def microseconds(task, num_envs, rounds, clock):
    """For each step of each copy, with the seeded reset that follows every episode."""
    actions, live, times = np.zeros(num_envs, int), np.arange(num_envs), []
    with contextlib.closing(task.host_batch(num_envs, 10**6, "training")) as batch:
        batch.reset(range(num_envs))
        for _ in range(REPEATS + 1):
            start = clock()
            for seed in range(rounds):
                batch.observation()
                for index in np.flatnonzero(batch.step(actions, live).terminated):
                    batch.reset_at(index, seed)
            times.append(1e6 * (clock() - start) / rounds / num_envs)
    return times[1:]


def opening_milliseconds():
    start = time.perf_counter()
    open_one(Idle)
    return 1e3 * (time.perf_counter() - start)


if __name__ == "__main__":
    for source, num_envs in ((Idle, 64), (Masked, 64), (Global, 64), (PythonGlobal, 64), (Idle, 1)):
        times = microseconds(open_one(source), num_envs, 500, time.process_time)
        report(f"{source.__name__}, {num_envs} copies: CPU µs a step", times)
    for source in (Slow, Waiting):
        task, name = open_one(source), f"{source.__name__} for 1 ms, 16 copies"
        for cores, placement in ((usable_cores(), task.placement), (1, Placement("here"))):
            task.placement = placement
            report(f"{name} on {cores}: µs a step", microseconds(task, 16, 20, time.perf_counter))
    report("Opening, with the trial: ms", [opening_milliseconds() for _ in range(REPEATS)])
