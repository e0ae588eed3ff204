"""On a GPU: check that learning agrees with the CPU's, and time `ppo` and many seeds at once.

`--device cpu --scale 0.01` tries the script itself on a machine without one.
"""

import argparse
import sys
import tempfile
import time

import numpy as np

import anypref
from anypref.front.metrics import best_utility, ranges
from anypref.front.weights import sample_weights

# Rounding differs between devices, so two runs part ways, as two seeds do. Their fronts must agree.
AGREEING = {
    "anchored": ("fruit-tree", {"env_args": {"depth": 5}, "steps": 20_000}),
    "envelope": ("deep-sea-treasure", {"steps": 40_000}),
    "ppo": ("restaurant-dialogue", {"steps": 1_000_000}),
    "actor-critic": ("lunar-lander", {"env_args": {"continuous": True}, "steps": 200_000}),
}
TOLERANCE = 0.05  # in expected utility, on objectives scaled to their sizes
UNMEASURED = {"evaluation": {"checks": 0, "steps": 2000}}


def learn(source, scale, steps, **settings):
    """The agents, and the training steps a second after the first chunks, which compile."""
    chunks = []

    def note(event):
        if isinstance(event, anypref.events.Trained):
            chunks.append((time.perf_counter(), event.seed, event.steps))

    with tempfile.TemporaryDirectory() as out:
        steps = max(1000, int(scale * steps))
        agents = anypref.learn(source, steps=steps, out=f"{out}/run", callback=note, **settings)
    first = [(at, taken) for at, seed, taken in chunks if seed == 0]
    (start, before), end = first[len(first) // 4], chunks[-1][0]
    return agents, (settings.get("seeds", 1) * steps - before * _together(chunks)) / (end - start)


def _together(chunks):
    """How many seeds trained beside the first."""
    last = max(at for at, seed, _ in chunks if seed == 0)
    return len({seed for at, seed, _ in chunks if at <= last})


def agrees(algorithm, device, scale):
    source, settings = AGREEING[algorithm]
    fronts = [
        learn(source, scale, algorithm=algorithm, device=each, **settings)[0].front.returns
        for each in ("cpu", device)
    ]
    both = np.concatenate(fronts)
    sizes = np.maximum(ranges(both), 0.2 * np.abs(both).max(axis=0))
    weights = sample_weights(np.random.default_rng(0), 1000, both.shape[1]) / sizes
    cpu, other = (best_utility(front, weights).mean() for front in fronts)
    verdict = "agrees" if abs(cpu - other) <= TOLERANCE else "DIFFERS"
    print(f"| {algorithm}: expected utility | {cpu:.3f} on CPU | {other:.3f} | {verdict} |")
    return verdict == "agrees"


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--device", default="gpu")
    arguments.add_argument("--scale", type=float, default=1.0, help="of every budget")
    arguments.add_argument("--seeds", type=int, nargs="+", default=[1, 8, 64])
    options = arguments.parse_args()
    common = {"scale": options.scale, "device": options.device}
    agreed = [agrees(algorithm, **common) for algorithm in AGREEING]
    common |= UNMEASURED | {"source": "lunar-lander"}
    many = {"copies": 4096, "set": {"ppo.horizon": 16, "update.batch": 8192}}
    speed = learn(algorithm="ppo", steps=50_000_000, **many, **common)[1]
    print(f"| ppo on 4,096 copies | {speed:,.0f} steps a second |")
    for algorithm, steps in (("ppo", 1_000_000), ("anchored", 100_000)):
        for seeds in options.seeds:
            speed = learn(algorithm=algorithm, steps=steps, seeds=seeds, **common)[1]
            print(f"| {algorithm}, {seeds} seeds at once | {speed:,.0f} steps a second |")
    sys.exit(0 if all(agreed) else 1)


if __name__ == "__main__":
    main()
