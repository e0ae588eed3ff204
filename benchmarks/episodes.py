"""The episodes that score anypref and a peer alike. It imports neither."""

import numpy as np


def discounted_returns(env, act, weights, gamma=0.99):
    """One episode of `act(obs, w)` for each row of `weights`, seeded by the row's number."""
    returns = np.zeros_like(weights)
    for row, w in enumerate(weights):
        np.random.seed(row)  # minecart draws its ore from the global generator
        obs, discount, ended = env.reset(seed=10**6 + row)[0], 1.0, False
        while not ended:
            obs, reward, terminated, truncated, _ = env.step(act(obs, w))
            returns[row] += discount * reward
            discount, ended = discount * gamma, terminated or truncated
    return returns
