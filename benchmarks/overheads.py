"""Start-up time, the time of one `act`, and the host loop's own cost for each step."""

import subprocess
import sys
import time
import timeit

import gymnasium as gym
import numpy as np
from common import WORK, learned, report
from quality import CELLS

import anypref
from anypref.api.prepare import prepare_run
from anypref.store.folder import RunFolder
from anypref.training.online import OnlineSetup
from anypref.training.run import Run
from anypref.training.signals import Signals


class Idle(gym.Env):
    """Costs next to nothing, so that all the time measured is the loop's."""

    observation_space = gym.spaces.Box(-1, 1, (8,))
    action_space = gym.spaces.Discrete(4)
    obs, reward = np.zeros(8, np.float32), np.ones(3)

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return self.obs, {}

    def step(self, action):
        self.age += 1
        return self.obs, self.reward, self.age == 20, False, {}


def host_loop_microseconds(copies):
    """In warm-up the loop does all that it ever does, the network's action too, but no update."""
    settings = {"algorithm": "anchored", "steps": 10**7, "exploration.warmup": 10**6}
    settings["copies"] = copies
    setup = OnlineSetup(*prepare_run(Idle, [settings])[:3], Signals())
    run, times = Run(setup, 0, RunFolder(WORK)), []
    run.begin()
    for _ in range(21):
        start, before = time.perf_counter(), run.notes.counts.steps
        run.receive(*setup.driver.advance([run.next_job()]), 0.0)
        times.append(1e6 * (time.perf_counter() - start) / (run.notes.counts.steps - before))
    return np.reshape(times[1:], (5, -1)).mean(axis=1)


def main():
    def show_help():
        subprocess.run([sys.executable, "-m", "anypref", "--help"], check=True, capture_output=True)

    report("--help, seconds", timeit.repeat(show_help, number=1, repeat=5), 2)
    for cell in ("fruit-anchored", "fruit-envelope", "treasure-anchored"):
        source, settings = CELLS[cell]
        for rule in ("direct", "measured"):
            agent = anypref.load(learned(cell, source, 0, **settings)[0], rule)
            obs, weights = np.array([0, 0]), [1.0] * len(agent.objectives)
            times = timeit.repeat(lambda: agent.act(obs, weights), number=1000, repeat=5)  # noqa: B023
            report(f"act, {cell}, {rule}, µs", 1000 * np.array(times), 0)
    for copies in (1, 64):
        report(f"host loop with {copies} copies, µs a step", host_loop_microseconds(copies), 1)


if __name__ == "__main__":
    main()
