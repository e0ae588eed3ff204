"""Do 95% intervals cover the truth, and do confirmed choices meet their bounds?

    ANYPREF_TEST_DATA=... python benchmarks/intervals.py [TASK...]

Each task is trained once, by the algorithm that `auto` picks. Measuring and `choose` are then
repeated over seeds, and every interval goes to intervals.csv. All tasks but `Claims` are users'
simulators, kept beside the test data.
"""

import argparse
import csv
import os
import runpy
import shutil
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from common import WORK, learned
from scipy.stats import binomtest

import anypref
from anypref.api.prepare import prepare_run
from anypref.store.folder import Origin, RunFolder
from anypref.training.results import Effort, Learned, conclude

CASES = Path(os.environ.get("ANYPREF_TEST_DATA", "missing")).parent / "cases"
RESULTS = Path(__file__).with_suffix(".csv")
HEADER = ["task", "kind", "seed", "objective", "episodes", "mean", "low", "high", "truth", "bound"]
# The episodes behind a simulated truth. Its own error can only lower the coverage that is found.
FRONT_TRUTH, CHOICE_TRUTH = 1500, 10_000


class Claims(gym.Env):
    """An insurer takes 0 to 3 units of risk a quarter. Claims are Pareto, with no third moment."""

    objective_names = ("premiums", "claims")
    observation_space, action_space = gym.spaces.Discrete(5), gym.spaces.Discrete(4)
    SHAPE = 2.2

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.quarter = 0
        return 0, {}

    def step(self, action):
        self.quarter += 1
        claims = self.quarter * action**2 * self.np_random.pareto(self.SHAPE)
        return self.quarter, [action, -claims], self.quarter == 4, False, {}


def claims_truth(act, episodes):
    units = act(np.arange(4))
    return np.array([units.sum(), -np.arange(1, 5) @ units**2 / (Claims.SHAPE - 1)])


def gamble_truth(loss):
    return lambda act, episodes: np.array([10, loss] if act(np.zeros((1, 1)))[0] else [1, -1])


def cluster_truth(act, episodes):
    task, rng = case("cluster.py")["Cluster"](), np.random.default_rng(0)
    state, totals = [np.full(episodes, start) for start in task.start], 0
    for step in range(task.horizon):
        actions = act(np.column_stack([np.full(episodes, step), *state]).astype(np.float32))
        state, rewards = task.dynamics(step, state, actions, rng.normal(size=episodes), np)
        totals = totals + np.mean(rewards, axis=1)
    return totals


@cache
def case(name):
    return runpy.run_path(str(CASES / name))


@cache
def home_days(count):
    """What `reset` draws, as an array for each attribute."""
    home, days = case("home.py")["Home"](), []
    for seed in range(count):
        home.reset(seed=2**32 + seed)
        days.append((home.price, home.carbon, home.load, home.arrive, home.leave, home.need))
    return [np.array(column) for column in zip(*days, strict=True)]


def home_truth(act, episodes):
    """`Home.step` for all days at once."""
    home = case("home.py")
    capacity, rate, efficiency = home["CAPACITY"], home["RATE"], home["EFFICIENCY"]
    price, carbon, load, arrive, leave, need = home_days(episodes)
    stored, totals = np.zeros(episodes), 0
    for t in range(48):
        plugged = (arrive <= t) & (t < leave)
        seen = np.full(episodes, t), stored, need * plugged, plugged, price[:, t], carbon[:, t]
        battery, charger = act(np.column_stack([*seen, load[:, t]]).astype(np.float32)).T
        car = np.minimum(home["CHARGER"], need) * charger * plugged
        need, net = need - car, load[:, t] + car
        wanted = rate * (battery == home["FROM_GRID"])
        wanted = wanted + (-net).clip(0, rate) * (battery == home["FROM_SUN"])
        charge = np.minimum(wanted, (capacity - stored) / efficiency)
        used = np.minimum(net.clip(0, rate), stored * efficiency) * (battery == home["TO_LOAD"])
        stored = (stored + charge * efficiency - used / efficiency).clip(0, capacity)
        grid = net + charge - used
        bill = grid * np.where(grid > 0, price[:, t], home["EXPORT_PRICE"])
        missed = (t + 1 == leave) & (need > 1e-6)
        totals = totals - np.mean([bill, used, grid.clip(0) * carbon[:, t], missed], axis=1)
    return totals


class Trial(NamedTuple):
    source: str
    truth: Callable  # a policy's mean totals, from `act(observations)` and a number of episodes
    steps: int  # of training
    settings: dict
    fronts: int  # seeds of measuring
    choices: int  # seeds of `choose`
    maximise: str
    at_least: dict
    episodes: int | None = None  # given to `choose`, where many trials must be cheap


