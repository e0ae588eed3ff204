"""`table` with no options but γ and a budget. Every run's figures go to table.csv.

    ANYPREF_TEST_DATA=... python benchmarks/table.py [--tasks TASK...] [--seeds SEED...]

Each run is the whole `anypref learn` command in a process of its own. `hvac` is a user's simulator,
kept beside the test data. resource-gathering-v0 and fishwood-v0 had no part in tuning.
"""

import csv
import json
import os
import resource
import subprocess
import sys
from functools import cache
from pathlib import Path

import mo_gymnasium
import numpy as np
import warehouse
from common import WORK, Solved, parser, report
from episodes import discounted_returns
from scipy import sparse

import anypref
from anypref.front.metrics import ranges
from anypref.front.weights import sample_weights

CASES = Path(os.environ.get("ANYPREF_TEST_DATA", "missing")).parent / "cases"
HVAC = f"{CASES / 'hvac.py'}:Hvac"
RESULTS = Path(__file__).with_suffix(".csv")
RANDOM_STEPS = 2_000_000


def exact_found(agent, metrics):
    return {"exact policies found": metrics["front"]["exact_found"]}


def hvac_regret(agent, metrics):
    return {"normalised regret": Solved(HVAC).normalised_regret(agent)}


def expected_utility(task, episodes):
    """On the weights and episodes of the suite."""

    def score(agent, metrics):
        weights = sample_weights(np.random.default_rng(7), 50, len(agent.objectives))
        played = weights.repeat(episodes, axis=0)
        returns = discounted_returns(mo_gymnasium.make(task), agent.act, played, agent.gamma)
        return {"expected utility": (played * returns).sum(axis=1).mean()}

    return score


def fishwood_regret(agent, metrics):
    """The agent starts in the woods. A step pays where it stands, and the action moves it."""
    paid, discounts = np.diag([0.1, 0.9]), agent.gamma ** np.arange(200)
    weights = sample_weights(np.random.default_rng(7), 200, 2) / paid.sum(axis=0)
    place, utility = np.ones(len(weights), int), 0
    for discount in discounts:
        utility += discount * (weights * paid[place]).sum(axis=1)
        place = agent.act(place[:, None], weights)
    best = weights @ paid[1] + discounts[1:].sum() * (weights @ paid).max(axis=1)
    return {"normalised regret": (best - utility).mean() / discounts[1:].sum()}


@cache
def warehouse_optimum():
    spread = ranges(warehouse.optimal_returns(np.eye(3) + 1e-6))
    weights = sample_weights(np.random.default_rng(11), 50, 3) / spread
    return weights, warehouse.optimal_returns(weights)


def warehouse_regret(agent, metrics):
    weights, optimal = warehouse_optimum()

    def regret(policies):
        returns = np.array([warehouse.policy_returns(actions) for actions in policies])
        return (weights * (optimal - returns)).sum(axis=1).mean()

    scores = {"random steps' regret": regret(plan_on_random_steps(weights, metrics["seed"]))}
    for rule in ("direct", "measured"):
        served = anypref.load(agent.path, rule)
        scores[f"{rule} regret"] = regret([served.act(warehouse.STATES, w) for w in weights])
    return scores | {"normalised regret": scores[f"{agent.selection} regret"]}


def plan_on_random_steps(weights, seed):
    """The best policies [W, S] on the counts of uniformly random play, among tried actions."""
    rng, (states, actions, _) = np.random.default_rng(seed), warehouse.tables()[1].shape
    state, steps = np.full(RANDOM_STEPS // warehouse.DAYS, warehouse.FIRST), []
    for _ in range(warehouse.DAYS):
        action = rng.integers(actions, size=len(state))
        after, reward = warehouse.step_all(state, action, rng)
        steps.append((state * actions + action, after, reward))
        state = after
    pair, after, reward = map(np.concatenate, zip(*steps, strict=True))
    tries = np.bincount(pair, minlength=states * actions)
    moves = sparse.csr_array((1 / tries[pair], (pair, after)), (len(tries), states))
    sums = np.column_stack([np.bincount(pair, column, len(tries)) for column in reward.T])
    utility = (sums @ weights.T / tries.clip(1)[:, None]).reshape(states, actions, -1)
    untried = (tries == 0).reshape(states, actions)
    utility[untried & ~untried.all(axis=1, keepdims=True)] = -np.inf
    return warehouse.greedy_policies(moves, utility)


TASKS = {  # the source, the command's other options, and the score
    "fruit-tree": ("fruit-tree", "--env-arg depth=7 --episodes 500", exact_found),
    "treasure": ("deep-sea-treasure", "--steps 3000", exact_found),
    "treasure-no-budget": ("deep-sea-treasure", "", exact_found),
    "concave-treasure": ("deep-sea-treasure-concave-v0", "--steps 3000", exact_found),
    "hvac": (HVAC, "--steps 20000 --gamma 0.99", hvac_regret),
    "resource-gathering": (
        "resource-gathering-v0",
        "--steps 30000 --gamma 0.9",
        expected_utility("resource-gathering-v0", 10),
    ),
    "fishwood": ("fishwood-v0", "--steps 20000", fishwood_regret),
    "four-room": ("four-room-v0", "--steps 100000", expected_utility("four-room-v0", 1)),
    "warehouse": (
        f"{warehouse.__file__}:Warehouse",
        f"--gamma {warehouse.GAMMA}",
        warehouse_regret,
    ),
}


def run(task, seed):
    """A finished run is reused: delete .work to measure afresh."""
    source, options, score = TASKS[task]
    folder = WORK / f"table-{task}" / f"seed-{seed}"
    if not (timed := folder / "cpu-seconds.txt").exists():
        command = [sys.executable, "-m", "anypref", "learn", source, "--algorithm", "table"]
        command += [*options.split(), "--seed", str(seed), "--out", str(folder)]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, check=True, capture_output=True)
        timed.write_text(str(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before))
    metrics = json.loads((folder / "metrics.json").read_text())
    return score(anypref.load(folder), metrics) | {
        "training steps": metrics["training"]["steps"],
        "evaluation steps": metrics["evaluation"]["steps"],
        "training seconds": metrics["training"]["seconds"],
        "command's CPU seconds": float(timed.read_text()),
    }


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    options = arguments.parse_args()
    rows = list(csv.reader(RESULTS.read_text().splitlines()))[1:] if RESULTS.exists() else []
    for task in options.tasks:
        runs = {seed: run(task, seed) for seed in options.seeds}
        rows = [row for row in rows if row[0] != task]
        for measure in runs[options.seeds[0]]:
            report(f"{task}: {measure}", [each[measure] for each in runs.values()])
            rows += [[task, measure, seed, f"{each[measure]:.7g}"] for seed, each in runs.items()]
        with RESULTS.open("w") as file:
            csv.writer(file, lineterminator="\n").writerows(
                [["task", "measure", "seed", "value"], *rows]
            )


if __name__ == "__main__":
    main()
