"""Every task of the suite under default settings. Each seed's figures go into suite.csv.

It uses only the public API, so `--label 0.1.0` under that release's Python measures that release.
"""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

from common import WORK, cpu_seconds, parser
from suite_tasks import CASES, TASKS

import anypref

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
        figures["direct_f1"] = metrics["direct"].get("f1")
        figures["direct_regret"] = metrics["direct"].get("normalised_regret")
        for rule in ("direct", "predicted"):
            figures[f"{rule}_quality"] = metrics.get(rule, {}).get("adaptation_quality")
    else:
        figures |= task.score(anypref.load(out).act)
    return metrics["algorithm"], {key: x for key, x in figures.items() if x is not None}


def record(name, label, seed, algorithm, figures):
    rows = [[name, label, key, seed, algorithm, f"{x:.6g}"] for key, x in figures.items()]
    with RESULTS.open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS] * (file.tell() == 0) + rows)
    print(name, label, seed, algorithm, *(f"{row[2]} {row[5]}" for row in rows), flush=True)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="*", choices=TASKS, default=TASKS)
    arguments.add_argument("--label", default="default", help="what the rows are filed under")
    options, more = arguments.parse_known_args()  # any others go to `anypref learn`
    for seed in options.seeds:
        for name in options.tasks:
            record(name, options.label, seed, *measure(name, options.label, seed, more))


if __name__ == "__main__":
    main()
