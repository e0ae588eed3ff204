"""The cost of an update, beside morl-baselines' and by replay size. Rows go into updates.csv.

Our times are those of whole training steps on the depth-7 fruit tree, so they include acting.
"""

import subprocess
import time

import numpy as np
from common import WORK, record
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
    """Five timings after `rows` steps of warm-up."""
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
    return np.reshape(times, (5, -1)).mean(axis=1)


def main():
    output = subprocess.check_output([peer_python(), HERE / "peer_update.py"])
    timings = {"morl-baselines": np.array(output.splitlines()[-1].split(), float)}
    timings["envelope"] = update_milliseconds(PEER_NETWORK, 1000, 1)
    for rows in (10_000, 100_000, 1_000_000):
        timings[f"anchored, {rows}"] = update_milliseconds({}, rows, 8)
    for label, values in timings.items():
        for repeat, value in enumerate(values):
            record("updates", "fruit-tree", label, repeat, {"milliseconds": value})


if __name__ == "__main__":
    main()
