"""What the benchmarks share: runs that are kept and reused, and how seeds are reported."""

import argparse
import csv
import json
import resource
import runpy
import time
from pathlib import Path

import numpy as np

import anypref
from anypref.front.intervals import bootstrap_interval
from anypref.front.metrics import ranges
from anypref.front.weights import sample_weights

WORK = Path(__file__).resolve().parent / ".work"


def parser(description, seeds=5):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--seeds", type=int, nargs="+", default=range(seeds))
    return arguments


def cpu_seconds():
    """Of the commands that have ended so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def learned(name, source, seed, **settings):
    """A run's folder and metrics. A finished one is reused: delete .work to measure afresh."""
    folder = WORK / name / f"seed-{seed}"
    wall = folder / "wall-seconds.txt"
    if not wall.exists():
        start = time.perf_counter()
        if (folder / "settings.json").exists():
            anypref.resume(folder)
        else:
            anypref.learn(source, seed=seed, out=folder, **settings)
        wall.write_text(str(time.perf_counter() - start))
    metrics = json.loads((folder / "metrics.json").read_text())
    return folder, metrics | {"wall_seconds": float(wall.read_text())}


def record(name, task, label, seed, figures):
    """Add one seed's figures to NAME.csv, from which tables.py fills in the docs."""
    rows = [[task, label, figure, seed, f"{x:.5g}"] for figure, x in figures.items()]
    with (WORK.parent / f"{name}.csv").open("a", newline="") as file:
        header = [["task", "label", "figure", "seed", "value"]] * (file.tell() == 0)
        csv.writer(file, lineterminator="\n").writerows(header + rows)
    print(task, label, seed, *(f"{row[2]} {row[4]}" for row in rows), flush=True)


def report(name, values, digits=4):
    """A Markdown row: the mean, its 95% bootstrap interval, and every seed."""
    mean, low, high = (f"{value:.{digits}f}" for value in bootstrap_interval(values))
    seeds = ", ".join(f"{value:.{digits}f}" for value in values)
    print(f"| {name} | {mean} | {low} to {high} | {seeds} |", flush=True)


class Solved:
    """A deterministic simulator, FILE.py:Name, whose file also has `optimal_returns(weights)`."""

    def __init__(self, source, count=200):
        file, _, name = source.rpartition(":")
        module = runpy.run_path(file)
        self.env, solve = module[name](), module["optimal_returns"]
        objectives = len(self.env.objective_names)
        corners = np.eye(objectives) + 1e-9  # no objective is ignored, so ties break well
        weights = sample_weights(np.random.default_rng(7), count, objectives)
        self.ranges = ranges(np.array([solve(w) for w in corners]))
        self.weights = weights / self.ranges
        self.optimal = np.array([solve(w) for w in self.weights])

    def play(self, agent, weights):
        obs, total, discount = self.env.reset()[0], 0, 1
        while True:
            obs, reward, terminated, truncated, _ = self.env.step(agent.act(obs, weights))
            total, discount = total + discount * reward, discount * agent.gamma
            if terminated or truncated:
                return total

    def normalised_regret(self, agent):
        achieved = np.array([self.play(agent, weights) for weights in self.weights])
        return float((self.weights * (self.optimal - achieved)).sum(axis=1).mean())
