"""Dialogues in which the weights matter, and one with many errors. Rows go into dialogue.csv."""

import numpy as np
from common import learned, parser, record

import anypref
from anypref.envs.dialogue.env import OBJECTIVES, RestaurantDialogue
from anypref.envs.dialogue.trials import Trials

STEPS, TESTS = 2_000_000, 5000
OWN = 0.85  # of the importance goes to one objective. With all of it, a policy may just stall
TASKS = {"four": {"objectives": OBJECTIVES}, "errors": {"channel": "graded", "error_rate": 0.3}}


def main():
    arguments = parser(__doc__, seeds=3)
    arguments.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    options = arguments.parse_args()
    for task in options.tasks:
        trials = Trials(RestaurantDialogue(**TASKS[task]))
        names = trials.env.objective_names
        for seed in options.seeds:
            settings = {"steps": STEPS, "env_args": TASKS[task]}
            agent = anypref.load(
                learned(f"dialogue-{task}", "restaurant-dialogue", seed, **settings)[0]
            )
            policies = {"hand-crafted": trials.hand_crafted}
            wishes = {"equal": np.ones(len(names))}
            for index, name in enumerate(names if task == "four" else ()):
                importance = np.where(np.arange(4) == index, OWN, (1 - OWN) / 3)
                wishes[name] = agent.from_importance(importance)
            for label, weights in wishes.items():
                policies[label] = lambda obs, mask, w=weights, a=agent: a.act(obs, w, mask)
            for label, policy in policies.items():
                totals = trials.play(policy, TESTS, seed).mean(axis=0)
                record("dialogue", task, label, seed, dict(zip(names, totals, strict=True)))


if __name__ == "__main__":
    main()
