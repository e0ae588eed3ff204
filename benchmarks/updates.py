"""The cost of an update: beside morl-baselines', as a share of the CPU's rate, and by replay size.

Our times are those of whole training steps on the depth-7 fruit tree, so they include acting.
"""

import math
import subprocess
import time
import timeit

import jax
import numpy as np
from common import WORK, report
from peers import HERE, peer_python

from anypref.api.prepare import prepare_run
from anypref.store.folder import RunFolder
from anypref.training.online import OnlineSetup
from anypref.training.run import Run
from anypref.training.signals import Signals

PEER_NETWORK = {  # the paper preset has batch 32 and 32 weights
    "algorithm": "envelope",
    "preset": "paper",
    "network.relative": False,
    "network.conditioned": (256,) * 4,
}


def update_milliseconds(settings, rows, chunks):
    """Five timings after `rows` steps of warm-up, and the network."""
    fixed = {"env_args": {"depth": 7}, "steps": 10**8, "evaluation.checks": 0}
    replay = {"exploration.warmup": rows, "replay.capacity": rows}
    layers = [{"algorithm": "anchored"}, fixed, replay, settings]
    setup = OnlineSetup(*prepare_run("fruit-tree", layers)[:3], Signals())
    run, times = Run(setup, 0, RunFolder(WORK)), []
    run.begin()

    def updates():
        return int(setup.learner.named(run.state)["optimiser"]["count"])

    while len(times) < 5 * chunks:
        start, before = time.perf_counter(), updates()
        run.receive(*setup.driver.advance([run.next_job()]), 0.0)
        if before:
            times.append(1000 * (time.perf_counter() - start) / (updates() - before))
    return np.reshape(times, (5, -1)).mean(axis=1), setup.learner.network


def gigaflops(network, rows, passes, milliseconds):
    """A forward pass costs two operations a weight, and a backward pass as much as two of those."""
    shapes = network.parameter_shapes()
    weights = sum(math.prod(shape) for shape in shapes.values() if len(shape) > 1)
    return 2 * weights * rows * passes / milliseconds / 1e6


def main():
    matrix = jax.device_put(np.ones((2048, 2048), np.float32))
    square = jax.jit(lambda x: x @ x)
    seconds = timeit.repeat(lambda: square(matrix).block_until_ready(), number=1, repeat=6)[1:]
    rates = 2 * len(matrix) ** 3 / np.array(seconds) / 1e9
    report("matrix multiply, GFLOP/s", rates, 0)

    ours, network = update_milliseconds(PEER_NETWORK, 1000, 1)
    output = subprocess.check_output([peer_python(), HERE / "peer_update.py"])
    theirs = np.array(output.splitlines()[-1].split(), float)
    report("morl-baselines' envelope, ms", theirs, 0)
    report("our envelope, ms", ours, 1)
    report("times faster", theirs.mean() / ours, 1)
    report("envelope, % of the rate", 100 * gigaflops(network, 32 * 32, 5, ours) / rates.mean(), 0)

    for rows in (10_000, 100_000, 1_000_000):
        times, network = update_milliseconds({}, rows, 8)
        report(f"anchored with {rows:,} rows, ms", times, 2)
    report("anchored, % of the rate", 100 * gigaflops(network, 64, 4, times) / rates.mean(), 0)


if __name__ == "__main__":
    main()
