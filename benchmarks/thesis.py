"""Tables 4-1 to 4-6 of Runzhe Yang's thesis, scored as his code does. Rows go into thesis.csv.

thesis_published.csv holds his means.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
from common import parser, record

import anypref
from anypref.envs.fruit_tree import grow_fruits
from anypref.front.metrics import adaptation_quality
from anypref.front.weights import sample_weights

HERE, GAMMA = Path(__file__).parent, 0.99
PRINTED = {"preset": "paper"}
VARIANTS = {
    "author": {"preset": "author"},
    "paper": PRINTED,
    "no envelope maximum": PRINTED | {"target.envelope": False},
    "no homotopy": PRINTED | {"loss.homotopy": 0.0},
    "our encoding": PRINTED | {"network.encoding": "auto"},
}


def coverage(found, true, reach):
    """Recall and F1. Precision counts every weight, and `reach` is an L1 distance."""
    near = np.abs(found[:, None] - true).sum(axis=2) < reach
    precision, recall = near.any(axis=1).mean(), near.any(axis=0).mean()
    return recall, 2 * precision * recall / (precision + recall or 1)


def score(agent, depth):
    fruits, weights = grow_fruits(depth, None), sample_weights(np.random.default_rng(7), 5000, 6)
    true = GAMMA**5 * fruits  # at every depth, though that is right only at 6
    place = np.zeros(len(weights), int)
    for level in range(depth):
        place = 2 * place + agent.act(np.column_stack([0 * place + level, place]), weights)
    played, best = GAMMA ** (depth - 1) * fruits[place], (weights @ true.T).max(axis=1)
    figures = dict(zip(("recall", "f1"), coverage(played[:2000], true, 0.5), strict=True))
    figures["adaptation_quality"] = adaptation_quality((weights * played).sum(axis=1), best)
    figures["predicted_quality"] = adaptation_quality(agent.utility([0, 0], weights), best)
    if agent.model.policy_type.predicts == "returns":
        predicted, reach = agent.predict([0, 0], weights[:2000]), 0.2 * np.linalg.norm(true, axis=1)
        figures["predicted_f1"] = coverage(predicted, true, reach)[1]
    return figures


def main():
    arguments = parser(__doc__, seeds=3)
    arguments.add_argument("--depths", type=int, nargs="+", default=[6])
    arguments.add_argument("--weights", type=int, nargs="+", default=[1, 4])
    arguments.add_argument("--algorithms", nargs="+", default=["envelope", "naive"])
    arguments.add_argument("--variant", choices=VARIANTS, default="author")
    given = arguments.parse_args()
    cells = itertools.product(given.seeds, given.depths, given.weights, given.algorithms)
    for seed, depth, count, algorithm in cells:
        settings = {"update.weights": count, "evaluation.checks": 0, "evaluation.steps": 2000}
        with tempfile.TemporaryDirectory() as out:
            anypref.learn(
                "fruit-tree",
                algorithm=f"{HERE / 'thesis_tree.py'}:{algorithm.title()}",
                env_args={"depth": depth},
                seed=seed,
                set=settings | VARIANTS[given.variant],
                out=out,
            )
            figures = score(anypref.load(out, "direct"), depth)
        record("thesis", f"{depth}, {count}", f"{algorithm}, {given.variant}", seed, figures)


if __name__ == "__main__":
    main()
