"""Time the whole fruit tree command beside morl-baselines' Envelope, one after the other.

The first use installs the peer into benchmarks/.peer. The peer takes about ten minutes a seed.
Rows go into compare.csv.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import parser, record
from peers import HERE, peer_python

import anypref
from anypref.evaluation.assess import COVERAGE_WEIGHTS, EXECUTED, evaluation_weights
from anypref.front import metrics

COMMAND = ["learn", "fruit-tree", "--env-arg", "depth=7", "--episodes", "5000", "--json", "--quiet"]
COMMAND += ["--algorithm", "anchored"]
FIGURES = ("seconds", "megabytes", "f1", "adaptation_quality")


def timed(command, **environment):
    """A process's output, wall seconds and peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return output, time.perf_counter() - start, usage.ru_maxrss / 1024


def ours(seed, work, cache):
    out = tempfile.mkdtemp(dir=work)
    command = [sys.executable, "-m", "anypref", *COMMAND, "--seed", str(seed), "--out", out]
    output, seconds, memory = timed(command, JAX_COMPILATION_CACHE_DIR=str(cache))
    direct = json.loads(output)["metrics"]["direct"]
    return seconds, memory, direct["f1"], direct["adaptation_quality"]


def theirs(python, seed, work):
    weights, exact = (
        evaluation_weights(6),
        anypref.plan("fruit-tree", env_args={"depth": 7}).returns,
    )
    np.save(work / "weights.npy", weights)
    command = [python, HERE / "peer_envelope.py", str(seed), work / "weights.npy", work / "r.npy"]
    output, _, memory = timed(command, WANDB_MODE="disabled")
    returns = np.load(work / "r.npy")
    quality = metrics.adaptation_quality(
        (weights * returns).sum(axis=1), metrics.best_utility(exact, weights)
    )
    f1 = metrics.coverage(returns[:COVERAGE_WEIGHTS], exact, EXECUTED).f1
    return float(output.split()[-1]), memory, f1, quality


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--peer-seeds", type=int, nargs="*", default=[0])
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)

        def keep(label, seed, values):
            record("compare", "fruit-tree", label, seed, dict(zip(FIGURES, values, strict=True)))

        for seed in options.seeds:
            for cache in ("cold", "warm"):
                keep(cache, seed, ours(seed, work, work / f"cache-{seed}"))
        for seed in options.peer_seeds:
            keep("morl-baselines", seed, theirs(peer_python(), seed, work))


if __name__ == "__main__":
    main()
