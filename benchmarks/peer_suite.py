"""morl-baselines' Envelope on a noisy task of the suite, with rescaled inputs and true scales.

Run it with the peer's Python: peer_suite.py TASK SEED SECONDS. It prints rows for suite.csv.
"""

import random
import sys

import gymnasium as gym
import numpy as np
import torch
from peer_tasks import Budget, envelope
from suite_tasks import TASKS, defined_in, reference

HOME_RANGES = (4.0, 5.0, 4.0, 19.0)


class Prepared(gym.Wrapper):
    def __init__(self, env, scales):
        super().__init__(gym.wrappers.RescaleObservation(env, np.float32(-1), np.float32(1)))
        self.scales, space = scales, env.action_space
        self.table = np.array([*np.ndindex(*space.nvec)]) if space.shape else np.arange(space.n)
        self.action_space = gym.spaces.Discrete(len(self.table))
        self.unwrapped.reward_space = gym.spaces.Box(-np.inf, np.inf, scales.shape)
        self.unwrapped.reward_dim = len(scales)

    def step(self, action):
        obs, reward, *rest = self.env.step(self.table[action])
        return obs, reward / self.scales, *rest


def main(name, seed, seconds):
    for seeder in (random.seed, np.random.seed, torch.manual_seed):
        seeder(seed)
    task, scales = TASKS[name], np.array(HOME_RANGES)
    if name != "home":  # the graded weights are Dirichlet draws divided by the true ranges
        weights = reference(task.source, False)[0]
        scales = np.random.default_rng(1).dirichlet(np.ones(weights.shape[1])) / weights[0]
    prepared = Prepared(defined_in(task.source)(), scales)
    env = Budget(prepared, 200_000, seconds)
    env.reset(seed=seed)
    agent = envelope(env, name, task.settings["gamma"], seed)

    def act(obs, weights):
        w = torch.tensor(np.float32(weights * scales / (weights @ scales)))
        seen = torch.tensor(np.float32(prepared.env.observation(obs)))
        with torch.no_grad():
            return prepared.table[
                (agent.q_net(seen, w.expand(len(seen), -1)) @ w).argmax(1).numpy()
            ]

    for figure, value in (task.score(act) | {"steps": env.taken, "cpu_seconds": seconds}).items():
        print(f"{name},morl-baselines,{figure},{seed},envelope,{value:.6g}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
