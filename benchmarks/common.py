"""What the benchmarks share: runs that are kept and reused, and how seeds are reported."""

import argparse
import csv
import json
import resource
import time
from pathlib import Path

import anypref
from anypref.front.intervals import bootstrap_interval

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
