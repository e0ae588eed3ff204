"""Time the whole fruit tree command beside morl-baselines' Envelope, one after the other.

The first use installs the peer into benchmarks/.peer. The peer takes about ten minutes a seed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import parser, report
from peers import HERE, peer_python

import anypref
from anypref.evaluation.assess import COVERAGE_WEIGHTS, EXECUTED, evaluation_weights
from anypref.front import metrics

COMMAND = ["learn", "fruit-tree", "--env-arg", "depth=7", "--episodes", "5000", "--json", "--quiet"]
COMMAND += ["--algorithm", "anchored"]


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
    python = peer_python()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        results = {"anypref, cold": [ours(s, work, work / f"cache-{s}") for s in options.seeds]}
        first = options.seeds[0]
        results["anypref, warm cache"] = [ours(first, work, work / f"cache-{first}")]
        results["morl-baselines"] = [theirs(python, seed, work) for seed in options.peer_seeds]
    results = {who: np.array(rows) for who, rows in results.items() if rows}
    for who, rows in results.items():
        measures = (("seconds", 1), ("peak MB", 0), ("direct F1", 3), ("direct AQ", 3))
        for (measure, digits), values in zip(measures, rows.T, strict=True):
            report(f"{who}: {measure}", values, digits)
    if options.peer_seeds:
        peer = results["morl-baselines"][:, 0].mean()
        report("times faster, cold", peer / results["anypref, cold"][:, 0], 1)


if __name__ == "__main__":
    main()
