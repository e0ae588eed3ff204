"""Learning from logs: whether the intervals cover, and whether the policies beat the operator.

Each run adds a row to offline.csv.
"""

import csv
import resource
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from common import WORK, parser
from logged_tasks import SLIPS, task_named

import anypref
from anypref.agent.model import Policy
from anypref.front.metrics import ranges

TASKS = ("coin", "hvac", "home", "cluster", "cluster-continuous", "warehouse")
RESULTS = Path(__file__).with_name("offline.csv")
WEIGHTINGS = 200


def grade(task, kind, agent, log):
    """Each policy's true value is a mean of fresh episodes, whose own error is allowed for."""
    front, policies = agent.front, map(Policy, agent.measured.front.condition)
    played = [task.value(lambda obs, p=policy: act(agent, obs, p)) for policy in policies]
    true, noise = np.swapaxes(played, 0, 1)  # each [policies, returns or totals, objectives]
    operator = task.operator(kind, np.random.default_rng(5))
    logged, logged_noise = task.value(operator, task.operator_episodes)

    def covered(table, values, error):
        means = np.stack([table.returns, table.totals], axis=1)
        low, high = np.moveaxis(np.stack([table.intervals, table.totals_intervals], axis=1), -1, 0)
        margin = np.where(values < means, means - low, high - means)
        slack = np.hypot(margin, 1.96 * error) + 1e-5 * np.abs(values).max(axis=0)
        return float((np.abs(values - means) <= slack).mean())

    both, error = np.vstack([true[:, 0], logged[:1]]), np.hypot(noise, logged_noise)
    weights = np.random.default_rng(3).dirichlet(np.full(both.shape[1], 0.5), WEIGHTINGS)
    weights /= ranges(both)
    served = agent.measured.front.best(weights)
    gain = (weights * (true[served, 0] - logged[0])).sum(axis=1)
    doubt = 1.96 * (weights * error[served, 0]).sum(axis=1) + 1e-6
    metrics = anypref.analyse(agent.path)["metrics"]
    row = {
        "algorithm": metrics["algorithm"],
        "policies": len(front),
        "coverage": covered(front, true, noise),
        "gain_coverage": covered(front.gains, true - logged, error),
        "worse": float((gain < -doubt).mean()),
        "shown_better": metrics["improvement"]["better"],
        "widest_first": float(np.ptp(front.totals_intervals[:, 0], axis=-1).max()),
        "narrowest_first": float(np.ptp(front.totals_intervals[:, 0], axis=-1).min()),
        "regret": None,
        "operator_regret": None,
        "least_regret": None,
    }
    if hasattr(task, "optima"):
        weights, best = task.optima()
        served = agent.measured.front.best(weights)
        row["regret"] = float((weights * (best - true[served, 0])).sum(axis=1).mean())
        row["operator_regret"] = float((weights * (best - logged[0])).sum(axis=1).mean())
    if hasattr(task, "best_within"):
        row["least_regret"] = float(
            ((weights * best).sum(1) - task.best_within(log, weights)).mean()
        )
    return row


def act(agent, obs, policy):
    """Once for each distinct observation. A log's single column is a plain number to its agent."""
    seen, which = np.unique(obs, axis=0, return_inverse=True)
    shape = agent.spec.observations.fields[0].shape
    return agent.act(seen.reshape(len(seen), *shape), policy)[which]


def run(name, task, kind, seed):
    folder = WORK / "offline" / f"{name}-{kind}-{seed}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    log = task.write_log(folder.with_suffix(".parquet"), kind, task.steps, seed)
    start = time.process_time()
    agent = anypref.learn(log, gamma=task.gamma, seed=seed, out=folder)
    seconds = round(time.process_time() - start)
    row = {"task": name, "operator": kind, "seed": seed} | grade(task, kind, agent, log)
    return {k: round(v, 4) if isinstance(v, float) else v for k, v in row.items()} | {
        "cpu": seconds
    }


def stored():
    return list(csv.DictReader(RESULTS.read_text().splitlines())) if RESULTS.exists() else []


def keep(row):
    """It replaces an earlier row of the same run."""
    rows = {(x["task"], x["operator"], int(x["seed"])): x for x in [*stored(), row]}
    with RESULTS.open("w", newline="") as file:
        writer = csv.DictWriter(file, row, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows[key] for key in sorted(rows))


def scaling(task):
    """The CPU time and the peak memory of a whole run, each in a process of its own."""
    for rows in (100_000, 1_000_000):
        folder = WORK / "offline" / f"scale-{rows}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        log = task.write_log(folder.with_suffix(".parquet"), "narrow", rows, 0)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [sys.executable, "-m", "anypref", "learn", log, "--out", folder]
        subprocess.run(command, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = sum(after[:2]) - sum(before[:2])
        print(f"{rows:,} rows: {seconds:.0f} CPU seconds, {after.ru_maxrss / 1e6:.2f} GB")


def main():
    arguments = parser(__doc__, seeds=1)
    arguments.add_argument("cases", help="The folder that holds hvac.py, home.py and cluster.py")
    arguments.add_argument("--tasks", nargs="*", default=TASKS)
    arguments.add_argument("--operators", nargs="+", default=list(SLIPS))
    arguments.add_argument("--scaling", action="store_true", help="Time the first task instead")
    options = arguments.parse_args()
    named = cache(lambda name: task_named(name, options.cases))
    if options.scaling:
        scaling(named(options.tasks[0]))
        return
    for seed in options.seeds:
        for name in options.tasks:
            for kind in options.operators:
                keep(row := run(name, named(name), kind, seed))
                print(*row.values(), file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
