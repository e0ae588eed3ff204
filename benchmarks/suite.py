"""Every task of the suite under default settings. Each seed's figures go into suite.csv.

It uses only the public API, so `--label 0.1.0` under that release's Python measures that release.
"""

import csv
import json
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

from common import WORK, cpu_seconds, parser
from suite_tasks import CASES, TASKS

import anypref
from anypref.front.intervals import bootstrap_interval

RESULTS = Path(__file__).with_suffix(".csv")
COLUMNS = ("task", "label", "figure", "seed", "algorithm", "value")


def kept_run(name, label, seed):
    return WORK / "suite" / label / name / f"seed-{seed}"


def learn(task, out, seed, more):
    """The CPU seconds of one whole `anypref learn` command."""
    settings = {key: value for key, value in task.settings.items() if key != "env_args"}
    settings |= {f"env_args.{key}": x for key, x in task.settings.get("env_args", {}).items()}
    options = [f"--set={key}={value}" for key, value in (settings | {"seed": seed}).items()]
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-m", "anypref", "learn", task.source, "--out", out, "--quiet"]
    before = cpu_seconds()
    subprocess.run([*command, *options, *more], check=True, stdout=subprocess.DEVNULL, cwd=CASES)
    return cpu_seconds() - before


def measure(name, label, seed, more):
    """A run's algorithm and figures."""
    task, out = TASKS[name], kept_run(name, label, seed)
    figures = {"cpu_seconds": learn(task, out, seed, more)}
    metrics = json.loads((out / "metrics.json").read_text())
    figures["steps"] = metrics["training"]["steps"]
    figures["evaluation_steps"] = metrics["evaluation"]["steps"]
    if task.score is None:
        figures["exact_found"] = metrics["front"]["exact_found"]
        figures["direct_quality"] = metrics["direct"].get("adaptation_quality")
    else:
        figures |= task.score(anypref.load(out).act)
    return metrics["algorithm"], {key: x for key, x in figures.items() if x is not None}


def read():
    """The latest row for each figure, in order."""
    with RESULTS.open() as file:
        rows = {tuple(row[:4]): row for row in csv.reader(file) if row[0] in TASKS}
    return sorted(rows.values(), key=lambda row: (list(TASKS).index(row[0]), *row[1:4]))


def record(name, label, seed, algorithm, figures):
    new = not RESULTS.exists()
    with RESULTS.open("a", newline="") as file:
        rows = [[name, label, key, seed, algorithm, f"{x:.6g}"] for key, x in figures.items()]
        csv.writer(file, lineterminator="\n").writerows([COLUMNS] * new + rows)


def print_table():
    print("| Task | Learner | Seeds | Figure | Mean (95% interval) |\n|---|---|---|---|---|")
    for (name, label, figure), group in groupby(read(), key=lambda row: row[:3]):
        rows = list(group)
        mean, low, high = bootstrap_interval([float(row[-1]) for row in rows])
        learner = f"{label}: {', '.join(sorted({row[4] for row in rows}))}"
        interval = f" ({low:.4g} to {high:.4g})" * (low != high)
        task = name + " (held out)" * TASKS[name].held_out
        print(f"| {task} | {learner} | {len(rows)} | {figure} | {mean:.4g}{interval} |")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="*", choices=TASKS, default=TASKS)
    arguments.add_argument("--label", default="default", help="what the rows are filed under")
    options, more = arguments.parse_known_args()  # any others go to `anypref learn`
    for seed in options.seeds:
        for name in options.tasks:
            record(name, options.label, seed, *measure(name, options.label, seed, more))
    print_table()


if __name__ == "__main__":
    main()
