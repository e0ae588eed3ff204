"""Minecart's expected utility over the whole simplex, to set beside the published figures.

It scores the runs of tasks.py, whose 50 random weights happen to favour this task.
"""

import itertools

import mo_gymnasium
import numpy as np
from common import parser, report
from tasks import TASKS, ours

from anypref.front.metrics import best_utility

TASK = "minecart-v0"
SIDE = 20


def even_weights():
    """The centres of the SIDE² equal triangles that tile the simplex."""
    points = np.array(list(itertools.product(range(SIDE), repeat=3)))
    centres = [points[points.sum(axis=1) == SIDE - thirds] + thirds / 3 for thirds in (1, 2)]
    return np.concatenate(centres) / SIDE


def main():
    seeds = parser(__doc__, seeds=3).parse_args().seeds
    weights = even_weights()
    known = np.array(mo_gymnasium.make(TASK).unwrapped.pareto_front(TASKS[TASK][1]))
    print(f"| Known front | {best_utility(known, weights).mean():.3f} |")
    returns = [ours(TASK, seed, weights)["returns"] for seed in seeds]
    report("anypref", [(weights * each).sum(axis=1).mean() for each in returns], 3)


if __name__ == "__main__":
    main()
