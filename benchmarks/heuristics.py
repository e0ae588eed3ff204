"""Take each of `anchored`'s special defaults away in turn. Rows go into heuristics.csv.

The budgets are shorter than the suite's, and the figure is the measured front's expected utility.
"""

import tempfile

import numpy as np
from common import parser, record

import anypref
from anypref.front.weights import sample_weights

LONG = {
    "as they are": {},
    "no twin": {"target.twin": False},
    "the usual updates": {"update.every": 8, "update.rate": 3e-3},
}
EXPLORING = {
    "as they are": {},
    "the usual ε": {"exploration.end": 0.2, "exploration.share": 0.7},
    "no new weights": {"exploration.horizons": None},
    "no detours": {"exploration.detours": 0},
}
TASKS = {
    "four-room": ("four-room-v0", {"steps": 50_000}, LONG | EXPLORING),
    "minecart": ("minecart-v0", {"steps": 60_000, "gamma": 0.98}, EXPLORING),
}
RARER_UPDATES = {"update.every": 4, "target.every": 10}  # as on a large budget, to halve the time


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="*", choices=TASKS, default=TASKS)
    arguments.add_argument("--variants", nargs="*", help="by default, all")
    options = arguments.parse_args()
    for seed in options.seeds:
        for name in options.tasks:
            source, settings, variants = TASKS[name]
            settings = settings | {"evaluation": {"steps": 40_000, "checks": 0}, "seed": seed}
            for label, changes in variants.items():
                if label not in (options.variants or variants):
                    continue
                with tempfile.TemporaryDirectory() as out:
                    agent = anypref.learn(
                        source,
                        algorithm="anchored",
                        set=RARER_UPDATES | changes,
                        out=out,
                        **settings,
                    )
                weights = sample_weights(np.random.default_rng(7), 1000, len(agent.objectives))
                utility = (weights @ agent.front.returns.T).max(axis=1).mean()
                record("heuristics", name, label, seed, {"expected_utility": utility})


if __name__ == "__main__":
    main()
