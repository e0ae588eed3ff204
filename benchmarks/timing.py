"""The CPU time of each feature, as a whole command and as a Python call. Rows go into timing.csv.

The Python figure is of the call alone, after its imports.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from common import cpu_seconds

import anypref
from anypref.config.log import LogSettings
from anypref.logs.read import read_log

RESULTS, TASKS = Path(__file__).with_suffix(".csv"), Path(__file__).with_name("scalable.py")
SIZES = {  # states, elements of an observation, actions, training steps, and rows of a log
    "small": (20, 4, 4, 5000, 10_000),
    "large": (500, 64, 12, 20_000, 200_000),
}
LEARNERS = ("table", "ppo", "anchored", "envelope", "naive", "fixed", "dol-pr", "actor-critic")
FEATURES = (*LEARNERS, "plan", "log")
LONGEST = 120  # seconds that a command gets


def command(*words):
    """CPU seconds, or a word for why there are none."""
    before = cpu_seconds()
    try:
        done = subprocess.run(
            [sys.executable, "-m", "anypref", *map(str, words)],
            capture_output=True,
            timeout=LONGEST,
        )
    except subprocess.TimeoutExpired:
        return "too long"
    if done.returncode not in (0, 1, 2):
        raise RuntimeError(done.stderr.decode())
    return "refused" if done.returncode else cpu_seconds() - before


def call(function, *arguments, **named):
    start = time.process_time()
    try:
        function(*arguments, **named)
    except anypref.AnyprefError:
        return "refused"
    return time.process_time() - start


def options(env_args):
    return [f"--env-arg={key}={value}" for key, value in env_args.items()]


def learning(algorithm, size, count, folder):
    states, elements, actions, steps, _ = SIZES[size]
    kind, width = ("Grid", states) if algorithm == "table" else ("Drift", elements)
    env_args = {"count": count, "size": width, "actions": actions}
    env_args |= {"continuous": True} if algorithm == "actor-critic" else {}
    settings = {"algorithm": algorithm, "steps": steps * (10 if algorithm == "ppo" else 1)}
    settings |= {"weights": [1] * count} if algorithm == "fixed" else {}
    source, run = f"{TASKS}:{kind}", folder / "run"
    given = [f"--set={key}={value}" for key, value in settings.items()]
    seconds = command("learn", source, "--out", run, *options(env_args), *given)
    yield f"learn {algorithm}", "command", seconds
    if algorithm in ("table", "ppo") and not isinstance(seconds, str):
        more = {"env_args": env_args, "out": folder / "again"}
        yield f"learn {algorithm}", "Python", call(anypref.learn, source, **more, **settings)
        yield from using(algorithm, run, 0 if kind == "Grid" else np.zeros(width))


def using(algorithm, run, obs):
    agent = anypref.load(run)
    bound = float(np.median(agent.front.totals[:, 1]))
    goal = ["--maximise", "goal_0", "--at-least", f"goal_1={bound}"]
    yield f"choose, {algorithm}", "command", command("choose", run, *goal)
    yield f"choose, {algorithm}", "Python", call(agent.choose, "goal_0", at_least={"goal_1": bound})
    for name, function in (("analyse", anypref.analyse), ("export", anypref.export_onnx)):
        yield f"{name}, {algorithm}", "command", command(name, run)
        yield f"{name}, {algorithm}", "Python", call(function, run)
    weights = [1.0] * len(agent.objectives)
    times = timeit.repeat(lambda: agent.act(obs, weights), timer=time.process_time, number=200)
    yield f"act, {algorithm}", "Python", min(times) / 200


def planning(size, count):
    states, _, actions, *_ = SIZES[size]
    source, env_args = f"{TASKS}:tables", {"count": count, "size": states, "actions": actions}
    seconds = command("plan", source, *options(env_args))
    yield "plan", "command", seconds
    if not isinstance(seconds, str):
        yield "plan", "Python", call(anypref.plan, source, env_args=env_args)


def logging(size, count, folder):
    _, elements, actions, _, rows = SIZES[size]
    given = options({"count": count, "size": elements, "actions": actions})
    log = folder / "log.csv"
    collect = ["collect", f"{TASKS}:Drift", "--steps", rows, "--out", log]
    yield "collect", "command", command(*collect, *given)
    yield "read a log", "Python", call(read_log, log, LogSettings())
    yield "learn from a log", "command", command("learn", log, "--out", folder / "run")


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--features", nargs="+", choices=FEATURES, default=FEATURES)
    arguments.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    arguments.add_argument("--objectives", nargs="+", type=int, default=[2, 9, 32])
    given = arguments.parse_args()
    cells = [(f, s, m) for s in given.sizes for m in given.objectives for f in given.features]
    for feature, size, count in cells:
        with tempfile.TemporaryDirectory() as name, RESULTS.open("a", newline="") as file:
            if feature in LEARNERS:
                rows = learning(feature, size, count, Path(name))
            else:
                rows = (
                    logging(size, count, Path(name)) if feature == "log" else planning(size, count)
                )
            for what, way, seconds in rows:
                figure = seconds if isinstance(seconds, str) else f"{seconds:.3g}"
                csv.writer(file, lineterminator="\n").writerow([what, way, size, count, figure])
                print(f"| {what} | {way} | {size} | {count} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
