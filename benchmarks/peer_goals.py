"""morl-baselines' EUPG on fishwood and PCN on the concave sea, each for a given CPU time.

Run it with the peer's Python: peer_goals.py eupg|pcn SEED SECONDS. It prints rows for goals.csv.
"""

import contextlib
import sys
import time

import gymnasium as gym
import mo_gymnasium
import numpy as np
import torch
from peer_tasks import SpentError

TREASURES = {1: 1, 2: 3, 3: 5, 5: 7, 8: 8, 16: 9, 24: 13, 50: 14, 74: 17, 124: 19}  # and steps


class Timed(gym.Wrapper):
    def __init__(self, env, seconds):
        super().__init__(env)
        self.end, self.taken = time.process_time() + seconds, 0

    def step(self, action):
        if self.taken % 100 == 0 and time.process_time() > self.end:
            raise SpentError
        self.taken += 1
        return self.env.step(action)


def catch(totals, weights=None):
    totals = torch.as_tensor(totals)
    return torch.minimum(totals[..., 0], totals[..., 1] // 2)


def eupg(seed, seconds):
    """With the settings of its example."""
    from morl_baselines.single_policy.esr.eupg import EUPG

    env = Timed(mo_gymnasium.make("fishwood-v0"), seconds)
    agent = EUPG(env, catch, gamma=0.99, learning_rate=1e-3, log=False, seed=seed, device="cpu")
    with contextlib.suppress(SpentError):
        agent.train(total_timesteps=4_000_000)
    catches = []
    for episode in range(200):
        obs, totals, ended = env.env.reset(seed=episode)[0], np.zeros(2), False
        while not ended:
            obs, reward, ended, *_ = env.env.step(agent.eval(obs, totals))
            totals += reward
        catches.append(catch(totals))
    return {"catch": np.mean(catches), "steps": env.taken}


def pcn(seed, seconds):
    """With one-hot observations, and the best total of each objective given to it."""
    from morl_baselines.multi_policy.pcn.pcn import PCN

    def sea():
        env, cells = mo_gymnasium.make("deep-sea-treasure-concave-v0"), np.eye(121, dtype="f")
        space = gym.spaces.Box(0, 1, (121,))
        return gym.wrappers.TransformObservation(env, lambda at: cells[11 * at[0] + at[1]], space)

    env, best = Timed(sea(), seconds), np.float32([124, -1])
    agent = PCN(
        env, np.array([0.1, 0.1, 0.01]), learning_rate=1e-2, log=False, seed=seed, device="cpu"
    )
    with contextlib.suppress(SpentError):
        agent.train(
            10**7,
            sea(),
            np.array([0, -200]),
            num_er_episodes=50,
            num_model_updates=10,
            max_return=best,
            max_buffer_size=200,
        )
    returns = agent.evaluate(sea(), best, n=200)[0]
    found = {float(x) for x, steps in returns if TREASURES.get(x) == -steps}
    return {"found": len(found), "steps": env.taken}


if __name__ == "__main__":
    name, seed, seconds = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    np.random.seed(seed)
    figures = {"eupg": eupg, "pcn": pcn}[name](seed, seconds) | {"cpu_seconds": seconds}
    for figure, value in figures.items():
        print(f"{name},morl-baselines,{figure},{seed},{value:.6g}")
