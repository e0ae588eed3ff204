"""Small tasks in which a goal on an episode's totals needs a policy with memory."""

import gymnasium as gym
import numpy as np


class Tenants(gym.Env):
    """Each of six steps serves one of two tenants, and succeeds four times in five."""

    objective_names = ("ann", "bob")
    observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return 0, {}

    def step(self, action):
        self.t += 1
        served = np.eye(2)[action] * (self.np_random.random() < 0.8)
        return self.t % 6, served, self.t == 6, False, {}


class NoisyTenants(Tenants):
    """Its observations never repeat, so a network must learn it."""

    observation_space = gym.spaces.Box(0, 6, (1,))

    def reset(self, **options):
        return self.seen(super().reset(**options)[0]), {}

    def step(self, action):
        t, *rest = super().step(action)
        return self.seen(t), *rest

    def seen(self, t):
        return np.float32([t + 0.5 * self.np_random.random()])


class Bets(Tenants):
    """Action 1 wins 3 or loses 1, at even odds. Action 0 wins 0.5 for sure. Each bet has a fee."""

    objective_names, minimise = ("profit", "fees"), ("fees",)
    objective_units = {"profit": "€"}  # noqa: RUF012

    def step(self, action):
        self.t += 1
        profit = self.np_random.choice([3, -1]) if action else 0.5
        return self.t % 6, [profit, 2 * action], self.t == 6, False, {}


class InfoBets(Bets):
    minimise = objective_names = None

    def step(self, action):
        t, (profit, fees), *ends, _ = super().step(action)
        return t, 0.0, *ends, {"profit": profit, "fees": -fees}


# The mean of the less served tenant's total, when each step serves whoever is behind.
FAIREST = sum((n // 2) * p for n, p in enumerate(np.polynomial.polynomial.polypow([0.2, 0.8], 6)))


class Shares(NoisyTenants):
    """The action is Ann's share of a step, and the observation has parts."""

    observation_space = gym.spaces.Dict(clock=NoisyTenants.observation_space)
    action_space = gym.spaces.Box(0, 1, (1,))

    def step(self, action):
        obs, _, *rest = super().step(0)
        return obs, np.array([action[0], 1 - action[0]]) * 2 * self.np_random.random(2), *rest

    def seen(self, t):
        return {"clock": super().seen(t)}
