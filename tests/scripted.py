"""Tasks whose right numbers are known, and runs on them whose policies each repeat one action."""

import inspect

import gymnasium as gym
import numpy as np
from untrained import prepared, untrained_model

import anypref
from anypref.store.files import write_csv
from anypref.store.folder import Origin, RunFolder
from anypref.training.results import Effort, Learned, conclude


class Season(gym.Env):
    """`days` of no, some or full heating. With no `days` it never ends."""

    objective_names = ("comfort", "cost")
    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Discrete(3)

    def __init__(self, days=365, cuts_itself=False):
        self.days, self.cuts_itself = days, cuts_itself

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day = 0
        return 0, {}

    def pay(self, action):
        return [(0, 0), (0.7, -4), (1, -10)][action]

    def step(self, action):
        self.day += 1
        over = self.day == self.days
        return 0, self.pay(action), over and not self.cuts_itself, over and self.cuts_itself, {}


class Harvest(Season):
    """Waiting pays most in total, but so late that picking at once beats it in returns."""

    def pay(self, action):
        late = self.day == self.days
        return [(0, 0), (5 * (self.day == 1), -1), (9 * late, -1)][action]


class Venture(Season):
    """A sure gain, or a larger one with a 2% chance of losing 1,000. The first day decides."""

    objective_names = ("profit", "loss")
    action_space = gym.spaces.Discrete(2)

    def pay(self, action):
        if self.day > 1:
            return 0, 0
        draws = self.np_random.random(2)
        return (10, -2 - draws[0] - 1000 * (draws[1] < 0.02)) if action else (1, -1)


class Delivery(Season):
    """Faster is noisier and later more often. The last objective is −1 for a late delivery."""

    objective_names = ("speed", "late")
    RISKS = (0, 0.02, 0.07, 0.3)
    action_space = gym.spaces.Discrete(len(RISKS))

    def pay(self, action):
        if self.day > 1:
            return 0, 0
        late = self.np_random.random() < self.RISKS[action]
        return action + 0.2 * self.np_random.normal(), -float(late)


def scripted_run(env, out, training=(), stochastic=False, **settings):
    """An agent with a head for each action. `training` are the totals of its training episodes."""
    source, actions = f"{inspect.getfile(env)}:{env.__name__}", int(env.action_space.n)
    given = {"algorithm": "anchored", "gamma": 0.99, "network.heads": actions}
    task, settings = prepared(source, *[given | {"network.hidden": [4]}, settings])
    folder, model = RunFolder(out), untrained_model(task.spec, settings)
    folder.start(Origin.new(task.maker.name, task.maker.address, settings))
    along, days = np.linspace(0, 1, actions, dtype=np.float32), settings.env_args.get("days", 365)
    model.tensors["anchors"] = np.column_stack([along, 1 - along])
    model.tensors["scales"][:] = 1
    model.tensors["output.weight"][:] = 0
    model.tensors["output.bias"][:] = np.eye(actions)[:, None].repeat(2, axis=1).ravel()
    rows = ([row, row, days, *totals] for row, totals in enumerate(training, 1))
    write_csv(folder.episodes, ["episode", "steps", "length", *task.spec.objectives], rows)
    conclude(folder, Learned(model, settings.seed, Effort(0, 0, 0, 0), stochastic), task, settings)
    return anypref.load(out)
