"""The tasks that have published records, under default settings. Rows go into records.csv.

`best_of_front` is expected utility as the papers give it: for each of some even weights, the best
return of the agent's front and of its network under such weights. `as_served` is stricter: each
weight gets the policy that the agent picks for it. Both are from fresh episodes, which stop once
the discount has fallen below 1%.
"""

import itertools
from functools import partial

import mo_gymnasium
import numpy as np
import suite
from common import parser, record
from episodes import discounted_returns
from suite_tasks import TASKS, Task

import anypref
from anypref.agent.model import Policy
from anypref.front.metrics import best_utility, hypervolume
from anypref.front.weights import sample_weights

EPISODES = 5  # of each policy, as in morl-baselines
SHORT = {"max_episode_steps": 500, "gamma": 0.99}
# A run of a task that the suite has is scored for both.
RECORDS = {name: TASKS[name] for name in ("hopper", "minecart", "lunar-lander")} | {
    "hopper-long": Task("mo-hopper-2d-v4", SHORT | {"steps": 3_000_000}, None),
    "cheetah": Task("mo-halfcheetah-v4", {"steps": 200_000, "gamma": 0.99}, None),
    "hopper-3": Task("mo-hopper-v4", SHORT | {"steps": 3_000_000}, None),
    "ant-3": Task("mo-ant-v4", SHORT | {"steps": 2_000_000}, None),
}
REFERENCES = {"lunar-lander": (-101, -1001, -101, -101)}  # for a hypervolume


def even_weights(objectives, side):
    """The centres of the equal segments, or triangles, that tile the simplex."""
    points = np.array(list(itertools.product(range(side), repeat=objectives)))
    sums = points.sum(axis=1)
    centres = [points[sums == side - k] + k / objectives for k in range(1, objectives)]
    return np.concatenate(centres) / side


def act(agent, policy, obs, _):
    return agent.act(obs, policy)


def score(name, agent):
    task, count = RECORDS[name], len(agent.objectives)
    env = mo_gymnasium.make(task.source, max_episode_steps=round(5 / (1 - agent.gamma)))
    if name in REFERENCES:
        weights = sample_weights(np.random.default_rng(7), 100, count)
    else:
        weights = even_weights(count, 8 if count > 2 and agent.spec.actions.continuous else 20)
    served, own = np.unique(agent.select(weights).condition, axis=0, return_inverse=True)
    agent.selection = "direct"
    direct = agent.select(weights if count != 3 else even_weights(3, 6)).condition
    returns = []
    for row, policy in enumerate(map(Policy, np.concatenate([served, direct]))):
        cheap = name == "minecart" and row < len(served)  # and noisy, so they get many more
        rows = np.zeros((20 * EPISODES if cheap else EPISODES, count))
        played = discounted_returns(env, partial(act, agent, policy), rows, agent.gamma)
        returns.append(played.mean(axis=0))
    returns = np.array(returns)
    figures = {"best_of_front": best_utility(returns, weights).mean()}
    figures["as_served"] = (weights * returns[own]).sum(axis=1).mean()
    if name in REFERENCES:
        figures["hypervolume"] = hypervolume(returns, REFERENCES[name])
    return figures


def learn(name, label, seed, more):
    """The CPU seconds."""
    if name not in TASKS:
        return suite.learn(RECORDS[name], suite.kept_run(name, label, seed), seed, more)
    algorithm, figures = suite.measure(name, label, seed, more)
    suite.record(name, label, seed, algorithm, figures)
    return figures["cpu_seconds"]


def main():
    arguments = parser(__doc__, seeds=3)
    arguments.add_argument("--tasks", nargs="*", choices=RECORDS, default=RECORDS)
    arguments.add_argument("--label", default="default", help="what the rows are filed under")
    arguments.add_argument("--rescore", action="store_true", help="the runs that are kept")
    options, more = arguments.parse_known_args()  # any others go to `anypref learn`
    for seed, name in itertools.product(options.seeds, options.tasks):
        figures = {} if options.rescore else {"cpu_seconds": learn(name, options.label, seed, more)}
        agent = anypref.load(suite.kept_run(name, options.label, seed))
        record("records", name, options.label, seed, score(name, agent) | figures)


if __name__ == "__main__":
    main()
