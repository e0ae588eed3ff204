"""Defaults on five MO-Gymnasium tasks, beside morl-baselines' Envelope and GPI-LS.

All get the same budget of steps and the same test episodes. A peer also stops after --minutes.
"""

import mo_gymnasium
import numpy as np
from common import learned, parser, report
from episodes import discounted_returns
from peers import peer_result

import anypref
from anypref.front.metrics import hypervolume
from anypref.front.weights import sample_weights

TASKS = {  # steps, γ, the hypervolume's reference point, and test episodes for each weighting
    "minecart-v0": (150_000, 0.98, (-1, -1, -200), 2),
    "resource-gathering-v0": (30_000, 0.9, (-1, -1, -1), 10),
    "four-room-v0": (100_000, 0.99, (-1, -1, -1), 1),
    "mo-mountaincar-v0": (100_000, 0.99, (-101, -101, -101), 2),
    "mo-lunar-lander-v3": (100_000, 0.99, (-101, -1001, -101, -101), 2),
}
WEIGHTS = 50


def ours(task, seed, weights):
    steps, gamma, *_ = TASKS[task]
    settings = {"steps": steps, "gamma": gamma, "algorithm": "anchored"}
    folder, metrics = learned(f"tasks-{task}", task, seed, **settings)
    returns = discounted_returns(mo_gymnasium.make(task), anypref.load(folder).act, weights, gamma)
    return {"seconds": metrics["wall_seconds"], "steps": steps, "returns": returns}


def main():
    learners = ("anypref", "envelope", "gpi-ls")
    arguments = parser(__doc__, seeds=3)
    arguments.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    arguments.add_argument("--learners", nargs="+", choices=learners, default=learners)
    arguments.add_argument("--minutes", type=int, default=10)
    options = arguments.parse_args()
    for task in options.tasks:
        steps, gamma, reference, episodes = TASKS[task]
        weights = sample_weights(np.random.default_rng(7), WEIGHTS, len(reference))
        played = weights.repeat(episodes, axis=0)
        for name in options.learners:
            runs = [
                ours(task, seed, played)
                if name == "anypref"
                else peer_result(
                    f"{name}-{task}-{options.minutes}-{seed}",
                    "peer_tasks.py",
                    *(name, task, steps, gamma, seed, 60 * options.minutes),
                    weights=played,
                )
                for seed in options.seeds
            ]
            fronts = [np.reshape(run["returns"], (WEIGHTS, episodes, -1)).mean(1) for run in runs]
            utility = [(weights * front).sum(axis=1).mean() for front in fronts]
            report(f"{task}, {name}: expected utility", utility, 3)
            report(f"{task}, {name}: hypervolume", [hypervolume(f, reference) for f in fronts], 2)
            for measure in ("steps", "seconds"):
                report(f"{task}, {name}: {measure}", [run[measure] for run in runs], 0)


if __name__ == "__main__":
    main()