# The bounds of OwnGenerator and Claims lie 1% above a policy's true mean, so that luck tempts.
TRIALS = {
    "RareLoss": Trial(
        f"{CASES}/awkward.py:RareLoss", gamble_truth(-22.5), 30_000, {"gamma": 1},
        10, 10, "profit", {"loss": -5},
    ),
    "OwnGenerator": Trial(
        f"{CASES}/awkward.py:OwnGenerator", gamble_truth(-10), 2000,
        {"gamma": 1, "evaluation.steps": 1500}, 60, 100, "profit", {"loss": -9.9}, 100,
    ),
    "Claims": Trial(
        f"{__file__}:Claims", claims_truth, 4000, {"gamma": 1, "evaluation.steps": 8000},
        30, 30, "premiums", {"claims": -0.99 * 10 / (Claims.SHAPE - 1)}, 200,
    ),
    "Home": Trial(
        f"{CASES}/home.py:Home", home_truth, 1_000_000, {"gamma": 1, "env_args": {"miss": True}},
        4, 10, "bill", {"missed": -0.05},
    ),
    "Cluster": Trial(
        f"{CASES}/cluster.py:Cluster", cluster_truth, 1_000_000, {"gamma": 0.99},
        6, 3, "money", {"delay": -500},
    ),
}  # fmt: skip


def measured(name, trial, seed):
    """The task's one trained model, measured under `seed` in a run folder of its own."""
    quick = trial.settings | {"evaluation.steps": 2000, "evaluation.checks": 0}
    trained, metrics = learned(f"intervals/{name}", trial.source, 0, steps=trial.steps, set=quick)
    given = trial.settings | {"algorithm": metrics["algorithm"], "seed": seed}
    task, _, settings, *_ = prepare_run(trial.source, [given])
    folder = RunFolder(WORK / "intervals" / name / "measured")
    shutil.rmtree(folder.path, ignore_errors=True)
    folder.start(Origin.new(task.maker.name, task.maker.address, settings))
    shutil.copy(RunFolder(trained).episodes, folder.episodes)
    model, effort = anypref.load(trained).model, Effort(trial.steps, 0, 0, 0)
    conclude(folder, Learned(model, seed, effort, stochastic=True), task, settings)
    return anypref.load(folder.path)


def rows_of(name, trial):
    truths = {}

    def rows(kind, seed, agent, policies, episodes):
        estimate = policies.estimate(discounted=False)
        for row, ends in enumerate(zip(estimate.mean, *estimate.interval(), strict=True)):
            policy = policies.policy(row)
            if (key := (policy.condition.tobytes(), episodes)) not in truths:
                truths[key] = trial.truth(lambda obs, p=policy: agent.act(obs, p), episodes)
            for objective, *values in zip(agent.objectives, *ends, truths[key], strict=True):
                bound = trial.at_least.get(objective, "") if kind == "choice" else ""
                numbers = [f"{value:.6g}" for value in values]
                yield [name, kind, seed, objective, policies.episodes[row], *numbers, bound]

    for seed in range(max(trial.fronts, trial.choices)):
        if seed < trial.fronts:
            agent = measured(name, trial, seed)
            yield from rows("front", seed, agent, agent.measured.front, FRONT_TRUTH)
        if seed < trial.choices:
            goal = {"at_least": trial.at_least, "episodes": trial.episodes, "seed": seed}
            try:
                choice = agent.choose(trial.maximise, **goal)
            except anypref.AnyprefError as error:
                print(f"{name}, seed {seed}: {error}")
                yield [name, "refusal", seed, *[""] * 7]
            else:
                assert choice.confirmed, choice.note
                yield from rows("choice", seed, agent, choice.policies, CHOICE_TRUTH)


def share(flags):
    if not flags:
        return "-"
    low, high = binomtest(sum(flags), len(flags)).proportion_ci()
    return f"{sum(flags)} of {len(flags)} ({low:.1%} to {high:.1%})"


def summarise(name, rows):
    """Values that chance has no part in are left out, because any interval covers them."""
    noisy = [row for row in rows if row["mean"] != row["truth"]]
    covered = {
        kind: [
            float(r["low"]) <= float(r["truth"]) <= float(r["high"])
            for r in noisy
            if r["kind"] == kind
        ]
        for kind in ("front", "choice")
    }
    missed = [float(row["truth"]) < float(row["bound"]) for row in rows if row["bound"]]
    refused = sum(row["kind"] == "refusal" for row in rows)
    print(
        f"{name}: fronts cover {share(covered['front'])}, "
        f"choices cover {share(covered['choice'])}, "
        f"confirmed and missing the bound {share(missed)}, refused {refused}"
    )


def read():
    return list(csv.DictReader(RESULTS.read_text().splitlines())) if RESULTS.exists() else []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=[*TRIALS], help=", ".join(TRIALS))
    for name in parser.parse_args().tasks:
        start = time.process_time()
        rows = [[*row.values()] for row in read() if row["task"] != name]
        rows += rows_of(name, TRIALS[name])
        with RESULTS.open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([HEADER, *rows])
        summarise(name, [row for row in read() if row["task"] == name])
        print(f"  {time.process_time() - start:.0f} s of CPU", flush=True)
    summarise("All", read())


if __name__ == "__main__":
    main()
