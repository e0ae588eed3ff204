"""Train morl-baselines' Envelope or GPI-LS on one task. Runs in the peer's own environment.

Usage: peer_tasks.py PEER TASK STEPS GAMMA SEED SECONDS WEIGHTS.npy. Training ends after STEPS or
SECONDS from the first one, and the schedules follow whichever is nearer. The other settings are
those of the peer's minecart examples. The last line of output is JSON.
"""

import contextlib
import json
import random
import sys
import time

import gymnasium as gym
import mo_gymnasium
import numpy as np
import torch
from episodes import discounted_returns

ITERATIONS = 10  # of GPI-LS


class SpentError(Exception):
    pass


class Budget(gym.Wrapper):
    """Lowers the agent's ε over the first third of the budget, and stops it at `until`."""

    def __init__(self, env, steps, seconds):
        super().__init__(env)
        self.steps, self.seconds, self.taken, self.until, self.agent = steps, seconds, 0, 1, None

    def step(self, action):
        if not self.taken:
            self.start = time.perf_counter()
        share = max(self.taken / self.steps, (time.perf_counter() - self.start) / self.seconds)
        if share >= self.until:
            raise SpentError
        self.taken += 1
        self.agent.epsilon = max(0.05, 1 - 0.95 * 3 * share)
        self.agent.homotopy_lambda = min(1, 15 * share)
        return self.env.step(int(action))


def make(task):
    """Integer elements become one-hot, and real ones are moved from their bounds to ±1."""
    env = mo_gymnasium.make(task)
    low, high = env.observation_space.low, env.observation_space.high
    if np.issubdtype(env.observation_space.dtype, np.integer):
        space = gym.spaces.MultiDiscrete(high - low + 1)
        return gym.wrappers.TransformObservation(
            env,
            lambda obs: gym.spaces.flatten(space, obs - low).astype(np.float32),
            gym.spaces.Box(0, 1, (gym.spaces.flatdim(space),), np.float32),
        )
    if "lunar-lander" in task:  # its observations are of unit size, far inside their bounds
        return env
    return gym.wrappers.RescaleObservation(env, np.float32(-1), np.float32(1))


def envelope(env, task, gamma, seed):
    from morl_baselines.multi_policy.envelope.envelope import Envelope

    agent = env.agent = Envelope(
        env,
        max_grad_norm=0.1,
        learning_rate=3e-4,
        gamma=gamma,
        batch_size=64,
        net_arch=[256] * 4,
        buffer_size=env.steps,
        target_net_update_freq=1000,
        log=False,
        seed=seed,
        device="cpu",
    )
    with contextlib.suppress(SpentError):
        agent.train(total_timesteps=env.steps)
    return agent


def gpi_ls(env, task, gamma, seed):
    from morl_baselines.multi_policy.gpi_ls_jax.gpi_ls_jax import GPILS

    # Its default of 20 updates a step would leave a CPU a few thousand steps.
    agent = env.agent = GPILS(
        env, gamma=gamma, gradient_updates=1, target_net_update_freq=200, log=False, seed=seed
    )
    iterate, ends = agent.train_iteration, iter(np.arange(1, ITERATIONS + 1) / ITERATIONS)

    def iteration(**arguments):
        env.until = next(ends)
        with contextlib.suppress(SpentError):
            iterate(**arguments)

    agent.train_iteration = iteration
    agent.train(
        ITERATIONS * env.steps,
        make(task),
        None,
        num_eval_episodes_for_front=1,
        timesteps_per_iter=env.steps,
        checkpoints=False,
    )
    return agent


def main(peer, task, steps, gamma, seed, seconds, weights_file):
    for seeder in (random.seed, np.random.seed, torch.manual_seed):
        seeder(seed)
    env = Budget(make(task), steps, seconds)
    env.reset(seed=seed)
    env.action_space.seed(seed)
    agent = {"envelope": envelope, "gpi-ls": gpi_ls}[peer](env, task, gamma, seed)
    result = {"seconds": time.perf_counter() - env.start, "steps": env.taken}
    weights = np.load(weights_file)
    returns = discounted_returns(make(task), lambda *x: int(agent.eval(*x)), weights, gamma)
    print(json.dumps(result | {"returns": returns.tolist()}))


if __name__ == "__main__":
    kinds = (str, str, int, float, int, float, str)
    main(*(kind(text) for kind, text in zip(kinds, sys.argv[1:], strict=True)))
