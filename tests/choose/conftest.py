import numpy as np
import pytest
from untrained import untrained_run

import anypref
from anypref.agent.files import save_agent
from anypref.agent.selection import Policies, Selection

MENU = '''
import gymnasium as gym
import numpy as np


class Menu(gym.Env):
    """One step. Each action pays its row of `means`, with noise on the last objective."""

    objective_names = NAMES
    observation_space = gym.spaces.Discrete(1)

    def __init__(self, means, noise=0.0):
        self.means, self.noise = np.array(means, np.float32), noise
        self.action_space = gym.spaces.Discrete(len(means))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        reward = self.means[action].copy()
        reward[-1] += self.noise * self.np_random.standard_normal()
        return 0, reward, True, False, {}
'''
MEANS = [[0, 1], [0.6, 0.9], [0.7, 0.3], [1, 0.1]]  # the third is off the convex set


@pytest.fixture
def menu(tmp_path):
    """Make a run whose heads take each action in turn, from all safety to all profit.

    `listed` are the actions on its front, and `claimed` the returns that it gives for them.
    """

    def make(means=MEANS, noise=0.0, listed=None, claimed=None, label="measured", **options):
        name, names = options.get("name", "run"), options.get("names", ("profit", "safety"))
        (tmp_path / "menu.py").write_text(MENU.replace("NAMES", repr(names)))
        arguments = {"means": means, "noise": noise}
        settings = {"network.heads": len(means), "evaluation.steps": 50}
        source = f"{tmp_path / 'menu.py'}:Menu"
        run = untrained_run(source, tmp_path / name, env_args=arguments, **settings)
        agent, count = anypref.load(run), len(means)
        tensors, along = agent.model.tensors, np.linspace(0, 1, count, dtype=np.float32)
        tensors["anchors"] = np.column_stack([along, 1 - along])
        tensors["output.weight"] = 0 * tensors["output.weight"]
        tensors["output.bias"] = np.eye(count, dtype=np.float32)[:, None].repeat(2, axis=1).ravel()
        rows = np.array(listed or range(count))
        returns = np.array(claimed or np.float32(means)[rows], float)
        zeros = np.zeros(len(rows), int)
        weights = tensors["anchors"][rows].astype(float)
        stderr = np.full_like(returns, [0, noise / 8])
        totals = (None, None) if label == "predicted" else (returns, stderr)  # of the one step
        conditions = agent.model.condition(weights)
        table = Policies(conditions, returns, stderr, zeros + 64, zeros, *totals)
        agent.measured = Selection(table, label, "measured", False)
        save_agent(agent, run / "agent")
        return run

    return make
