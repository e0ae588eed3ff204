"""Goals that are no weighted sum. Each seed's figures go into goals.csv.

    ANYPREF_TEST_DATA=... python benchmarks/goals.py [--tasks ...] [--seeds ...]

`home` and `cluster` start from the runs that suite.py leaves. Every policy is graded on episodes
that neither training nor `choose` has seen.
"""

import tempfile
import time
from functools import cache

import numpy as np
from common import parser, record
from suite import kept_run
from suite_tasks import CASES  # noqa: F401  (puts the cases on the path)

import anypref

EPISODES, TRAINING_STEPS = 5000, 1_000_000


def fishwood(out, seed, **settings):
    derive = {"catch": "min(fish, wood // 2)"}
    agent = anypref.learn(
        "fishwood-v0", derive=derive, objectives="catch", seed=seed, out=out, **settings
    )
    yield
    # Fishing pays with chance 0.1 and the woods with 0.9. An action picks the next step's place.
    rng, count = np.random.default_rng(99), 4 * EPISODES
    place, totals = np.ones(count, int), np.zeros((count, 2))
    for step in range(200):
        action = agent.act(place[:, None], [1], totals=totals, step=step)
        totals[np.arange(count), place] += rng.random(count) < np.array([0.1, 0.9])[place]
        place = action
    yield {"catch": np.minimum(totals[:, 0], totals[:, 1] // 2).mean()}


def pixels(out, seed):
    concave = {"treasures": "concave"}
    agent = anypref.learn(
        "deep-sea-treasure-image", env_args=concave, pareto=True, seed=seed, out=out
    )
    yield
    exact = anypref.plan("deep-sea-treasure", env_args=concave, gamma=1, pareto=True).returns
    yield {"found": sum((agent.front.returns == row).all(axis=1).any() for row in exact)}


def home(out, seed):
    import home

    agent = anypref.load(kept_run("home", "default", seed))
    goal = {"derive": {"missed": "unmet < 0"}, "at_most": {"missed": 0.01}}
    choice = agent.choose("bill", **goal, train=True, steps=TRAINING_STEPS, seed=seed)
    yield
    days, totals = [home.Home() for _ in range(EPISODES)], np.zeros((EPISODES, 4))
    obs = [day.reset(seed=10**6 + number)[0] for number, day in enumerate(days)]
    for step in range(48):
        actions = agent.act(np.array(obs), choice, totals=totals, step=step)
        obs, rewards, *_ = zip(*map(home.Home.step, days, actions), strict=True)
        totals = totals + rewards
    bill, missed = -totals[:, 0].mean(), (totals[:, 3] < 0).mean()
    yield {"bill": bill, "missed": missed, "rule_bill": best_rule(), "trained": choice.trained}


@cache
def best_rule():
    """The lowest bill of the rules that never miss, on the same days."""
    import home

    totals = home.totals(lambda obs: [home.rule(row, "tariff", 26) for row in obs], EPISODES)
    assert not totals[:, 3].any()
    return -totals[:, 0].mean()


def cluster(out, seed, delay=2500, steps=None):
    agent = anypref.load(kept_run("cluster", "default", seed))
    goal = {"derive": {"long": f"delay < -{delay}"}, "at_most": {"long": 0.05}}
    choice = agent.choose("money", **goal, train=True, steps=steps, seed=seed)
    yield
    money, long = day_of_jobs(lambda obs, **so_far: agent.act(obs, choice, **so_far), delay)
    yield {"money": money, "long": long, "exact_money": best_sum(delay), "trained": choice.trained}


def day_of_jobs(act, delay):
    """The mean money, and the share of days with a long delay."""
    import cluster

    task, rng = cluster.Cluster(), np.random.default_rng(99)
    state, totals = [np.full(EPISODES, x) for x in task.start], np.zeros((EPISODES, 3))
    for step in range(task.horizon):
        obs = np.column_stack([np.full(EPISODES, step), *state]).astype(np.float32)
        actions = act(obs, totals=totals, step=step)
        state, rewards = task.dynamics(step, state, actions, rng.normal(size=EPISODES), np)
        totals = totals + np.transpose(rewards)
    return totals[:, 0].mean(), (totals[:, 1] < -delay).mean()


@cache
def best_sum(delay):
    """The money of the exact weighted-sum policy, at γ 1, that just meets the bound."""
    import cluster

    cluster.GAMMA, low, high, best = 1.0, 1e-3, 1.0, -np.inf
    for _ in range(9):
        weight = np.sqrt(low * high)
        policy = cluster.Cluster().best_policy([1, weight, 0])
        money, long = day_of_jobs(lambda obs, policy=policy, **_: policy(obs), delay)
        low, high, best = (low, weight, max(best, money)) if long <= 0.05 else (weight, high, best)
    return best


TASKS = {
    "fishwood": fishwood,
    "fishwood-ppo": lambda out, seed: fishwood(out, seed, algorithm="ppo", steps=TRAINING_STEPS),
    "pixels": pixels,
    "home": home,
    "cluster": cluster,
    "cluster-tight": lambda out, seed: cluster(out, seed, 1500, TRAINING_STEPS),
    "cluster-short": lambda out, seed: cluster(out, seed, steps=TRAINING_STEPS),
}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="*", choices=TASKS, default=TASKS)
    options = arguments.parse_args()
    for name in options.tasks:
        for seed in options.seeds:
            with tempfile.TemporaryDirectory() as out:
                stages, start = TASKS[name](out, seed), time.process_time()
                next(stages)  # what a user waits for. Grading follows
                figures = {"cpu_seconds": time.process_time() - start} | next(stages)
            record("goals", name, "default", seed, figures)


if __name__ == "__main__":
    main()
