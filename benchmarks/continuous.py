"""`actor-critic` beside morl-baselines' CAPQL, at equal steps and on the same test episodes.

The peer takes 15 to 30 minutes for each task and seed. Finished runs are reused.
"""

import mo_gymnasium
import numpy as np
from common import learned, parser, report
from episodes import discounted_returns
from peers import peer_result

import anypref
from anypref.front.weights import sample_weights

TASKS = ("mo-hopper-2obj-v5", "mo-lunar-lander-continuous-v3")
STEPS, EPISODES = 100_000, 100


def ours(task, seed, weights):
    settings = {"steps": STEPS, "algorithm": "actor-critic"}
    folder, metrics = learned(f"continuous-{task}", task, seed, **settings)
    returns = discounted_returns(mo_gymnasium.make(task), anypref.load(folder).act, weights)
    return metrics["wall_seconds"], returns


def theirs(task, seed, weights):
    name = f"capql-{task}-{seed}"
    result = peer_result(name, "peer_capql.py", task, STEPS, seed, weights=weights)
    return result["seconds"], np.array(result["returns"])


def main():
    learners = {"anypref": ours, "capql": theirs}
    arguments = parser(__doc__, seeds=3)
    arguments.add_argument("--tasks", nargs="+", default=TASKS)
    arguments.add_argument("--learners", nargs="+", choices=learners, default=learners)
    options = arguments.parse_args()
    for task in options.tasks:
        objectives = mo_gymnasium.make(task).unwrapped.reward_space.shape[0]
        weights = sample_weights(np.random.default_rng(7), EPISODES, objectives)
        for name in options.learners:
            runs = [learners[name](task, seed, weights) for seed in options.seeds]
            utility = [(weights * returns).sum(axis=1).mean() for _, returns in runs]
            report(f"{task}, {name}: expected utility", utility, 1)
            report(f"{task}, {name}: seconds", [seconds for seconds, _ in runs], 0)


if __name__ == "__main__":
    main()
