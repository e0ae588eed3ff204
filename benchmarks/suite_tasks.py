"""The suite's tasks and how each is scored. It imports no anypref, so a peer can use it too.

A scorer takes `act(observations, weights)` for a batch, and gives figures by name.
"""

import os
import runpy
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import mo_gymnasium
import numpy as np
import warehouse
from episodes import discounted_returns

HERE = Path(__file__).parent
CASES = Path(os.environ["ANYPREF_TEST_DATA"]).parent / "cases"
sys.path.append(str(CASES))


class Task(NamedTuple):
    source: str
    settings: dict
    score: Callable | None  # None takes the run's own metrics against the exact front
    held_out: bool = False  # whether it had no part in choosing any default since 0.1.0
    weights: Callable | None = None  # gives those of each scoring episode, for a peer to play


@cache
def defined_in(source):
    file, _, name = source.rpartition(":")
    return runpy.run_path(file)[name]


@cache
def reference(source, continuous):
    """Weights and their optimal returns, by dynamic programming. They are kept between runs."""
    import cluster

    saved = HERE / ".work" / f"reference-{source.rpartition(':')[2]}-{continuous}.npy"
    if not saved.exists():
        saved.parent.mkdir(exist_ok=True)
        np.save(saved, cluster.reference(defined_in(source), continuous))
    return np.load(saved)


def plant_regret(source, continuous, act):
    plant, (weights, best) = defined_in(source)(continuous), reference(source, continuous)
    played = [plant.play(partial(act, weights=w)) for w in weights]
    return {"normalised_regret": ((best - played) * weights).sum(axis=1).mean()}


def plant(source, continuous=False):
    settings = {"gamma": 0.99, "env_args": {"continuous": continuous}}
    return Task(source, settings, partial(plant_regret, source, continuous))


def lead_over_rules(act):
    import home

    agent = type("Acting", (), {"act": staticmethod(act)})
    leads = np.subtract(*home.against_rules(agent).T)
    return {"weightings_won": (leads > 0).sum(), "smallest_lead": leads.min()}


def heating_regret(act):
    import hvac

    weights = np.random.default_rng(7).dirichlet(np.ones(3), 100) / [833, 10.86, 0.0095]
    played = discounted_returns(hvac.Hvac(), act, weights)
    best = np.array([hvac.optimal_returns(w) for w in weights])
    return {"normalised_regret": ((best - played) * weights).sum(axis=1).mean()}


def irrigation_utility(act):
    """On objectives divided by about their ranges."""
    env, total = defined_in(IRRIGATION)(), 0.0
    weights = np.random.default_rng(7).dirichlet(np.ones(3), 600) / [45, 10_000, 0.01]
    for seed, w in enumerate(weights):
        (obs, info), ended = env.reset(seed=10**6 + seed), False
        while not ended:
            obs, reward, ended, _, info = env.step(act(obs, w, info["action_mask"]))
            total += w @ reward
    return {"expected_utility": total / len(weights)}


def drawn_weights(seed, count, objectives):
    draws = np.abs(np.random.default_rng(seed).standard_normal((count, objectives)))
    return draws / draws.sum(axis=1, keepdims=True)


def fishwood_regret(act):
    """The agent starts in the woods. A step pays where it stands, and the action moves it."""
    paid, discounts = np.diag([0.1, 0.9]), 0.99 ** np.arange(200)
    weights = drawn_weights(7, 200, 2) / paid.sum(axis=0)
    place, utility = np.ones(len(weights), int), 0
    for discount in discounts:
        utility += discount * (weights * paid[place]).sum(axis=1)
        place = act(place[:, None], weights)
    best = weights @ paid[1] + discounts[1:].sum() * (weights @ paid).max(axis=1)
    return {"normalised_regret": (best - utility).mean() / discounts[1:].sum()}


def warehouse_regret(act):
    ranges = np.ptp(warehouse.optimal_returns(np.eye(3) + 1e-6), axis=0)
    weights = drawn_weights(11, 50, 3) / ranges
    played = [warehouse.policy_returns(act(warehouse.STATES, w)) for w in weights]
    shortfalls = warehouse.optimal_returns(weights) - played
    return {"normalised_regret": (weights * shortfalls).sum(axis=1).mean()}


def standard(name, steps, gamma, episodes, held_out=True):
    """One of MO-Gymnasium's tasks, on 50 weightings with that many episodes each."""

    def weights():
        objectives = mo_gymnasium.make(name).unwrapped.reward_dim
        return drawn_weights(7, 50, objectives).repeat(episodes, axis=0)

    def score(act):
        returns = discounted_returns(mo_gymnasium.make(name), act, weights(), gamma)
        return {"expected_utility": (weights() * returns).sum(axis=1).mean()}

    return Task(name, {"steps": steps, "gamma": gamma}, score, held_out, weights)


IRRIGATION = f"{HERE.parent / 'examples' / 'irrigation.py'}:Irrigation"
TASKS = {
    "home": Task(f"{CASES / 'home.py'}:Home", {"gamma": 1}, lead_over_rules),
    "cluster": plant(f"{CASES / 'cluster.py'}:Cluster"),
    "cluster-continuous": plant(f"{CASES / 'cluster.py'}:Cluster", continuous=True),
    "stock": plant(f"{HERE / 'plants.py'}:Stock"),
    "reservoir": plant(f"{HERE / 'plants.py'}:Reservoir"),
    "heating": Task(f"{CASES / 'hvac.py'}:Hvac", {"gamma": 0.99, "steps": 20_000}, heating_regret),
    "irrigation": Task(IRRIGATION, {"gamma": 1}, irrigation_utility, held_out=True),
    "fruit-tree": Task("fruit-tree", {"env_args": {"depth": 7}, "episodes": 500}, None),
    "fruit-tree-5000": Task("fruit-tree", {"env_args": {"depth": 7}, "episodes": 5000}, None),
    "treasure": Task("deep-sea-treasure", {"steps": 3000}, None),
    "treasure-concave": Task("deep-sea-treasure-concave-v0", {"steps": 3000}, None),
    "treasure-40000": Task("deep-sea-treasure", {"steps": 40_000}, None),
    "fishwood": Task("fishwood-v0", {"steps": 20_000, "gamma": 0.99}, fishwood_regret, True),
    "warehouse": Task(f"{warehouse.__file__}:Warehouse", {"gamma": 0.95}, warehouse_regret),
    "resource-gathering": standard("resource-gathering-v0", 30_000, 0.9, 10),
    "four-room": standard("four-room-v0", 100_000, 0.99, 1, held_out=False),
    "mountain-car": standard("mo-mountaincar-v0", 100_000, 0.99, 2, held_out=False),
    "minecart": standard("minecart-v0", 150_000, 0.98, 2, held_out=False),
    "lunar-lander": standard("mo-lunar-lander-v3", 100_000, 0.99, 2),
    "lunar-lander-continuous": standard("mo-lunar-lander-continuous-v3", 100_000, 0.99, 2),
    "hopper": standard("mo-hopper-2obj-v5", 100_000, 0.99, 2, held_out=False),
}
