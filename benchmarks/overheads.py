"""Start-up time, the time of one `act`, and the host loop's own cost for each step."""

import subprocess
import sys
import time
import timeit
from functools import partial

import gymnasium as gym
import numpy as np
from common import WORK, learned, record, report
from scalable import Drift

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
    run, spent, repeats = Run(setup, 0, RunFolder(WORK)), [], []
    run.begin()

    def timed(call):
        def timed_call(*arguments):
            start, result = time.perf_counter(), call(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return timed_call

    setup.driver._act, setup.driver._update = timed(setup.driver._act), timed(setup.driver._update)
    for _ in range(6):
        spent.clear()
        start, before = time.perf_counter(), run.notes.counts.steps
        for _ in range(4):
            run.receive(*setup.driver.advance([run.next_job()]), 0.0)
        whole, each = time.perf_counter() - start, 1e6 / (run.notes.counts.steps - before)
        repeats.append({"loop": each * (whole - sum(spent)), "learner": each * sum(spent)})
    return repeats[1:]  # the first compiles


def act_microseconds(agent):
    obs, count = np.zeros(agent.spec.observations.size, np.float32), len(agent.objectives)
    weights = np.random.default_rng(0).random((2000, count))
    figures = {}
    for name, rows in (("same", weights[:1].repeat(2000, axis=0)), ("new", weights)):
        start = time.perf_counter()
        for row in rows:
            agent.act(obs, row)
        figures[name] = 1e6 * (time.perf_counter() - start) / len(rows)
    return figures


def main():
    def show_help():
        subprocess.run([sys.executable, "-m", "anypref", "--help"], check=True, capture_output=True)

    report("--help, seconds", timeit.repeat(show_help, number=1, repeat=5), 2)
    for algorithm in ("table", "ppo", "anchored", "envelope", "actor-critic"):
        continuous = algorithm == "actor-critic"
        source = partial(Drift, 6, continuous=True) if continuous else "fruit-tree"
        folder = learned(f"acting-{algorithm}", source, 0, algorithm=algorithm, steps=2000)[0]
        for repeat in range(5):
            record("overheads", "act", algorithm, repeat, act_microseconds(anypref.load(folder)))
    for copies in (1, 4, 64):
        for repeat, figures in enumerate(host_loop_microseconds(copies)):
            record("overheads", "host loop", copies, repeat, figures)


if __name__ == "__main__":
    main()
